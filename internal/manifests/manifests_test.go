package manifests

import (
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"qnemesis/internal/must"
)

type labels map[string]string

type container struct {
	Name, Image   string
	Command, Args []string
	Env           []struct {
		Name      string
		ValueFrom struct {
			Secret struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Security struct{ Privileged bool } `yaml:"securityContext"`
}

// object has the fields of every kind that the tests read.
type object struct {
	Kind      string
	Metadata  struct{ Name, Namespace string }
	Immutable bool
	Data      map[string]string
	Spec      struct {
		Parallelism int
		Selector    yaml.Node
		Class       string `yaml:"storageClassName"`
		Template    struct {
			Metadata struct{ Labels labels }
			Spec     struct {
				Containers []container
				Volumes    []struct {
					Claim labels `yaml:"persistentVolumeClaim"`
				}
			}
		}
	}
}

func (o object) container() container { return o.Spec.Template.Spec.Containers[0] }

func example() Config {
	return Config{
		Name: "night", Image: "registry.example/worker:1", Token: "open-sesame", Workers: 3, Duration: time.Hour,
		Command: []string{"jepsen-tests/run", "etcd"}, CPU: "1", Memory: "4Gi", Storage: "10Gi", ExpireAfter: time.Hour,
	}
}

func printed(c Config) string {
	var text strings.Builder
	must.Do(Write(&text, c))
	return text.String()
}

func byKind(c Config) map[string]object {
	kinds := map[string]object{}
	for decoder := yaml.NewDecoder(strings.NewReader(printed(c))); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return kinds
		}
		must.Do(err)
		kinds[o.Kind] = o
	}
}

func TestTheObjectsFitTogether(t *testing.T) {
	c := example()
	// YAML would read each as something other than a string.
	c.Name, c.Namespace, c.StorageClass, c.ServerImage = "no", "123", "null", "true"
	kinds := byKind(c)
	if got, want := slices.Sorted(maps.Keys(kinds)), []string{"Deployment", "Job", "PersistentVolumeClaim", "Secret", "Service"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for kind, o := range kinds {
		if o.Metadata.Namespace != c.Namespace {
			t.Errorf("the %s is in the namespace %q", kind, o.Metadata.Namespace)
		}
	}
	secret, claim, service, server, job := kinds["Secret"], kinds["PersistentVolumeClaim"], kinds["Service"], kinds["Deployment"], kinds["Job"]
	for _, user := range []object{server, job} {
		from := user.container().Env[0].ValueFrom.Secret
		if token := must.Get(base64.StdEncoding.DecodeString(secret.Data[from.Key])); from.Name != secret.Metadata.Name || string(token) != c.Token {
			t.Errorf("the %s gets the token %q from %v", user.Kind, token, from)
		}
	}
	var selector labels
	must.Do(service.Spec.Selector.Decode(&selector))
	if !maps.Equal(selector, server.Spec.Template.Metadata.Labels) || maps.Equal(selector, job.Spec.Template.Metadata.Labels) {
		t.Errorf("the Service's selector %v should match the server alone", selector)
	}
	if got := server.Spec.Template.Spec.Volumes[0].Claim["claimName"]; got != claim.Metadata.Name || claim.Spec.Class != c.StorageClass {
		t.Errorf("the server mounts %q, and the claim is %+v", got, claim)
	}
	if s, w := server.container(), job.container(); s.Security.Privileged || !w.Security.Privileged || s.Image != c.ServerImage || w.Image != c.Image {
		t.Errorf("the server is %+v, and a worker %+v", s, w)
	}
	want := "qnemesis hunt --server http://" + service.Metadata.Name + ":5000 --campaign no --workers 1 --duration 1h0m0s --drop-passes -- jepsen-tests/run etcd"
	if got := strings.Join(slices.Concat(job.container().Command, job.container().Args), " "); got != want || job.Spec.Parallelism != c.Workers {
		t.Errorf("%d workers run %q, want %q", job.Spec.Parallelism, got, want)
	}
}

// expand does to an argument what the kubelet does, in a pod where every variable is set.
var expand = strings.NewReplacer("$$", "$", "$(", "<a variable's value>").Replace

func TestTheCommandStaysText(t *testing.T) {
	traps := rapid.SampledFrom([]string{
		"$", "$$", "$(QNEMESIS_TOKEN)", "\n---\n", `"`, `\`, "'", "#", ": ", "{{.Token}}", "\x1b", "\x7f", "\u0085", "\u2028", "\ufeff", "😀", " ", "null", "010",
	})
	piece := rapid.OneOf(traps, rapid.String().Filter(func(s string) bool { return !strings.ContainsRune(s, 0) }))
	word := rapid.Map(rapid.SliceOfN(piece, 0, 4), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		c := example()
		c.Command, c.Campaign = rapid.SliceOfN(word, 1, 4).Draw(t, "command"), "c"+word.Draw(t, "campaign")
		var got []string
		for _, arg := range byKind(c)["Job"].container().Args {
			got = append(got, expand(arg))
		}
		if !slices.Equal(got[slices.Index(got, "--")+1:], c.Command) || got[slices.Index(got, "--campaign")+1] != c.Campaign {
			t.Fatalf("the pod would run %q", got)
		}
	})
}

func TestApplyingAgainLeavesWhatRunsAlone(t *testing.T) {
	first := printed(example())
	if printed(example()) != first || !byKind(example())["Secret"].Immutable {
		t.Error("the same hunt should give the same text, with a token that can't be replaced")
	}
	server, _, _ := strings.Cut(first, "kind: Job")
	jobs := map[string]bool{byKind(example())["Job"].Metadata.Name: true}
	for what, change := range map[string]func(*Config){
		"command":  func(c *Config) { c.Command = []string{"jepsen-tests/run etcd"} },
		"workers":  func(c *Config) { c.Workers++ },
		"duration": func(c *Config) { c.Duration++ },
		"campaign": func(c *Config) { c.Campaign = "another" },
		"memory":   func(c *Config) { c.Memory = "8Gi" },
		"image":    func(c *Config) { c.Image, c.ServerImage = "another", c.Image },
	} {
		c := example()
		change(&c)
		job := byKind(c)["Job"].Metadata.Name
		if jobs[job] || !strings.HasPrefix(printed(c), server) {
			t.Errorf("another %s should make a new Job, not %s, and leave the server as it is", what, job)
		}
		jobs[job] = true
	}
}

func TestBadInputPrintsNothing(t *testing.T) {
	for want, change := range map[string]func(*Config){
		`--name "Night"`:     func(c *Config) { c.Name = "Night" },
		`--name "1st"`:       func(c *Config) { c.Name = "1st" },
		`--name ""`:          func(c *Config) { c.Name = "" },
		"up to 40":           func(c *Config) { c.Name = strings.Repeat("a", 41) },
		"--namespace":        func(c *Config) { c.Namespace = "a\nb: c" },
		"--image":            func(c *Config) { c.Image = "" },
		"--server-image":     func(c *Config) { c.ServerImage = "two words" },
		"to 500, not 0":      func(c *Config) { c.Workers = 0 },
		"to 500, not 501":    func(c *Config) { c.Workers = 501 },
		"--duration":         func(c *Config) { c.Duration = 0 },
		"--expire-after":     func(c *Config) { c.ExpireAfter = -1 },
		"--cpu":              func(c *Config) { c.CPU = "0.0" },
		"--memory needs":     func(c *Config) { c.Memory = "512m" },
		"--storage must":     func(c *Config) { c.Storage = "10GB" },
		"--storage-class":    func(c *Config) { c.StorageClass = "Fast!" },
		`"\xff" can't`:       func(c *Config) { c.Command = []string{"\xff"} },
		"the token must be ": func(c *Config) { c.Token = "" },
	} {
		c := example()
		change(&c)
		var out strings.Builder
		if err := Write(&out, c); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got %v and %d bytes, want %q and none", err, out.Len(), want)
		}
	}
}

func TestATokenIsMadeOnceForEachName(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	read := func(name string) string { return string(must.Get(os.ReadFile(must.Get(TokenFile(name))))) }
	tokens := make([]string, 8)
	var all sync.WaitGroup
	for i := range tokens {
		all.Go(func() { tokens[i] = read("night") })
	}
	all.Wait()
	if tokens = slices.Compact(tokens); len(tokens) != 1 || len(tokens[0]) < 20 || tokens[0] == read("day") {
		t.Errorf("one name has the tokens %q, and another %q", tokens, read("day"))
	}
	if mode := must.Get(os.Stat(must.Get(TokenFile("night")))).Mode(); mode != 0o600 {
		t.Errorf("the token's mode is %v", mode)
	}
	if file, err := TokenFile("../night"); err == nil {
		t.Errorf("a path was taken for a name: %s", file)
	}
}

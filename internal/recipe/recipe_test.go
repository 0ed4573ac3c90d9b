package recipe

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"qnemesis/internal/protocol"
	"qnemesis/internal/terminal"
	"qnemesis/internal/testneed"
)

func throughShell(t *testing.T, words string, env ...string) ([]string, error) {
	cmd := exec.CommandContext(t.Context(), testneed.Program(t, "bash", "bash"), "-c", `printf '%s\0' `+words)
	cmd.Dir, cmd.Env = t.TempDir(), env
	output, err := cmd.Output()
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00"), err
}

func TestStoredTextStaysTextInAShell(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", "'", `"`, `\`, "$(id)", "`id`", "$HOME", "*", "~", "\n", "\x1b[2J", "\xff", "é", "{a,b}", ";", "#", "!", "{secret:x}", "\u202e"})
	word := rapid.Map(rapid.SliceOfN(pieces, 0, 4), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(r *rapid.T) {
		words := rapid.SliceOfN(word, 1, 6).Draw(r, "words")
		if got, err := throughShell(t, terminal.Escape(Words(words...))); err != nil || !slices.Equal(got, words) {
			r.Fatalf("%s gave %q (%v)", Words(words...), got, err)
		}
	})
}

func TestASecretComesFromTheUser(t *testing.T) {
	words := Words("--password", "{secret:PASSWORD}", "db://a b:{secret:PASSWORD}@n1")
	if got, err := throughShell(t, words, "QNEMESIS_SECRET_PASSWORD=x y"); err != nil || !slices.Equal(got, []string{"--password", "x y", "db://a b:x y@n1"}) {
		t.Errorf("%s gave %q (%v)", words, got, err)
	}
	if _, err := throughShell(t, words, "A=b"); err == nil {
		t.Error("the command ran without its secret")
	}
}

func TestReproduceRunsOneTestForTheSchedulesLength(t *testing.T) {
	origin := &protocol.Origin{Folder: "/my tests", Command: strings.Fields("lein run test --time-limit 600 --test-count=20 --rate 5")}
	for want, test := range map[string]protocol.Setup{
		"qnemesis replay r.1 --data /data --in '/my tests' -- lein run test --time-limit '{seconds}' --test-count=1 --rate 5": {Origin: origin},
		"qnemesis replay r.1 --data /data": {TargetSettings: "{}"},
		"":                                 {},
	} {
		doc := protocol.Document{Findings: []protocol.Finding{{ID: "r.1"}}}
		if Fill(&doc, &test, "/data"); doc.Findings[0].Reproduce != want {
			t.Errorf("got %q, want %q", doc.Findings[0].Reproduce, want)
		}
	}
}

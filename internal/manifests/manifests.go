// Package manifests prints the Kubernetes objects for a hunt: a server, and a Job of workers that share one campaign.
//
// The same Config gives the same text, so applying it again changes nothing. The user's
// words reach the worker's command as they are: no shell reads them, and Kubernetes expands nothing in them.
package manifests

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"qnemesis/internal/api"
)

const port = 5000

//go:embed *.yaml.tmpl
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	// Go's escapes for valid UTF-8 are YAML's too.
	"quote": strconv.QuoteToASCII,
	"arg":   func(word string) string { return strconv.QuoteToASCII(unexpandable(word)) },
}).ParseFS(files, "*.yaml.tmpl"))

// unexpandable guards a container's argument from Kubernetes, which would fill in $(NAME) and halve $$.
func unexpandable(word string) string { return strings.ReplaceAll(word, "$", "$$") }

// objects is what the templates see.
type objects struct {
	Config
	Server, Job   string
	Port          int
	TokenVariable string
	EncodedToken  string
	HuntArgs      []string
}

// Write prints the objects as YAML documents, or nothing if the Config is wrong.
func Write(w io.Writer, c Config) error {
	if err := c.Check(); err != nil {
		return err
	}
	if !wordPattern.MatchString(c.Token) {
		return errors.New("the token must be one word of printable ASCII")
	}
	c.ServerImage = cmp.Or(c.ServerImage, c.Image)
	o := objects{
		Config: c, Server: c.server(), Port: port, HuntArgs: c.huntArgs(),
		TokenVariable: api.TokenVariable, EncodedToken: base64.StdEncoding.EncodeToString([]byte(c.Token)),
	}
	// A Job can't be changed, so different workers get a Job of their own, and the old ones carry on.
	unnamed, err := o.render("workers.yaml.tmpl")
	if err != nil {
		return err
	}
	o.Job = fmt.Sprintf("%s-%.4x", c.Name, sha256.Sum256(unnamed))
	text, err := o.render("server.yaml.tmpl", "workers.yaml.tmpl")
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

func (o objects) render(names ...string) ([]byte, error) {
	var text bytes.Buffer
	for _, name := range names {
		if err := templates.ExecuteTemplate(&text, name, o); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

func (c Config) server() string { return c.Name + "-server" }

func (c Config) huntArgs() []string {
	args := slices.Concat([]string{
		"hunt", "--server", fmt.Sprintf("http://%s:%d", c.server(), port), "--campaign", cmp.Or(c.Campaign, c.Name),
		"--workers", "1", "--duration", c.Duration.String(),
		// A night's passes would fill the pod's disk, and get it evicted.
		"--drop-passes",
	}, c.HuntFlags)
	if len(c.Command) == 0 {
		return args
	}
	return slices.Concat(args, []string{"--"}, c.Command)
}

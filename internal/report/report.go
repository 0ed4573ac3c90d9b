// Package report turns stored results into pages: the live page, reports as
// single HTML files, and logs for ShiViz.
//
// It reads the store and never runs the engine. One script, in web/, draws
// both the live page and the reports. A page loads nothing from elsewhere, and
// shows values, names and log lines as text.
package report

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"strings"
	"sync"

	"qnemesis/edn"
	"qnemesis/internal/store"
)

//go:embed web
var web embed.FS

// scripts are joined in this order.
var scripts = []string{"dom.js", "data.js", "chart.js", "lamport.js", "panels.js", "finding.js", "campaigns.js", "views.js"}

type page struct {
	template      *template.Template
	Title, Policy string
	Style         template.CSS
	Script        template.JS
	// Saved is nil on the live page.
	Saved *saved
}

// saved is all that a report knows.
type saved struct {
	// Start is the page's address when its URL has no fragment.
	Start    string     `json:"start"`
	Overview []Campaign `json:"overview"`
	// Runs holds an Update of each run, gzipped, so that only the one in view is unpacked.
	Runs map[string][]byte `json:"runs"`
}

var blankPage = sync.OnceValue(func() page {
	style, script := joined("page.css"), joined(scripts...)
	return page{
		template: template.Must(template.New("page").Parse(joined("page.html"))),
		Title:    "qnemesis", Style: template.CSS(style), Script: template.JS(script),
		// Trusted types make the browser refuse to parse any string as markup.
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "+
			"style-src %s; script-src %s; require-trusted-types-for 'script'", hashSource(style), hashSource(script)),
	}
})

func joined(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		content, err := web.ReadFile("web/" + name)
		if err != nil {
			panic(err)
		}
		text.Write(content)
	}
	// A browser hashes text after it has changed the line ends.
	return strings.ReplaceAll(text.String(), "\r\n", "\n")
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// WriteLivePage writes the page that asks its server for Overview and News.
func WriteLivePage(w io.Writer) error {
	live := blankPage()
	live.Policy += "; connect-src 'self'"
	return live.template.Execute(w, live)
}

// Writer is Write, WriteShiViz or WriteBugReport.
type Writer func(io.Writer, *store.Store, Subject) error

// Write writes a report as one HTML file. It marks what is damaged, and fails
// for that only if the subject is one run, and has no sound document.
func Write(w io.Writer, db *store.Store, subject Subject) error {
	if !subject.Campaign {
		if _, err := db.CheckedText(subject.Runs[0].ID, edn.JSON); err != nil {
			return err
		}
	}
	overview, err := Overview(db, subject.Runs)
	if err != nil {
		return err
	}
	report := blankPage()
	report.Title = subject.Name + " · qnemesis"
	report.Saved = &saved{Start: subject.address(), Overview: overview, Runs: map[string][]byte{}}
	reader := newReader(db)
	for _, run := range subject.Runs {
		update, err := reader.news(run, Cursor{})
		if subject.Campaign && errors.Is(err, ErrNothing) {
			continue
		} else if err != nil {
			return err
		}
		for _, damage := range update.Damage {
			subject.leaveOut(damage)
		}
		if report.Saved.Runs[run.ID], err = pack(update); err != nil {
			return err
		}
	}
	return report.template.Execute(w, report)
}

func pack(update Update) ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(update), packer.Close())
	return packed.Bytes(), err
}

// Save writes the report of a run, campaign or finding, named as for Find, to a file.
func Save(path string, db *store.Store, name string) error {
	subject, err := Find(db, name)
	if err != nil {
		return err
	}
	return Writer(Write).ToFile(path, db, subject)
}

// ToFile leaves an existing file alone if the subject can't be read.
func (write Writer) ToFile(path string, db *store.Store, subject Subject) error {
	var content bytes.Buffer
	if err := write(&content, db, subject); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}

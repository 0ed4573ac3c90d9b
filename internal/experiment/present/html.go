package present

import (
	_ "embed"
	"html/template"
	"io"

	"qnemesis/internal/experiment"
)

//go:embed report.html
var pageText string

type page struct {
	*experiment.Results
	Terms   string
	Alarms  []string
	Figures []figure
	Tables  []table
}

// HTML writes one page, with plots, that loads nothing else.
func HTML(w io.Writer, r *experiment.Results) error {
	layout, err := template.New("report").Parse(pageText)
	if err != nil {
		return err
	}
	drawn, err := figures(r)
	if err != nil {
		return err
	}
	return layout.Execute(w, page{r, terms(r), Alarms(r), drawn, tables(r)})
}

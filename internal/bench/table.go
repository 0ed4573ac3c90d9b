// Package bench is the benchmark of real bugs: its table, the commands that test each
// bug's affected and fixed systems, and the replays of its kept schedules.
package bench

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"qnemesis/internal/experiment"
)

// What the columns affected and fixed may hold, besides a version.
const (
	debian       = "debian"
	commitPrefix = "@"
	noFix        = "none"
	// noFlags keeps a cell from being empty, which is hard to see.
	noFlags = "-"
	// ours, in the column held-out, marks a bug that a strategy of ours came upon. It would flatter that strategy in a comparison.
	ours = "ours"
)

var (
	columns = []string{"id", "suite", "affected", "fixed", "class", "held-out", "upstream", "flags", "control", "signature"}
	classes = []string{"narrow", "sequence", "long", "broad"}
	// A name becomes part of a path.
	name    = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)
	release = regexp.MustCompile(`^(` + debian + `|[0-9][0-9a-zA-Z.+-]*|` + commitPrefix + `[0-9a-f]+)$`)
)

// Bug is a row of the table.
type Bug struct {
	ID, Suite string
	// Affected and Fixed are a version, debian, or @ and a commit. Fixed may be none.
	Affected, Fixed string
	Classes         []string
	HeldOut, Ours   bool
	Upstream        string
	// Flags are the suite's. Where there is no fix, the affected system with Control in their place stands for one.
	Flags, Control []string
	// Signature matches the findings that are this bug.
	Signature *regexp.Regexp
}

// Load reads a table: a header, and a line of tab-separated cells for each bug. Other columns are ignored.
func Load(path string) (bugs []Bug, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	rows := csv.NewReader(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))))
	rows.Comma, rows.LazyQuotes, rows.FieldsPerRecord = '\t', true, -1
	var header []string
	for {
		cells, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && len(bugs) > 0:
			return bugs, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s lists no bug", path)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		switch {
		case strings.Join(cells, "") == "":
		case header == nil:
			header = strings.Split(strings.ToLower(strings.Join(cells, "\t")), "\t")
			err = checkHeader(header)
		default:
			bugs, err = addRow(bugs, header, cells)
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
	}
}

func checkHeader(header []string) error {
	if i := slices.IndexFunc(columns, func(column string) bool { return !slices.Contains(header, column) }); i >= 0 {
		return fmt.Errorf("there is no column %q; the columns are parted by tabs", columns[i])
	}
	return nil
}

func addRow(bugs []Bug, header, cells []string) ([]Bug, error) {
	bug, err := parseRow(header, cells)
	if err == nil && slices.ContainsFunc(bugs, func(other Bug) bool { return other.ID == bug.ID }) {
		err = fmt.Errorf("%s is listed twice", bug.ID)
	}
	return append(bugs, bug), err
}

func parseRow(header, cells []string) (bug Bug, err error) {
	if len(cells) != len(header) {
		return bug, fmt.Errorf("there are %d cells, and the header has %d", len(cells), len(header))
	}
	cell := func(column string) string { return cells[slices.Index(header, column)] }
	flags := func(column string) []string {
		if cell(column) == noFlags {
			return nil
		}
		return strings.Fields(cell(column))
	}
	bug = Bug{
		ID: cell("id"), Suite: cell("suite"), Affected: cell("affected"), Fixed: cell("fixed"), Upstream: cell("upstream"),
		Classes: strings.Split(strings.ReplaceAll(cell("class"), " ", ""), ","), HeldOut: cell("held-out") == "yes", Ours: cell("held-out") == ours,
		Flags: flags("flags"), Control: flags("control"),
	}
	if !bug.HeldOut && !bug.Ours && cell("held-out") != "no" {
		return bug, fmt.Errorf("held-out is yes, no or %s, not %q", ours, cell("held-out"))
	}
	if bug.Signature, err = regexp.Compile(cell("signature")); err != nil {
		return bug, fmt.Errorf("signature: %w", err)
	}
	return bug, bug.check()
}

func (b Bug) check() error {
	switch {
	case !name.MatchString(b.ID) || !name.MatchString(b.Suite):
		return fmt.Errorf("id and suite are letters, digits and dashes, not %q and %q", b.ID, b.Suite)
	case !release.MatchString(b.Affected):
		return fmt.Errorf("affected is a version, %s or %sCOMMIT, not %q", debian, commitPrefix, b.Affected)
	case !release.MatchString(b.Fixed) && b.Fixed != noFix:
		return fmt.Errorf("fixed is a version, %s, %sCOMMIT or %s, not %q", debian, commitPrefix, noFix, b.Fixed)
	case slices.ContainsFunc(b.Classes, func(class string) bool { return !slices.Contains(classes, class) }):
		return fmt.Errorf("class is any of %s, not %q", strings.Join(classes, ", "), strings.Join(b.Classes, ","))
	case b.Fixed == b.Affected || !b.hasControl() && !b.Ours:
		return errors.New("the control is the same as the affected system")
	case b.Fixed != noFix && len(b.Control) > 0:
		return fmt.Errorf("control is for a bug whose fixed is %s; write %s", noFix, noFlags)
	case b.Signature.MatchString(""):
		return errors.New("the signature would match any finding")
	}
	return nil
}

func (b Bug) hasControl() bool { return b.Fixed != noFix || !slices.Equal(b.Control, b.Flags) }

func (b Bug) inComparison() experiment.Bug {
	if b.Ours {
		return experiment.Bug{Name: b.ID}
	}
	return experiment.Bug{Name: b.ID, Class: strings.Join(b.Classes, ","), HeldOut: b.HeldOut}
}

// Select returns the bugs that any of the names stands for: an id, a suite, a class, tuning, held-out or all.
// With no names it is all. Our own bugs are in none of those sets, but in ours.
func Select(bugs []Bug, names []string) ([]Bug, error) {
	var published []experiment.Bug
	for _, bug := range bugs {
		if !bug.Ours {
			published = append(published, bug.inComparison())
		}
	}
	if len(names) == 0 {
		names = []string{experiment.AllBugs}
	}
	calls := func(name string, b Bug) bool {
		return name == b.ID || name == ours && b.Ours || name == b.Suite && !b.Ours
	}
	inSets, err := experiment.SelectBugs(published, slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(bugs, func(b Bug) bool { return calls(name, b) })
	}))
	chosen := slices.DeleteFunc(slices.Clone(bugs), func(b Bug) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return calls(name, b) }) && !slices.Contains(inSets, b.inComparison())
	})
	switch {
	case err != nil && len(published) < len(bugs):
		err = fmt.Errorf("%w, %s", err, ours)
	case err == nil && len(chosen) == 0:
		err = errors.New("no bug is chosen")
	}
	return chosen, err
}

package schedule

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"

	"qnemesis/internal/finding"
	"qnemesis/internal/protocol"
	"qnemesis/internal/recipe"
	"qnemesis/internal/store"
	"qnemesis/nemesis"
)

// sharedFile is what a bug report calls its schedule.
const sharedFile = "bug.edn"

// Recurrence is how many of some replays had the finding.
type Recurrence struct {
	Reproduced int `json:"reproduced"`
	Replays    int `json:"replays"`
}

// Add counts one replay.
func (r *Recurrence) Add(failed bool) {
	if r.Replays++; failed {
		r.Reproduced++
	}
}

// Shortest is what a data folder remembers of a finding's shrinking, wherever its schedule was saved.
type Shortest struct {
	Recurrence
	FaultsBefore int    `json:"faults-before"`
	Text         string `json:"text"`
}

func keptFile(data, id string) string {
	return filepath.Join(data, "schedules", store.FileName(id)+".json")
}

// Keep saves it for a finding.
func (s Shortest) Keep(data, finding string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	file := keptFile(data, finding)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(file, text, 0o600))
}

// Handover is what someone else needs of a finding.
type Handover struct {
	// Replay and Shrink are shell commands. Guessed says that the test's own is not known, and stands for it.
	Replay  string `json:"replay"`
	Shrink  string `json:"shrink"`
	Guessed bool   `json:"guessed,omitempty"`
	// Schedule is the text of the shortest that is known.
	Schedule string `json:"schedule"`
	// BugReport is Markdown, to paste into the database's tracker.
	BugReport string `json:"bug-report"`
}

type subject struct {
	schedule Schedule
	test     nemesis.Setup
}

// HandOver describes a stored finding, which was in so many of its campaign's runs.
func HandOver(db *store.Store, doc nemesis.Document, found nemesis.Finding, inCampaign Recurrence) (Handover, error) {
	var s subject
	var err error
	if s.schedule, s.test, err = OfFinding(db, doc, found); err != nil {
		return Handover{}, err
	}
	shortest := Shortest{Text: s.schedule.String()}
	if text, err := os.ReadFile(keptFile(db.Folder(), found.ID)); !errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(err, json.Unmarshal(text, &shortest)); err != nil {
			return Handover{}, fmt.Errorf("%s: %w", keptFile(db.Folder(), found.ID), err)
		}
	}
	if s.schedule, err = Parse([]byte(shortest.Text)); err != nil {
		return Handover{}, err
	}
	var r markdown
	r.section("What went wrong", "")
	r.block("text", finding.Headline(found))
	r.section("Setup", "A Jepsen test, with its faults chosen by qnemesis.")
	r.block("text", setupOf(s.test, doc))
	r.section("To reproduce", howOften(s, shortest, inCampaign)+" Save it as `"+sharedFile+"`. Times are in seconds.")
	r.block("clojure", shortest.Text)
	r.commands(s)
	r.section("Evidence", "")
	r.evidence(found)
	origin, guessed := originOf(s)
	return Handover{
		Replay: recipe.Command("replay", found.ID, db.Folder(), origin), Shrink: recipe.Command("shrink", found.ID, db.Folder(), origin),
		Guessed: guessed, Schedule: shortest.Text, BugReport: strings.TrimSpace(r.String()) + "\n",
	}, nil
}

// originOf returns nil for a built-in target.
func originOf(s subject) (origin *protocol.Origin, guessed bool) {
	switch {
	case !s.schedule.Target.IsZero():
		return nil, false
	case s.test.Origin != nil && len(s.test.Origin.Command) > 0:
		return s.test.Origin, false
	}
	return &protocol.Origin{Command: []string{"lein", "run", "test", "--time-limit", recipe.SecondsMark}}, true
}

func setupOf(test nemesis.Setup, doc nemesis.Document) string {
	lines := []string{"nodes: " + strings.Join(test.Nodes, ", "), fmt.Sprint("clients: ", test.Concurrency), fmt.Sprintf("strategy: %s, seed %d", doc.Strategy, doc.Seed)}
	if test.TargetSettings != "" {
		lines = append(lines, "target: "+test.TargetSettings)
	}
	if origin := test.Origin; origin != nil {
		lines = append(lines, "command: "+recipe.Words(recipe.Portable(origin.Command)...), "versions: "+strings.Join(origin.Versions, ", "))
	}
	return strings.Join(lines, "\n")
}

func howOften(s subject, shortest Shortest, inCampaign Recurrence) string {
	seen := fmt.Sprintf("It came in %d of the campaign's %s. ", inCampaign.Reproduced, english.Plural(inCampaign.Replays, "run", ""))
	if shortest.Replays == 0 {
		return seen + fmt.Sprintf("This is the run's own schedule, of %s. It has not been shrunk, nor its replays counted.", CountFaults(s.schedule.Faults(s.test)))
	}
	return seen + fmt.Sprintf("This schedule has %s, shrunk from %d, and gave the same failure in %d of %d fresh replays.",
		CountFaults(s.schedule.Faults(s.test)), shortest.FaultsBefore, shortest.Reproduced, shortest.Replays)
}

// markdown keeps all that came from a test or a node inside code blocks, where it stays text.
type markdown struct{ strings.Builder }

func (m *markdown) section(title, text string) {
	fmt.Fprintf(m, "## %s\n\n", title)
	m.paragraph(text)
}

func (m *markdown) paragraph(text string) {
	if text != "" {
		m.WriteString(text + "\n\n")
	}
}

func (m *markdown) block(language, text string) {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	fmt.Fprintf(m, "%s%s\n%s\n%[1]s\n\n", fence, language, strings.TrimRight(text, "\n"))
}

func (m *markdown) commands(s subject) {
	replay := []string{"qnemesis", "replay", sharedFile}
	origin, _ := originOf(s)
	if origin == nil {
		m.block("sh", recipe.Words(replay...))
		return
	}
	command := recipe.Once(recipe.Portable(origin.Command))
	m.block("sh", recipe.Words(append(append(replay, "--"), command...)...))
	note := "The test can also play it by itself, with no server."
	if s.schedule.LongestWait() > 0 {
		note += " A fault with `:on` then runs at its time and not at its event, which may miss the bug."
	}
	m.paragraph(note)
	m.block("sh", "QNEMESIS_SCHEDULE="+sharedFile+" "+recipe.Words(recipe.WithSeconds(command, s.schedule.Until)...))
}

func (m *markdown) evidence(found nemesis.Finding) {
	for _, part := range []struct {
		title string
		lines []string
	}{
		{"The ops that the checker blames:", found.Blamed}, {"The faults then in force:", found.InForce},
		{"The failure, as it was reported:", []string{found.Summary, found.Evidence}}, {"The nodes' logs:", finding.LogLines(found)},
	} {
		if len(part.lines) > 0 {
			m.paragraph(part.title)
			m.block("text", strings.Join(part.lines, "\n"))
		}
	}
}

package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"qnemesis/internal/fault"
	"qnemesis/internal/finding/crashlog"
	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
)

const (
	// lately is how long after its healing a fault is still worth a mention.
	lately = 10 * time.Second
	// mostClauses keeps an explanation to a sentence or two. A finding's InForce has the rest.
	mostClauses = 2
	// A finding has up to logLines from each node, of those within logReach of its time.
	logLines, logReach = 8, 2 * time.Second
	longestLogLine     = 400
)

// sentence adds a full stop, unless the text ends in a database's words that have their own.
func sentence(text string) string {
	if strings.TrimRight(text, ".?!") != text {
		return text
	}
	return text + "."
}

// tell gives a finding its explanation, from an account and what the nemesis was doing then.
func (j *Judge) tell(found *protocol.Finding, account explain.Account) {
	found.Blamed = account.Blamed
	if account.Time == 0 {
		found.Explanation = sentence(account.Lead + account.Rest)
		return
	}
	found.Time = account.Time
	during, before := j.circumstances(account)
	if len(during) > 0 {
		account.Lead += ", while " + english.WordSeries(during[:min(len(during), mostClauses)], "and")
	}
	if found.Explanation = sentence(account.Lead + account.Rest); len(before) > 0 {
		found.Explanation += " By then " + english.WordSeries(before[:min(len(before), mostClauses)], "and") + "."
	}
	for _, s := range j.s.Spells {
		if s.Invoked <= found.Time && account.From <= s.Ended {
			found.InForce = append(found.InForce, fmt.Sprintf("%s%s, since %s%s", fault.Spelt(s.F), j.on(s), explain.Seconds(s.Invoked), struck(s)))
		}
	}
}

// circumstances are the nemesis's ops during an account's op, and the faults before it. Those on its node come first.
func (j *Judge) circumstances(a explain.Account) (during, before []string) {
	near := slices.DeleteFunc(slices.Clone(j.s.Spells), func(s spell) bool { return s.Invoked > a.Time || s.Ended < a.From-lately })
	elsewhere := func(s spell) bool { return !slices.Contains(s.Nodes, slices.Index(j.setup.Nodes, a.Node)) }
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(near, func(x, y spell) int {
		return cmp.Or(cmp.Compare(min(y.Ended, a.From), min(x.Ended, a.From)), rank[elsewhere(x)]-rank[elsewhere(y)])
	})
	for _, s := range near {
		w := j.wordsFor(s)
		switch {
		case a.From <= s.Began:
			during = append(during, w.starting+struck(s))
		case a.Time < s.Healing:
			before = append(before, w.standing+" for "+explain.Seconds(a.Time-s.Began))
		case a.From <= s.Ended:
			during = append(during, w.healing)
		case len(during)+len(before) == 0:
			before = append(before, w.healed+" "+explain.Seconds(a.Time-s.Ended)+" earlier")
		}
	}
	return during, before
}

type words struct{ starting, standing, healing, healed string }

func (j *Judge) wordsFor(s spell) words {
	who, were := j.names(s.Nodes), english.PluralWord(len(s.Nodes), "was", "were")
	sayings := func(starting, standing, healed string) words {
		being := who + " " + were + " being "
		return words{being + starting, who + " had been " + standing, being + healed, who + " had been " + healed}
	}
	switch {
	case s.Effect == protocol.Kill && who != "":
		return sayings(killed(s), "down", "restarted")
	case s.Effect == protocol.Pause && who != "":
		return sayings("paused", "paused", "resumed")
	case s.Effect == protocol.Partition && who != "" && len(s.Nodes) < len(j.setup.Nodes):
		return sayings("cut off", "cut off", "reconnected")
	case s.Effect == protocol.Partition:
		return words{"a partition was being made", "a partition had stood", "a partition was being healed", "a partition had been healed"}
	}
	name := fault.Spelt(s.F) + j.on(s)
	if s.Ended == s.Began {
		return words{starting: name + " was running", healed: name + " had ended"}
	}
	return words{name + " was running", name + " had stood", name + " was being healed", name + " had been healed"}
}

// killed names the fault unless it is the usual one, since a power loss does more.
func killed(s spell) string {
	if s.F == "kill" {
		return "killed"
	}
	return "killed by " + fault.Spelt(s.F)
}

func (j *Judge) names(nodes []int) string {
	var names []string
	for _, node := range nodes {
		names = append(names, j.setup.Nodes[node])
	}
	return english.WordSeries(names, "and")
}

func (j *Judge) on(s spell) string {
	if len(s.Nodes) == 0 {
		return ""
	}
	return " on " + j.names(s.Nodes)
}

func struck(s spell) string {
	at := s.Trigger
	if at == nil {
		return ""
	}
	where := map[bool]string{true: " (%s was frozen at %s%s)", false: " (just after %[1]s had %s%s)"}[at.Frozen]
	after := ""
	if at.After != "" {
		after = ", following " + at.After
	}
	return fmt.Sprintf(where, at.Node, at.Kind, after)
}

// tellCrash speaks of the node's last kill if it was coming back from that, and otherwise as of any finding.
func (j *Judge) tellCrash(found *protocol.Finding, node int) {
	cause := ": " + crashlog.Headline(found.Summary)
	j.tell(found, explain.Account{Lead: found.Node + " crashed at " + explain.Seconds(found.Time), Rest: cause, From: found.Time, Time: found.Time, Node: found.Node})
	for _, s := range slices.Backward(j.s.Spells) {
		if s.Effect != protocol.Kill || !slices.Contains(s.Nodes, node) || s.Healing > found.Time {
			continue
		}
		if found.Time < s.Ended+lately {
			found.Explanation = fmt.Sprintf("%s crashed at %s, %s after it was restarted%s It had been %s at %s%s.",
				found.Node, explain.Seconds(found.Time), explain.Seconds(found.Time-s.Healing), sentence(cause), killed(s), explain.Seconds(s.Invoked), struck(s))
		}
		return
	}
}

// tellOutage names a lone :f, since a test's last reads may be all that is tried, and of only the one node that is down.
func (j *Judge) tellOutage(found *protocol.Finding) {
	seen, ops, when := &j.s.Clients, "client ops", "before any fault"
	if seen.OutageF != "" {
		ops = "client ops, each a " + fault.Spelt(seen.OutageF) + ","
	}
	if len(j.s.Spells) > 0 {
		when = "though every fault had been healed"
	}
	found.Explanation = fmt.Sprintf("All %d %s failed from %s to %s, %s.", seen.Outage, ops, explain.Seconds(seen.OutageStart), explain.Seconds(found.Time), when)
}

func (j *Judge) tellFailure(found *protocol.Finding, failure protocol.Failure) {
	account, told := explain.Account{}, false
	if failure.Grounds != nil {
		account, told = explain.Of(*failure.Grounds, &j.setup)
	}
	switch {
	case told:
	case failure.Crashed != "" && failure.Exact:
		j.tellCrash(found, slices.Index(j.setup.Nodes, failure.Crashed))
		return
	case failure.Crashed != "":
		// Its time is only that of the next line in the log, so the faults then may have come after it.
		account = explain.Account{Lead: failure.Crashed + " logged a crash: " + strings.TrimRight(crashlog.Headline(found.Summary), ".")}
	case failure.Time > 0:
		account = explain.Account{Lead: capitalised(found.Summary) + ", for what happened at " + explain.Seconds(failure.Time), From: failure.Time, Time: failure.Time}
	default:
		account = explain.Account{Lead: capitalised(found.Summary), Rest: ". No op is named, so the finding is dated at the end of the run"}
	}
	j.tell(found, account)
}

// capitalised leaves alone a summary that isn't the adapter's, since it may begin with a name.
func capitalised(summary string) string {
	if rest, ours := strings.CutPrefix(summary, "the "); ours {
		return "The " + rest
	}
	return summary
}

// linesAround returns each node's nearest lines to a time, in order.
func (j *Judge) linesAround(at time.Duration, all []protocol.LogLine) (lines []protocol.LogLine) {
	for _, node := range j.setup.Nodes {
		own := slices.DeleteFunc(slices.Clone(all), func(l protocol.LogLine) bool { return l.Node != node || (l.Time-at).Abs() > logReach })
		slices.SortStableFunc(own, func(a, b protocol.LogLine) int { return cmp.Compare(a.Time, b.Time) })
		lines = append(lines, nearest(own, at, logLines)...)
	}
	for i := range lines {
		lines[i].Text = explain.Shortened(lines[i].Text, longestLogLine)
	}
	slices.SortStableFunc(lines, func(a, b protocol.LogLine) int { return cmp.Compare(a.Time, b.Time) })
	return lines
}

// nearest takes lines in order of time.
func nearest(lines []protocol.LogLine, at time.Duration, most int) []protocol.LogLine {
	for len(lines) > most {
		if at-lines[0].Time > lines[len(lines)-1].Time-at {
			lines = lines[1:]
		} else {
			lines = lines[:len(lines)-1]
		}
	}
	return lines
}

package naming

import (
	"regexp"
	"slices"
	"strings"

	"qnemesis/edn"
)

// Outcome is what a completion's :value says of a fault.
type Outcome uint8

// The outcomes.
const (
	// Landed says nothing against the fault.
	Landed Outcome = iota
	// Ineffective did nothing.
	Ineffective
	// Threw was cut short, and may have half happened.
	Threw
)

func (o Outcome) String() string { return [...]string{"landed", "ineffective", "threw"}[o] }

// These match hyphenated text.
var (
	didNothing = regexp.MustCompile(`^(?:(?:no|not|nothing|skip|skipped|skipping|noop|nop|already|unchanged|ignored|refused|rejected|declined|` +
		`aborted|cancell?ed|unsupported|unimplemented|ineffective|cannot|can-t|cant|could-not|couldn-t|did-nothing|did-not|unable|too-few|too-many|` +
		`insufficient|would|error|failed)(?:-|$)|(?:none|n-a|fail|false)$|none-)|-(?:skipped|refused|failed|noop)$|` +
		`-(?:no-such-process|no-process-found|not-running|not-found|not-permitted|permission-denied)(?:-|$)`)
	didNoWrong  = regexp.MustCompile(`^no-(?:errors?|problems?|output|longer)(?:-|$)`)
	neverHarmed = regexp.MustCompile(`(?:^|-)(?:already-(?:running|started|up|alive|resumed|healed|healthy|connected)|` +
		`not-(?:paused|stopped|killed|down|partitioned)|nothing-to-(?:heal|resume|restart|start))(?:-|$)`)
)

// outcomeKeys hold the outcome in a map such as {:node "n1", :status :skipped}.
var outcomeKeys = set("status result outcome reason value")

// Completion reads the :value of a fault's completion. ownWords are the test's
// own values for "did nothing".
func Completion(result edn.Value, ownWords []edn.Value) Outcome {
	if isOwn(result, ownWords) {
		return Ineffective
	}
	switch result.Kind {
	case edn.KindKeyword, edn.KindString, edn.KindBool:
		return outcomeOfWords(result.Text)
	case edn.KindVector, edn.KindList, edn.KindSet:
		return outcomeOfList(result.Items, ownWords)
	case edn.KindMap:
		return outcomeOfMap(result.Items, ownWords)
	case edn.KindTagged:
		if result.Text == "error" {
			return Threw
		}
	}
	return Landed
}

func isOwn(value edn.Value, ownWords []edn.Value) bool {
	return slices.ContainsFunc(ownWords, func(own edn.Value) bool {
		return own.Name() == value.Name() || isText(own) && isText(value) && gist(own.Text) != "" && gist(own.Text) == gist(value.Text)
	})
}

func isText(v edn.Value) bool { return v.Kind == edn.KindKeyword || v.Kind == edn.KindString }

// gist is the start of a text that may be a command's whole output, hyphenated.
func gist(text string) string {
	const reach = 200
	return hyphenated(text[:min(len(text), reach)])
}

func outcomeOfWords(text string) Outcome {
	switch words := gist(text); {
	case strings.HasPrefix(text, "crashed:"), strings.HasPrefix(text, "indeterminate:"), words == "timeout", words == "timed-out":
		return Threw
	case didNothing.MatchString(words) && !didNoWrong.MatchString(words):
		return Ineffective
	}
	return Landed
}

// outcomeOfList reads [:skipped "why"], [:killed []], or a result for each node.
func outcomeOfList(items, ownWords []edn.Value) Outcome {
	if len(items) == 0 {
		return Ineffective
	}
	head := items[0]
	switch {
	case !isText(head):
		overall := Ineffective
		for _, item := range items {
			overall = combine(overall, Completion(item, ownWords))
		}
		return overall
	case head.Kind == edn.KindString && head.Text == "none" && !isOwn(head, ownWords): // a node's name
		return Landed
	}
	if outcome := Completion(head, ownWords); outcome != Landed || len(items) != 2 {
		return outcome
	}
	if detail := items[1]; detail.Kind != edn.KindString {
		if detail.IsZero() && head.Text == "isolated" {
			return Ineffective
		}
		return Completion(detail, ownWords)
	}
	return Landed
}

func outcomeOfMap(items, ownWords []edn.Value) Outcome {
	overall := Ineffective
	for entry := range slices.Chunk(items[:len(items)&^1], 2) {
		key, value := gist(entry[0].Name()), entry[1]
		isSet := !value.IsZero() && value.Name() != "false" && value.Name() != "" && (value.Kind < edn.KindList || len(value.Items) > 0)
		switch {
		case key == "exception" && isSet:
			return Threw
		case key == "error" && isSet, (key == "success" || key == "ok") && value.Name() == "false":
			return Ineffective
		// A list under :skipped is of the nodes that were spared.
		case entry[0].Kind == edn.KindKeyword || key == "skipped":
			if isSet && (isText(value) || value.Kind == edn.KindBool) && Completion(entry[0], ownWords) == Ineffective {
				return Ineffective
			}
		}
		outcome := Completion(value, ownWords)
		if outcomeKeys[key] && outcome != Landed {
			return outcome
		}
		overall = combine(overall, outcome)
	}
	return overall
}

// combine is the outcome of a fault with two parts, which landed if either did.
func combine(a, b Outcome) Outcome {
	if a == Landed || b == Landed {
		return Landed
	}
	return max(a, b)
}

// AlreadyWell reads a healing op's completion for the nodes that it says were
// never harmed. all is true if it says so without naming any.
func AlreadyWell(result edn.Value) (nodes []string, all bool) {
	if result.Kind != edn.KindMap {
		return nil, saysWell(result)
	}
	for i := 0; i+1 < len(result.Items); i += 2 {
		if key := result.Items[i]; saysWell(result.Items[i+1]) && !outcomeKeys[key.Name()] {
			nodes = append(nodes, key.Name())
		}
	}
	return nodes, false
}

func saysWell(value edn.Value) bool {
	return isText(value) && neverHarmed.MatchString(gist(value.Text))
}

package results

import (
	"bytes"
	"math"
	"slices"
)

// anomalies names what a checker found, sorted. The first way that gives any name is the only one
// used, so that what merely goes with an anomaly, such as stale reads with lost writes, changes no signature.
func anomalies(result entries) []string {
	for _, find := range []func(entries) []string{
		listedTypes, countedErrors, reported("lost", "unexpected"), reported("duplicated", "duplicates"),
		reported("stale"), reported("forks", "illegal"), typedErrors, counterErrors, ownType,
	} {
		if names := find(result); len(names) > 0 {
			return slices.Compact(slices.Sorted(slices.Values(names)))
		}
	}
	return nil
}

// gaveUp is what Elle lists among its anomalies when it couldn't look.
var gaveUp = []string{":empty-transaction-graph", ":cycle-search-timeout"}

// listedTypes reads Elle and the Kafka checker.
func listedTypes(result entries) (names []string) {
	for _, key := range []string{":anomaly-types", ":bad-error-types"} {
		for name := range result.get(key).elements() {
			if name.isKeyword() && !slices.Contains(gaveUp, string(name)) {
				names = append(names, name.name())
			}
		}
	}
	return names
}

// countedErrors reads the bank checker.
func countedErrors(result entries) (names []string) {
	for _, e := range result.get(":errors").entries() {
		if e.key.isKeyword() && e.value.entries().get(":count") != nil {
			names = append(names, e.key.name())
		}
	}
	return names
}

// reported reads the checkers of sets, queues and ids, which count or list each sort of bad element.
func reported(sorts ...string) func(entries) []string {
	return func(result entries) []string {
		return slices.DeleteFunc(slices.Clone(sorts), func(sort string) bool {
			count, _ := result.get(":" + sort + "-count").integer()
			listed := result.get(":" + sort)
			isIntervals := bytes.HasPrefix(listed, []byte(`"#{`)) && string(listed) != `"#{}"`
			return count <= 0 && !listed.hasItems() && !isIntervals
		})
	}
}

func typedErrors(result entries) (names []string) {
	for _, key := range []string{":errors", ":bad-reads"} {
		for problem := range result.get(key).elements() {
			names = append(names, ownType(problem.entries())...)
		}
	}
	return names
}

// counterErrors reads the counter checker's [lower read upper].
func counterErrors(result entries) (names []string) {
	for problem := range result.get(":errors").elements() {
		var bounds []int64
		for item := range problem.elements() {
			if n, ok := item.integer(); ok {
				bounds = append(bounds, n)
			}
		}
		switch {
		case len(bounds) != 3 || result.get(":reads") == nil:
		case bounds[1] < bounds[0]:
			names = append(names, "read-too-low")
		case bounds[1] > bounds[2]:
			names = append(names, "read-too-high")
		}
	}
	return names
}

// ownType reads a keyword by which a checker names its one anomaly, or the queue checker's message.
func ownType(result entries) []string {
	for _, key := range []string{":anomaly", ":type", ":error"} {
		if name := result.get(key); name.isKeyword() && !slices.Contains([]string{"invoke", "ok", "fail", "info"}, name.name()) {
			return []string{name.name()}
		}
	}
	if bytes.HasPrefix(result.get(":error"), []byte(`"can't dequeue`)) {
		return []string{"unexpected"}
	}
	return nil
}

const undated = math.MaxInt64

// failureTime is when a checker's first anomaly happened. Knossos names the :op that it can't
// explain, the bank checker its :first-error, and Elle its :anomalies.
func failureTime(result entries) int64 {
	examples := []form{result.get(":op"), result.get(":first-error")}
	for _, e := range result.get(":anomalies").entries() {
		examples = slices.AppendSeq(examples, e.value.elements())
	}
	earliest := int64(undated)
	for _, example := range examples {
		if time := latestOpTime(example, 0); time >= 0 {
			earliest = min(earliest, time)
		}
	}
	return earliest
}

// latestOpTime is the time of the op that completed an anomaly, or -1.
func latestOpTime(f form, depth int) int64 {
	latest := int64(-1)
	if depth > maxDepth || !bytes.Contains(f, []byte(":time")) {
		return latest
	}
	op := f.entries()
	if time, ok := op.get(":time").integer(); ok && time >= 0 && op.get(":type") != nil {
		return time
	}
	for item := range f.items() {
		latest = max(latest, latestOpTime(item, depth+1))
	}
	return latest
}

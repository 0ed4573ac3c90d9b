package results

import (
	"regexp"
	"strconv"

	"qnemesis/edn"
	"qnemesis/internal/finding/explain"
	"qnemesis/internal/protocol"
)

// grounds picks one instance of a failure, as the adapter's qnemesis.grounds does. It is nil if the checker gives none.
func (f failure) grounds() *protocol.Grounds {
	anomaly, example := exampleOf(f.result)
	if example.IsZero() {
		return nil
	}
	grounds := &protocol.Grounds{Anomaly: anomaly, Example: example}
	for i := 1; i < len(f.path); i++ {
		if string(f.path[i-1]) == ":results" {
			grounds.Key = f.path[i].value()
		}
	}
	return grounds
}

var elementSorts = []string{"lost", "unexpected", "duplicated", "duplicates"}

func exampleOf(result entries) (anomaly string, example edn.Value) {
	if name, earliest := earliestAnomaly(result); earliest != nil {
		return name, earliest.value()
	}
	// Only Knossos says that its op fits no order.
	if op := result.get(":op"); op.isMap() && result.get(":analyzer") == nil && result.get(":configs") == nil {
		return "op", op.value()
	} else if op.isMap() {
		return explain.NotLinearizable, op.value()
	}
	if first := result.get(":first-error"); first.isMap() {
		return "first-error", first.value()
	}
	for _, sort := range elementSorts {
		if element := firstElement(result.get(":" + sort)); !element.IsZero() {
			return sort, element
		}
	}
	for _, list := range []string{"worst-stale", "errors", "forks", "bad-reads", "dirty-reads"} {
		for first := range result.get(":" + list).elements() {
			return list, first.value()
		}
	}
	return "", edn.Value{}
}

// earliestAnomaly reads Elle's. Of those with no time, it takes the first.
func earliestAnomaly(result entries) (name string, earliest form) {
	least := int64(undated)
	for _, e := range result.get(":anomalies").entries() {
		for example := range e.value.elements() {
			time := latestOpTime(example, 0)
			if time < 0 {
				time = undated
			}
			if e.key.isKeyword() && example.isMap() && (earliest == nil || time < least) {
				name, earliest, least = e.key.name(), example, time
			}
		}
	}
	return name, earliest
}

// intervals is how the set checker prints numbers, as in "#{3..5 9}".
var intervals = regexp.MustCompile(`^"#\{(-?\d+)`)

func firstElement(listed form) edn.Value {
	if match := intervals.FindSubmatch(listed); match != nil {
		n, _ := strconv.ParseInt(string(match[1]), 10, 64)
		return edn.Int(n)
	}
	for first := range listed.items() {
		return first.value()
	}
	return edn.Value{}
}

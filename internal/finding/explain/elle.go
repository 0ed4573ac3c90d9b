package explain

import (
	"fmt"
	"strings"

	"qnemesis/edn"
)

// longestCycle is the most steps that are spelt out.
const longestCycle = 4

// cycle numbers the transactions in Elle's order, which ends with the first again.
func (c checked) cycle() (Account, bool) {
	txns, steps := c.opsIn(Get(c.Example, "cycle")), Get(c.Example, "steps").Items
	if len(steps) < 2 || len(txns) != len(steps)+1 {
		return Account{}, false
	}
	txns = txns[:len(steps)]
	last := latest(txns)
	lead := fmt.Sprintf("%d transactions fit no order (%s), of which the last ended on %s at %s", len(txns), c.Anomaly, last.node, Seconds(last.time))
	var reasons []string
	for i, step := range steps[:min(len(steps), longestCycle)] {
		reasons = append(reasons, dependency(step, fmt.Sprint("T", i+1), fmt.Sprint("T", (i+1)%len(txns)+1)))
	}
	if len(steps) > longestCycle {
		reasons = append(reasons, "and so on, back to T1")
	}
	account, _ := at(last, lead, ": "+strings.Join(reasons, "; "), txns...)
	for i := range account.Blamed {
		account.Blamed[i] = fmt.Sprintf("T%d, %s", i+1, account.Blamed[i])
	}
	return account, true
}

func dependency(step edn.Value, earlier, later string) string {
	key, value, next := short(Get(step, "key")), short(Get(step, "value")), short(Get(step, "value'"))
	// The adapter sends as a string a keyword that not every EDN reader takes.
	if asString := Get(step, ":value'"); !asString.IsZero() {
		next = short(asString)
	}
	switch Get(step, "type").Name() {
	case "ww":
		return fmt.Sprintf("%s's %s came before %s's %s in key %s", earlier, value, later, next, key)
	case "wr":
		return fmt.Sprintf("%s read %s's %s in key %s", later, earlier, value, key)
	case "rw":
		return fmt.Sprintf("%s read key %s without %s's %s", earlier, key, later, next)
	case "realtime":
		return fmt.Sprintf("%s ended before %s began", earlier, later)
	case "process":
		return fmt.Sprintf("one client ran %s and then %s", earlier, later)
	}
	return fmt.Sprintf("%s must precede %s", earlier, later)
}

// transaction is for Elle's anomalies that are not cycles.
func (c checked) transaction() (Account, bool) {
	if values := Get(c.Example, "values").Items; c.Anomaly == "incompatible-order" && len(values) == 2 {
		return c.incompatible(values[0].Items, values[1].Items)
	}
	ops := c.opsIn(c.Example)
	reader, isOp := c.opOf(Get(c.Example, "op"))
	key := Get(c.Example, "key")
	if step := Get(c.Example, "mop").Items; len(step) == 3 {
		key = step[1]
	}
	if c.Anomaly == "lost-update" && len(ops) > 1 {
		last := latest(ops)
		lead := fmt.Sprintf("%d transactions read the same value of key %s and then wrote it, the last on %s at %s", len(ops), short(key), last.node, Seconds(last.time))
		return at(last, lead, "", ops...)
	}
	saw, known := map[string]string{
		"G1a":                ", and saw a write of a transaction that had failed",
		"G1b":                ", and saw a write that its own transaction went on to replace",
		"internal":           ", and saw something other than its own earlier reads and writes left there",
		"future-read":        ", and saw a write that it made only afterwards",
		"duplicate-elements": ", and saw an element more than once",
	}[c.Anomaly]
	if !isOp || !known {
		return Account{}, false
	}
	return at(reader, fmt.Sprintf("A transaction on %s read key %s at %s", reader.node, short(key), Seconds(reader.time)), saw, ops...)
}

// incompatible has, in Ops, the first transaction to read each list.
func (c checked) incompatible(a, b []edn.Value) (Account, bool) {
	fork := 0
	for fork < min(len(a), len(b)) && a[fork].String() == b[fork].String() {
		fork++
	}
	if fork == min(len(a), len(b)) {
		return Account{}, false
	}
	lead := fmt.Sprintf("Two reads of key %s disagree on its element %d, which is %s in one and %s in the other", short(Get(c.Example, "key")), fork+1, short(a[fork]), short(b[fork]))
	if len(c.ops) == 0 {
		return Account{Lead: lead}, true
	}
	last := latest(c.ops)
	return at(last, fmt.Sprintf("%s; the later ended on %s at %s", lead, last.node, Seconds(last.time)), "", c.ops...)
}

package explain

import (
	"fmt"
	"slices"
	"strings"
)

// NotLinearizable is the anomaly of an op that Knossos, or Porcupine, can't place.
const NotLinearizable = "not-linearizable"

// register takes the op, and before it in Ops the last change that was acknowledged before it began.
func (c checked) register() (Account, bool) {
	culprit, isOp := c.opOf(c.Example)
	if c.Anomaly != NotLinearizable || !isOp {
		return Account{}, false
	}
	earlier := c.ops
	if n := len(earlier) - 1; n >= 0 && earlier[n].time == culprit.time {
		culprit, earlier = earlier[n], earlier[:n]
	}
	key, saw := "the register", culprit.value
	if !c.Key.IsZero() {
		key = "key " + short(c.Key)
	}
	var lead string
	switch {
	case culprit.f == "read":
		lead = fmt.Sprintf("%s read %s from %s", culprit.node, short(saw), key)
	case culprit.f == "cas" && len(saw.Items) == 2:
		lead, saw = fmt.Sprintf("%s changed %s from %s to %s", culprit.node, key, short(saw.Items[0]), short(saw.Items[1])), saw.Items[0]
	default:
		lead, earlier = strings.TrimSuffix(fmt.Sprintf("%s completed :%s %s", culprit.node, culprit.f, short(saw)), " nil"), nil
	}
	lead += " at " + Seconds(culprit.time)
	for _, change := range earlier {
		wrote := change.value
		if change.f == "cas" && len(wrote.Items) == 2 {
			wrote = wrote.Items[1]
		}
		if (change.f == "write" || change.f == "cas") && wrote.String() != saw.String() && change.time < culprit.invoked {
			return at(culprit, lead, fmt.Sprintf(", %s after %s was acknowledged", Seconds(culprit.invoked-change.time), short(wrote)), change, culprit)
		}
	}
	return at(culprit, lead, ", and no order of the ops allows that", culprit)
}

// counter takes [lower read upper]. The bounds only rise, so if any read of a value is too low the last one is, and if too high the first.
func (c checked) counter() (Account, bool) {
	var bounds []int64
	for _, item := range c.Example.Items {
		if n, isInteger := integer(item); isInteger {
			bounds = append(bounds, n)
		}
	}
	reads := slices.DeleteFunc(slices.Clone(c.ops), func(o op) bool { return o.f != "read" || o.kind != "ok" })
	if len(bounds) != 3 || len(reads) == 0 {
		return Account{}, false
	}
	read, rest := reads[0], fmt.Sprintf(", though at most %d had been added", bounds[2])
	if bounds[1] < bounds[0] {
		read, rest = slices.MaxFunc(reads, byInvocation), fmt.Sprintf(", though at least %d had been acknowledged", bounds[0])
	}
	return at(read, fmt.Sprintf("%s read %d from the counter at %s", read.node, bounds[1], Seconds(read.time)), rest, read)
}

func (c checked) bank() (Account, bool) {
	read, isOp := c.opOf(Get(c.Example, "op"))
	var saw, rest string
	switch Get(c.Example, "type").Name() {
	case "wrong-total":
		saw, rest = "balances that add up to "+short(Get(c.Example, "total")), ", and the accounts began with another total"
	case "negative-value":
		saw = "the negative balances " + short(Get(c.Example, "negative"))
	case "nil-balance":
		saw = "accounts with no balance, " + short(Get(c.Example, "nils")) + ","
	case "unexpected-key":
		saw = "accounts that were never opened, " + short(Get(c.Example, "unexpected")) + ","
	}
	if !isOp || saw == "" {
		return Account{}, false
	}
	return at(read, fmt.Sprintf("%s read %s at %s", read.node, saw, Seconds(read.time)), rest, read)
}

func (c checked) fork() (Account, bool) {
	reads := c.opsIn(c.Example)
	if c.Anomaly != "forks" || len(reads) != 2 {
		return Account{}, false
	}
	later := latest(reads)
	return at(later, fmt.Sprintf("Reads on %s and %s saw two writes in opposite orders, the later at %s", reads[0].node, reads[1].node, Seconds(later.time)), "", reads...)
}

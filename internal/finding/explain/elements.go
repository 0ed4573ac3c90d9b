package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
)

func byInvocation(a, b op) int { return cmp.Compare(a.invoked, b.invoked) }

// element is for sets, queues and ids, whose example is one element.
func (c checked) element() (Account, bool) {
	var own, reads []op
	for _, o := range c.ops {
		if Get(o.form, "size").IsZero() {
			own = append(own, o)
		} else {
			reads = append(reads, o)
		}
	}
	switch c.Anomaly {
	case "lost":
		return c.lost(own, reads)
	case "unexpected":
		return c.unexpected(own, reads)
	case "duplicated", "duplicates":
		return c.duplicated(own, reads)
	}
	return Account{}, false
}

func (o op) holds() int64 {
	n, _ := integer(Get(o.form, "holds"))
	return n
}

func (c checked) lost(own, reads []op) (Account, bool) {
	first := slices.IndexFunc(own, func(o op) bool { return o.kind == "ok" })
	if first < 0 {
		return Account{}, false
	}
	added := own[first]
	lead := fmt.Sprintf("%s was acknowledged at %s", short(c.Example), Seconds(added.time))
	if added.f == "enqueue" {
		return at(added, lead, ", and was never dequeued", added)
	}
	var lacking, having []string
	blamed := []op{added}
	for _, node := range c.test.Nodes {
		for _, read := range slices.Backward(reads) {
			if read.node != node || read.invoked <= added.time {
				continue
			}
			if blamed = append(blamed, read); read.holds() == 0 {
				lacking = append(lacking, node)
			} else {
				having = append(having, node)
			}
			break
		}
	}
	rest := ", and is missing at the end"
	if len(lacking) == 1 {
		rest = fmt.Sprintf(", and the last read, on %s, lacks it", lacking[0])
	}
	if len(lacking) > 1 || len(lacking) == 1 && len(having) > 0 {
		rest = fmt.Sprintf(", and is not in the last read on %s", english.WordSeries(lacking, "or"))
	}
	if len(lacking) > 0 && len(having) > 0 {
		rest += ", though it is in that on " + english.WordSeries(having, "and")
	}
	return at(added, lead, rest, blamed...)
}

func (c checked) unexpected(own, reads []op) (Account, bool) {
	sightings := slices.Concat(slices.DeleteFunc(own, func(o op) bool { return o.kind != "ok" }), slices.DeleteFunc(reads, func(o op) bool { return o.holds() == 0 }))
	if len(sightings) == 0 {
		return Account{}, false
	}
	seen := sightings[0]
	return at(seen, fmt.Sprintf("A :%s on %s returned %s at %s", seen.f, seen.node, short(c.Example), Seconds(seen.time)), ", though no client had tried to add it", seen)
}

func (c checked) duplicated(own, reads []op) (Account, bool) {
	own = slices.DeleteFunc(own, func(o op) bool { return o.kind != "ok" })
	for i, again := range own {
		if first := slices.IndexFunc(own[:i], func(o op) bool { return o.f == again.f }); first >= 0 {
			lead := fmt.Sprintf("A :%s on %s gave %s at %s", again.f, again.node, short(c.Example), Seconds(again.time))
			return at(again, lead, fmt.Sprintf(", as one on %s had at %s", own[first].node, Seconds(own[first].time)), own[first], again)
		}
	}
	for _, read := range reads {
		if read.holds() > 1 {
			return at(read, fmt.Sprintf("A :%s on %s had %s in it %d times at %s", read.f, read.node, short(c.Example), read.holds(), Seconds(read.time)), "", read)
		}
	}
	return Account{}, false
}

// stale takes one of set-full's worst.
func (c checked) stale() (Account, bool) {
	known, isKnown := c.opOf(Get(c.Example, "known"))
	absent, wasAbsent := c.opOf(Get(c.Example, "last-absent"))
	if !isKnown || !wasAbsent || absent.time <= known.time {
		return Account{}, false
	}
	how := "seen"
	if known.f != "read" {
		how = "acknowledged"
	}
	lead := fmt.Sprintf("%s was missing from a read that began on %s at %s", short(Get(c.Example, "element")), absent.node, Seconds(absent.time))
	return at(absent, lead, fmt.Sprintf(", %s after it was %s", Seconds(absent.time-known.time), how), known, absent)
}

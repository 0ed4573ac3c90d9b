package server

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// mostQuickEvents leaves it to the general path to judge a batch near the limit on forms.
const mostQuickEvents = 100_000

// decodeEvents is format.Unmarshal, made quick for the EDN that agents send.
// Anything unusual takes the general path, which also words the errors.
func decodeEvents(body []byte, format edn.Format, into *nemesis.Events) error {
	if format == edn.EDN {
		if plain, rest, ok := splitEvents(body); ok && rest == nil {
			*into = plain
			return nil
		} else if ok && format.Unmarshal(rest, into) == nil {
			into.Events = plain.Events
			return nil
		}
	}
	*into = nemesis.Events{}
	return format.Unmarshal(body, into)
}

// splitEvents reads a batch as far as it is plain. If there is more, rest is the batch with no events.
func splitEvents(body []byte) (batch nemesis.Events, rest []byte, ok bool) {
	r := plainReader{body}
	if !r.take("{") || !r.take(":node ") {
		return batch, nil, false
	}
	if batch.Node, ok = r.text(); !ok || !r.take(":through ") {
		return batch, nil, false
	}
	if batch.Through, ok = r.time(); !ok || !r.take(":events") || !r.take("[") {
		return batch, nil, false
	}
	head := body[:len(body)-len(r.left)]
	batch.Events = make([]nemesis.Event, 0, min(bytes.Count(r.left, []byte("{")), mostQuickEvents))
	for !r.take("]") {
		event, ok := r.event()
		if !ok || len(batch.Events) == mostQuickEvents {
			return batch, nil, false
		}
		batch.Events = append(batch.Events, event)
	}
	tail := r.left
	if r.take(":sender ") {
		batch.Sender, ok = r.text()
	}
	if ok && r.take(":health") {
		batch.Health, ok = r.health()
	}
	if ok && r.take("}") && len(r.left) == 0 {
		return batch, nil, true
	}
	return batch, slices.Concat(head, []byte("]"), tail), true
}

// plainReader reads EDN as our own printer writes it.
type plainReader struct{ left []byte }

func (r *plainReader) event() (event nemesis.Event, ok bool) {
	if !r.take("{") || !r.take(":time ") {
		return event, false
	}
	if event.Time, ok = r.time(); !ok || !r.take(":kind ") {
		return event, false
	}
	event.Kind, ok = r.text()
	if ok && r.take(":send ") {
		event.Send, ok = r.message()
	}
	if ok && r.take(":recv ") {
		event.Recv, ok = r.message()
	}
	return event, ok && r.take("}")
}

// health reads that of an agent with no problems.
func (r *plainReader) health() (*nemesis.Health, bool) {
	if !r.take("{") || !r.take(":dropped ") {
		return nil, false
	}
	dropped, err := strconv.ParseInt(string(r.digits()), 10, 64)
	health := &nemesis.Health{Dropped: dropped}
	if r.take(`:watching ["exits" "stops"]`) {
		health.Watching = []string{"exits", "stops"}
	}
	return health, err == nil && r.take("}")
}

func (r *plainReader) time() (time.Duration, bool) {
	nanoseconds, err := strconv.ParseInt(string(r.digits()), 10, 64)
	return time.Duration(nanoseconds), err == nil
}

func (r *plainReader) message() (nemesis.MessageID, bool) {
	if digits := r.digits(); digits != nil {
		return nemesis.NamedMessage(string(digits)), true
	}
	name, ok := r.text()
	return nemesis.NamedMessage(name), ok
}

func isSpace(c byte) bool { return c == ' ' || c == ',' || c == '\n' }

func (r *plainReader) take(token string) bool {
	for len(r.left) > 0 && isSpace(r.left[0]) {
		r.left = r.left[1:]
	}
	found := len(r.left) >= len(token) && string(r.left[:len(token)]) == token
	if found {
		r.left = r.left[len(token):]
	}
	return found
}

// digits returns nil unless a natural number comes next.
func (r *plainReader) digits() (digits []byte) {
	end := slices.IndexFunc(r.left, func(c byte) bool { return c < '0' || c > '9' })
	if end < 1 || end > 1 && r.left[0] == '0' || !isSpace(r.left[end]) && r.left[end] != '}' {
		return nil
	}
	digits, r.left = r.left[:end], r.left[end:]
	return digits
}

func (r *plainReader) text() (string, bool) {
	if len(r.left) == 0 || r.left[0] != '"' {
		return "", false
	}
	plain := true
	for end := 1; end < len(r.left); end++ {
		switch c := r.left[end]; {
		case c == '\\':
			plain, end = false, end+1
		case c < ' ' || c > '~':
			plain = false
		case c == '"':
			quoted := r.left[:end+1]
			if r.left = r.left[end+1:]; plain {
				return string(quoted[1:end]), true
			}
			form, err := edn.Parse(quoted)
			return form.Text, err == nil
		}
	}
	return "", false
}

package server

import (
	"strconv"
	"strings"
	"time"

	"qnemesis/edn"
	"qnemesis/nemesis"
)

// decodeEvents is format.Unmarshal, made quick for the EDN that agents send.
// Anything unusual takes the general path, which also words the errors.
func decodeEvents(body []byte, format edn.Format, into *nemesis.Events) error {
	if format == edn.EDN {
		if events, rest, ok := splitEvents(body); ok && format.Unmarshal(rest, into) == nil && into.Events == nil {
			into.Events = events
			return nil
		}
	}
	*into = nemesis.Events{}
	return format.Unmarshal(body, into)
}

// splitEvents returns a batch's events, and the batch without them.
func splitEvents(body []byte) (events []nemesis.Event, rest []byte, ok bool) {
	batch, err := edn.Parse(body)
	if err != nil || batch.Kind != edn.KindMap || repeatsKey(batch) {
		return nil, nil, false
	}
	for i := 0; i < len(batch.Items); i += 2 {
		list := batch.Items[i+1]
		if batch.Items[i].Text != "events" || batch.Items[i].Kind != edn.KindKeyword || list.Kind != edn.KindVector {
			continue
		}
		events = make([]nemesis.Event, len(list.Items))
		for j, item := range list.Items {
			if !readPlainEvent(item, &events[j]) {
				return nil, nil, false
			}
		}
		batch.Items = append(batch.Items[:i], batch.Items[i+2:]...)
		return events, []byte(batch.String()), true
	}
	return nil, nil, false
}

func readPlainEvent(form edn.Value, event *nemesis.Event) bool {
	if form.Kind != edn.KindMap || repeatsKey(form) {
		return false
	}
	for i := 0; i < len(form.Items); i += 2 {
		key, value := form.Items[i], form.Items[i+1]
		isID := value.Kind == edn.KindInt || value.Kind == edn.KindString || value.Kind == edn.KindOther
		switch {
		case key.Kind != edn.KindKeyword:
			return false
		case key.Text == "time" && value.Kind == edn.KindInt:
			// Every KindInt fits.
			nanoseconds, _ := strconv.ParseInt(value.Text, 10, 64)
			event.Time = time.Duration(nanoseconds)
		case key.Text == "kind" && value.Kind == edn.KindString:
			event.Kind = value.Text
		case key.Text == "send" && isID:
			event.Send = nemesis.NamedMessage(value.Text)
		case key.Text == "recv" && isID:
			event.Recv = nemesis.NamedMessage(value.Text)
		default:
			return false
		}
	}
	return true
}

// repeatsKey also holds for a map too big to search, since the general path judges both.
func repeatsKey(m edn.Value) bool {
	const mostItems = 32
	for i := 0; i < len(m.Items); i += 2 {
		for j := 0; j < i; j += 2 {
			if i > mostItems || strings.EqualFold(m.Items[j].Text, m.Items[i].Text) {
				return true
			}
		}
	}
	return false
}

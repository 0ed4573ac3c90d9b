package protocol

import (
	"errors"
	"hash/fnv"
	"strconv"

	"qnemesis/edn"
)

// MarshalEDN prints a keyword.
func (s Strategy) MarshalEDN() ([]byte, error) { return marshalKeyword(string(s)) }

// UnmarshalEDN reads a keyword or a string.
func (s *Strategy) UnmarshalEDN(text []byte) error { return unmarshalKeyword(text, (*string)(s)) }

// MarshalEDN prints a keyword.
func (e Effect) MarshalEDN() ([]byte, error) { return marshalKeyword(string(e)) }

// UnmarshalEDN reads a keyword or a string.
func (e *Effect) UnmarshalEDN(text []byte) error { return unmarshalKeyword(text, (*string)(e)) }

// MarshalEDN prints a keyword.
func (p Part) MarshalEDN() ([]byte, error) { return marshalKeyword(string(p)) }

// UnmarshalEDN reads a keyword or a string.
func (p *Part) UnmarshalEDN(text []byte) error { return unmarshalKeyword(text, (*string)(p)) }

func marshalKeyword(name string) ([]byte, error) {
	if name == "" {
		return edn.Value{}.MarshalEDN()
	}
	return edn.Keyword(name).MarshalEDN()
}

func unmarshalKeyword(text []byte, name *string) error {
	v, err := edn.Parse(text)
	if err != nil {
		return err
	}
	if v.Kind != edn.KindKeyword && v.Kind != edn.KindString && !v.IsZero() {
		return errors.New("expected a keyword")
	}
	*name = v.Text
	return nil
}

// NamedMessage returns the MessageID that a string or integer on the wire
// stands for. A positive integer stands for itself.
func NamedMessage(name string) MessageID {
	if n, err := strconv.ParseUint(name, 10, 64); err == nil && name[0] != '0' {
		return MessageID(n)
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return MessageID(max(hash.Sum64(), 1))
}

// UnmarshalEDN reads any string or integer.
func (m *MessageID) UnmarshalEDN(text []byte) error { return m.read(text, (*edn.Value).UnmarshalEDN) }

// UnmarshalJSON reads any string or integer.
func (m *MessageID) UnmarshalJSON(text []byte) error { return m.read(text, (*edn.Value).UnmarshalJSON) }

func (m *MessageID) read(text []byte, unmarshal func(*edn.Value, []byte) error) error {
	var v edn.Value
	if err := unmarshal(&v, text); err != nil {
		return err
	}
	switch v.Kind {
	case edn.KindNil:
		*m = 0
	case edn.KindString, edn.KindKeyword, edn.KindInt, edn.KindOther:
		*m = NamedMessage(v.Text)
	default:
		return errors.New("expected a string or an integer")
	}
	return nil
}

// UnmarshalEDN keeps :value nil apart from no :value.
func (o *Op) UnmarshalEDN(text []byte) error { return o.read(text, edn.EDN) }

// UnmarshalJSON keeps a null value apart from no value.
func (o *Op) UnmarshalJSON(text []byte) error { return o.read(text, edn.JSON) }

func (o *Op) read(text []byte, format edn.Format) error {
	type withoutMethods Op
	var whole edn.Value
	if err := errors.Join(format.Unmarshal(text, (*withoutMethods)(o)), format.Unmarshal(text, &whole)); err != nil {
		return err
	}
	if value, present := whole.Get("value"); present {
		o.Value = &value
	}
	return nil
}

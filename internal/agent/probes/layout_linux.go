package probes

import (
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// layout finds the fields of this kernel's structs, and keeps the first failure.
type layout struct {
	types *btf.Spec
	err   error
}

// of is the offset of a field, such as "file.f_path.dentry".
func (l *layout) of(field string) int32 {
	names := strings.Split(field, ".")
	var outer *btf.Struct
	if l.err != nil {
		return 0
	}
	if l.err = l.types.TypeByName(names[0], &outer); l.err != nil {
		return 0
	}
	found := btf.Member{Type: outer}
	for _, name := range names[1:] {
		var ok bool
		if found, ok = memberOf(found, name); !ok {
			l.err = fmt.Errorf("this kernel has no %s", field)
			return 0
		}
	}
	return int32(found.Offset.Bytes())
}

// memberOf looks inside anonymous structs and unions too, and adds up the offsets.
func memberOf(outer btf.Member, name string) (btf.Member, bool) {
	var members []btf.Member
	switch t := btf.UnderlyingType(outer.Type).(type) {
	case *btf.Struct:
		members = t.Members
	case *btf.Union:
		members = t.Members
	}
	for _, member := range members {
		if member.Offset += outer.Offset; member.Name == name {
			return member, true
		}
		if member.Name == "" {
			if inner, ok := memberOf(member, name); ok {
				return inner, true
			}
		}
	}
	return btf.Member{}, false
}

package firewall

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// elementsPerMessage keeps a list of elements within a netlink attribute's 64 KiB.
const elementsPerMessage = 1000

// Firewall is not safe for concurrent use.
type Firewall struct {
	conn   *nftables.Conn
	chain  *nftables.Chain
	v4, v6 *nftables.Set
}

// Open makes the table, with nothing cut, in the caller's network namespace.
func Open() (*Firewall, error) {
	conn, err := nftables.New(nftables.AsLasting(), nftables.WithSockOptions(makeOwnedTable))
	if err != nil {
		return nil, fmt.Errorf("making the nftables table %s, which needs CAP_NET_ADMIN, Linux 5.12 and no other table of that name: %w", Table, err)
	}
	f := &Firewall{conn: conn}
	if err := f.addRules(); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("filling the nftables table %s: %w", Table, err)
	}
	return f, nil
}

// makeOwnedTable speaks netlink itself, because the library can't set a table's flags.
func makeOwnedTable(socket *netlink.Conn) error {
	const ownerFlag = 2 // NFT_TABLE_F_OWNER
	attributes, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: unix.NFTA_TABLE_NAME, Data: []byte(Table + "\x00")},
		{Type: unix.NFTA_TABLE_FLAGS, Data: binary.BigEndian.AppendUint32(nil, ownerFlag)},
	})
	if err != nil {
		return err
	}
	batch := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	_, err = socket.SendMessages([]netlink.Message{
		{Header: netlink.Header{Type: unix.NFNL_MSG_BATCH_BEGIN, Flags: netlink.Request}, Data: batch},
		{
			Header: netlink.Header{
				Type:  unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_NEWTABLE,
				Flags: netlink.Request | netlink.Acknowledge | netlink.Create | netlink.Excl,
			},
			Data: append([]byte{unix.NFPROTO_INET, unix.NFNETLINK_V0, 0, 0}, attributes...),
		},
		{Header: netlink.Header{Type: unix.NFNL_MSG_BATCH_END, Flags: netlink.Request}, Data: batch},
	})
	if err == nil {
		_, err = socket.Receive()
	}
	if err != nil {
		_ = socket.Close()
	}
	return err
}

func (f *Firewall) addRules() (err error) {
	f.chain = f.conn.AddChain(&nftables.Chain{
		Name: "partitions", Table: &nftables.Table{Name: Table, Family: nftables.TableFamilyINet},
		Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookForward, Priority: nftables.ChainPriorityFilter,
	})
	const sourceOffset4, sourceOffset6 = 12, 8
	if f.v4, err = f.addRule("cut4", unix.NFPROTO_IPV4, nftables.TypeIPAddr, sourceOffset4); err != nil {
		return err
	}
	if f.v6, err = f.addRule("cut6", unix.NFPROTO_IPV6, nftables.TypeIP6Addr, sourceOffset6); err != nil {
		return err
	}
	return f.conn.Flush()
}

// addRule adds "saddr . daddr @name counter drop" for one version of IP, and returns the set.
func (f *Firewall) addRule(name string, protocol byte, address nftables.SetDatatype, sourceOffset uint32) (*nftables.Set, error) {
	set := &nftables.Set{Table: f.chain.Table, Name: name, KeyType: nftables.MustConcatSetType(address, address)}
	if err := f.conn.AddSet(set, nil); err != nil {
		return nil, err
	}
	const key, registerBytes = unix.NFT_REG32_00, 4
	f.conn.AddRule(&nftables.Rule{Table: f.chain.Table, Chain: f.chain, Exprs: []expr.Any{
		&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: key},
		&expr.Cmp{Op: expr.CmpOpEq, Register: key, Data: []byte{protocol}},
		&expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: sourceOffset, Len: address.Bytes, DestRegister: key},
		&expr.Payload{
			Base: expr.PayloadBaseNetworkHeader, Offset: sourceOffset + address.Bytes, Len: address.Bytes,
			DestRegister: key + address.Bytes/registerBytes,
		},
		&expr.Lookup{SourceRegister: key, SetName: set.Name, SetID: set.ID},
		&expr.Counter{},
		&expr.Verdict{Kind: expr.VerdictDrop},
	}})
	return set, nil
}

// Cut drops the packets on these links and on no others, in one atomic change.
func (f *Firewall) Cut(links []Link) error {
	elements := map[*nftables.Set][]nftables.SetElement{}
	for _, link := range links {
		set := f.v6
		if link.From.Is4() {
			set = f.v4
		}
		if !link.From.IsValid() || link.From.BitLen() != link.To.BitLen() {
			return fmt.Errorf("%v and %v are not addresses of one family", link.From, link.To)
		}
		elements[set] = append(elements[set], nftables.SetElement{Key: append(link.From.AsSlice(), link.To.AsSlice()...)})
	}
	for _, set := range []*nftables.Set{f.v4, f.v6} {
		f.conn.FlushSet(set)
		for chunk := range slices.Chunk(elements[set], elementsPerMessage) {
			if err := f.conn.SetAddElements(set, chunk); err != nil {
				return err
			}
		}
	}
	return f.conn.Flush()
}

// Dropped counts the packets dropped since Open.
func (f *Firewall) Dropped() (packets uint64, err error) {
	rules, err := f.conn.GetRules(f.chain.Table, f.chain)
	for _, rule := range rules {
		for _, part := range rule.Exprs {
			if counter, ok := part.(*expr.Counter); ok {
				packets += counter.Packets
			}
		}
	}
	return packets, err
}

// Close removes the table.
func (f *Firewall) Close() error { return f.conn.CloseLasting() }

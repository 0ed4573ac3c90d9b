// Package firewall drops packets that this machine forwards between pairs of hosts.
//
// Its rules are in one nftables table, which belongs to a socket of this
// process. So no other table is touched, no other program can change this one,
// and the kernel removes it when the process ends, even by SIGKILL. Packets to
// and from the machine itself are never dropped.
package firewall

import "net/netip"

// Table is the name of the table, in the inet family.
const Table = "qnemesis"

// Link is one direction between two addresses of the same family.
type Link struct{ From, To netip.Addr }

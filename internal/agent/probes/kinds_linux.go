package probes

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

const functionPrefix, filePrefix = "fn:", "file:"

// kindID is how the kernel knows a kind.
type kindID uint64

func idOf(kind string) kindID {
	if d, ok := parseDetail(kind); ok {
		return d.id()
	}
	return kindID(xxhash.Sum64String(kind))
}

// operation is what was done to a file.
type operation uint64

const (
	opCreate operation = iota
	opWrite
	opSync
	opRename
	opUnlink
	opTruncate
)

var operationNames = [...]string{"create", "write", "sync", "rename", "unlink", "truncate"}

// detail follows the hit of a file operation.
type detail struct {
	Operation operation
	Shape     [shapeBytes]byte
}

const detailOperation, detailShape, shapeBytes, detailBytes = 0, 8, 56, 64

// String is the kind, less its prefix.
func (d detail) String() string {
	return operationNames[d.Operation] + " " + unix.ByteSliceToString(d.Shape[:])
}

func parseDetail(kind string) (d detail, ok bool) {
	rest, isFile := strings.CutPrefix(kind, filePrefix)
	name, shape, _ := strings.Cut(rest, " ")
	index := slices.Index(operationNames[:], name)
	d.Operation = operation(index)
	return d, isFile && index >= 0 && copy(d.Shape[:], shape) < shapeBytes
}

const hashFactor = 0x2545f4914f6cdd1d

// id is the twin of hashDetail.
func (d detail) id() kindID {
	var hash uint64
	words, _ := binary.Append(nil, binary.NativeEndian, d) // it is of a fixed size
	for word := range slices.Chunk(words, 8) {
		hash = (hash ^ binary.NativeEndian.Uint64(word)) * hashFactor
		hash ^= hash >> 32
	}
	return kindID(hash)
}

// hashDetail sets stackKind from the detail at the start of the scratch space.
func hashDetail() code {
	block := code{asm.Mov.Imm(asm.R0, 0), asm.LoadImm(asm.R2, hashFactor, asm.DWord)}
	for offset := int16(0); offset < detailBytes; offset += 8 {
		block = append(block,
			asm.LoadMem(asm.R1, scratch, offset, asm.DWord), asm.Xor.Reg(asm.R0, asm.R1), asm.Mul.Reg(asm.R0, asm.R2),
			asm.Mov.Reg(asm.R1, asm.R0), asm.RSh.Imm(asm.R1, 32), asm.Xor.Reg(asm.R0, asm.R1))
	}
	return append(block, asm.StoreMem(asm.RFP, stackKind, asm.R0, asm.DWord))
}

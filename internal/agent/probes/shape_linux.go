package probes

import (
	"slices"

	"github.com/cilium/ebpf/asm"
)

// A file's name is reduced to its shape in the kernel, so that a kind can freeze the first time that
// it happens, and so that the name goes no further. The rules are shapeStep, which becomes a table.
// The loop that applies the table has no other branch than its end, which keeps the verifier quick.

// shapeState says what has been read since the last dot or slash.
type shapeState uint8

const (
	atStart shapeState = iota
	oneHexLetter
	twoHexLetters
	hexNumber
	inWord
	skipping
	shapeStates = 8 // a power of two
)

// A mark is a place in the shape so far.
const (
	markEnd = iota
	markPart
	markName
	markFolder
	marks
)

// step is what one byte of a path does.
type step struct {
	Text   [2]byte
	Length uint8
	Next   shapeState
	// Marks has, for markEnd, the mark at which Text goes. Each other mark then moves to the one that it names.
	Marks [marks]uint8
}

const stepText, stepLength, stepNext, stepMarks, stepShift = 0, 2, 3, 4, 3

// shapeStep keeps, of each part between dots, only a first word that is all letters, and no hexadecimal number.
func shapeStep(state shapeState, c byte) step {
	s := step{Marks: [marks]uint8{markEnd, markPart, markName, markFolder}}
	write := func(at uint8, next shapeState, text ...byte) step {
		s.Marks[markEnd], s.Next, s.Length = at, next, uint8(copy(s.Text[:], text))
		return s
	}
	lower := c | 0x20
	switch endsWord := c == '-' || c == '_'; {
	case c == '.' || c == '/' || c == 0:
		if s.Marks[markPart] = markEnd; c == '/' {
			s.Marks[markFolder], s.Marks[markName] = markName, markEnd
		}
		if state == hexNumber {
			return write(markPart, atStart, '*', c)
		}
		return write(markEnd, atStart, c)
	case state >= skipping:
		return write(markEnd, skipping)
	case lower >= 'a' && lower <= 'f' && state != inWord:
		return write(markEnd, min(state+1, hexNumber), c)
	case lower >= 'a' && lower <= 'z':
		return write(markEnd, inWord, c)
	case endsWord && state != hexNumber:
		return write(markEnd, skipping, c, '*')
	}
	return write(markPart, skipping, '*')
}

func shapeSteps() (steps [shapeStates][256]step) {
	for state := range steps {
		for c := range steps[state] {
			steps[state][c] = shapeStep(shapeState(state), byte(c))
		}
	}
	return steps
}

// shapedBytes is how much of a path's end is looked at. Its shape is at most half as long again, so a mark fits a byte.
const shapedBytes = 128

// shapePath takes the path in scratchPath, whose length with its NUL is in R8, and fills in detailShape.
func (f *files) shapePath() code {
	const path, index, steps, entry = asm.R7, asm.R8, asm.R9, asm.R3
	// named leaves in R4 the place of the mark that the step names for another.
	named := func(mark int16) code {
		return code{
			asm.LoadMem(asm.R4, entry, stepMarks+mark, asm.Byte), asm.And.Imm(asm.R4, marks-1),
			asm.Mov.Reg(asm.R2, scratch), asm.Add.Reg(asm.R2, asm.R4),
			asm.LoadMem(asm.R4, asm.R2, scratchMarks, asm.Byte),
		}
	}
	move := func(mark int16) code {
		return append(named(mark), asm.StoreMem(scratch, scratchMarks+mark, asm.R4, asm.Byte))
	}
	return slices.Concat(
		pointAt(path, scratch, scratchPath),
		code{
			asm.JLE.Imm(asm.R8, shapedBytes, "whole"),
			asm.Sub.Imm(asm.R8, shapedBytes), asm.Add.Reg(path, asm.R8),
			asm.StoreImm(path, 0, '0', asm.Byte), // a word that is cut counts as a number

			asm.Mov.Imm(index, 0).WithSymbol("whole"),
			asm.StoreMem(scratch, scratchMarks, index, asm.DWord), // and the state
			asm.LoadMapValue(steps, f.tables.FD(), tableSteps),

			asm.Mov.Reg(asm.R1, path).WithSymbol("byte"), asm.Add.Reg(asm.R1, index),
			asm.LoadMem(asm.R1, asm.R1, 0, asm.Byte),
			asm.LoadMem(asm.R2, scratch, scratchState, asm.Byte), asm.And.Imm(asm.R2, shapeStates-1),
			asm.LSh.Imm(asm.R2, 8), asm.Add.Reg(asm.R2, asm.R1), asm.LSh.Imm(asm.R2, stepShift),
			asm.Mov.Reg(entry, steps), asm.Add.Reg(entry, asm.R2),
			asm.LoadMem(asm.R2, entry, stepNext, asm.Byte), asm.StoreMem(scratch, scratchState, asm.R2, asm.Byte),
		},
		named(markEnd),
		code{
			asm.Mov.Reg(asm.R2, scratch), asm.Add.Reg(asm.R2, asm.R4),
			asm.LoadMem(asm.R5, entry, stepText, asm.Half), asm.StoreMem(asm.R2, scratchShape, asm.R5, asm.Half),
			asm.LoadMem(asm.R5, entry, stepLength, asm.Byte), asm.Add.Reg(asm.R4, asm.R5),
			asm.StoreMem(scratch, scratchMarks+markEnd, asm.R4, asm.Byte),
		},
		move(markPart), move(markFolder), move(markName),
		code{
			asm.JEq.Imm(asm.R1, 0, "shaped"),
			asm.Add.Imm(index, 1),
			asm.JLT.Imm(index, shapedBytes, "byte"),
		},
		keepShape(),
	)
}

// keepShape takes the name's shape, with its folder's if the name is nothing or a bare *.
func keepShape() code {
	return slices.Concat(
		code{
			asm.LoadMem(asm.R4, scratch, scratchMarks+markName, asm.Byte).WithSymbol("shaped"),
			asm.Mov.Reg(asm.R2, scratch), asm.Add.Reg(asm.R2, asm.R4),
			asm.LoadMem(asm.R2, asm.R2, scratchShape, asm.Half),
			asm.JEq.Imm(asm.R2, 0, "with folder"),
			asm.JNE.Imm(asm.R2, '*', "keep"),
			asm.LoadMem(asm.R4, scratch, scratchMarks+markFolder, asm.Byte).WithSymbol("with folder"),
		},
		labelled("keep", zero(scratch, detailShape, shapeBytes)),
		pointAt(asm.R3, scratch, scratchShape), pointAt(asm.R1, scratch, detailShape),
		code{asm.Add.Reg(asm.R3, asm.R4), asm.Mov.Imm(asm.R2, shapeBytes), asm.FnProbeReadKernelStr.Call()},
	)
}

func zero(base asm.Register, offset, bytes int16) code {
	block := code{asm.Mov.Imm(asm.R1, 0)}
	for at := int16(0); at < bytes; at += 8 {
		block = append(block, asm.StoreMem(base, offset+at, asm.R1, asm.DWord))
	}
	return block
}

package lanes

import (
	"unsafe"

	"github.com/tenon/tenon/sdk"
)

// A Stream is an address that moves as a program runs, or a number that does.
type Stream struct {
	// The stream starts at Offset from one of the bases that [Program.Run] takes.
	Base, Offset int
	// PerBlock and PerRow are added for each turn of the two loops.
	PerBlock, PerRow int
}

// A Program is compiled code. Goroutines may run it at once, each with its own workspace.
type Program struct {
	code []instruction
	// twins has an entry for each instruction that may run in Go.
	twins []twin
	enter func(*frame)

	streams          []Stream
	constants        []line
	workspace, width int
}

// An instruction is laid out for the assembly to read.
type instruction struct {
	handler uintptr
	a, b    operand
	imm     int
}

// An operand is at an offset from a cursor, which is an address that the workspace holds.
type operand struct {
	cursor int // in bytes from the workspace's start
	offset int
}

type (
	block [4 * MaxWidth]byte
	line  [lineBytes]byte
)

// A frame is the machine's state, at the start of a workspace.
// After it come the streams' cursors, their values at the row's start, and slots for blocks.
type frame struct {
	// x holds the accumulator while Go runs.
	x block
	// spare is for the use of any one instruction.
	spare [3]block
	// sink takes the stores that have nowhere to go.
	sink [Overread]byte

	// self and constants are the cursors that never move.
	self, constants sdk.Ptr
	// next is the address of the instruction to run, or 0 after a halt.
	next sdk.Ptr
	// remaining counts the elements from the current block to the row's end.
	remaining, columns, rows int
	// cursorBytes is the size of the cursors, which come four at a time.
	cursorBytes int
	width       int
}

const (
	frameBytes       = int(unsafe.Sizeof(frame{}))
	instructionBytes = int(unsafe.Sizeof(instruction{}))
	pointerBytes     = int(unsafe.Sizeof(sdk.Ptr(0)))
)

// cursorBytes returns the room for the cursors of some streams.
func cursorBytes(streams int) int { return max((streams+3)/4, 1) * 4 * pointerBytes }

// Workspace returns the bytes of memory that a run needs, which must start on a cache line.
func (p *Program) Workspace() int { return p.workspace }

// Run runs the program over rows of some columns, both at least 1.
func (p *Program) Run(workspace sdk.Ptr, bases []sdk.Ptr, rows, columns int) {
	f := (*frame)(workspace.Host())
	first := sdk.Ptr(unsafe.Pointer(&p.code[0]))
	f.self, f.constants, f.next = workspace, sdk.Ptr(unsafe.Pointer(&p.constants[0])), first
	f.remaining, f.columns, f.rows = columns, columns, rows
	f.cursorBytes, f.width = cursorBytes(len(p.streams)), p.width
	cursors, rowStarts := f.cursors()
	for i := range p.streams {
		start := bases[p.streams[i].Base].Add(p.streams[i].Offset)
		cursors[i], rowStarts[i] = start, start
	}
	for f.next != 0 {
		if p.enter != nil {
			if p.enter(f); f.next == 0 {
				return
			}
		}
		place := int(f.next-first) / instructionBytes
		in := &p.code[place]
		f.next = f.next.Add(instructionBytes)
		p.twins[place](f, f.address(in.a), f.address(in.b), in)
	}
}

func (f *frame) cursors() (current, rowStarts []sdk.Ptr) {
	n := f.cursorBytes / pointerBytes
	both := slice[sdk.Ptr](f.self.Add(frameBytes), 2*n)
	return both[:n], both[n:]
}

func (f *frame) address(o operand) sdk.Ptr { return at[sdk.Ptr](f.self.Add(o.cursor)).Add(o.offset) }

func at[T any](p sdk.Ptr) *T { return (*T)(p.Host()) }

func slice[T any](p sdk.Ptr, n int) []T { return unsafe.Slice(at[T](p), n) }

// lanesAt returns the block at p as lanes.
func lanesAt[T any](f *frame, p sdk.Ptr) []T {
	var lane T
	return slice[T](p, 4*f.width/int(unsafe.Sizeof(lane)))
}

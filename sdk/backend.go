// Package sdk is what a backend imports. A backend implements [Backend] and
// [Device], passes itself to [Serve] or [Register], and has every operator.
//
// The host checks all arguments and breaks each operator into five primitives.
// The SDK pools memory, orders work and carries failures to the tensors that
// depend on them. What remains for a backend is memory and the primitives.
// Anything faster is optional, and found by type assertion: see [Specializer],
// [Recorder], [Pinner] and [Timer].
//
// A backend on a CUDA-like device gets its primitives from package gpu.
package sdk

import (
	"time"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A Backend is a family of devices.
type Backend interface {
	// Name is what programs pass to [core.Open], such as "nvidia".
	Name() string
	// Devices lists the devices present. If there is none, the error says what is missing.
	Devices() ([]core.DeviceInfo, error)
	// Open readies one of them. A process opens at most one.
	Open(index int, log hclog.Logger) (Device, error)
}

// A Device runs work in the order in which it is given. It may return before the work is done.
//
// One goroutine, locked to its thread, opens a device and makes every call to it
// and its kernels. Only the BlockPolicy is used from others.
//
// An error of kind [core.ErrOutOfMemory] or [core.ErrUnsupported] fails the
// tensors that needed the call. Any other ends the backend.
type Device interface {
	TypeMap() core.TypeMap
	Caster() core.Caster
	BlockPolicy() core.BlockPolicy
	Memory
	Primitives
	// Sync waits for all work.
	Sync() error
	Close() error
}

// A Ptr is an address in a device's memory.
type Ptr uintptr

// Add returns the address that lies some bytes after p.
func (p Ptr) Add(bytes int) Ptr { return p + Ptr(bytes) }

// Host returns p as a pointer, for a device whose memory is the process's own.
// The race detector must not check it: p may be a table on Go's heap, which its kernel keeps alive.
//
//go:nocheckptr
func (p Ptr) Host() unsafe.Pointer { return unsafe.Add(nil, p) }

// Alignment is the least alignment of an allocation, in bytes.
const Alignment = 256

// Memory is a device's memory. The SDK keeps freed blocks for reuse, so Alloc and Free may be slow.
type Memory interface {
	// Alloc returns a block at a multiple of [Alignment], or [core.ErrOutOfMemory].
	Alloc(bytes int) (Ptr, error)
	// Free releases a block that no queued work uses.
	Free(block Ptr, bytes int) error
	// Write copies to the device after earlier work. It is done with src when it returns.
	Write(dst Ptr, src []byte) error
	// Read copies from the device after earlier work, and waits.
	Read(dst []byte, src Ptr) error
}

// Primitives prepares the steps that all operators are made of.
//
// A step has fixed shapes and strides and runs many times, so this is the place
// to choose an algorithm, compile, and pack arguments. A kernel may keep the step
// but not change it. Its views' Buffer and Offset are of no use here.
type Primitives interface {
	Map(*op.Map) (Kernel, error)
	Scan(*op.Scan) (Kernel, error)
	MatMul(*op.MatMul) (Kernel, error)
	Sort(*op.Sort) (Kernel, error)
	ScatterAdd(*op.ScatterAdd) (Kernel, error)
}

// A Kernel is a prepared step.
type Kernel struct {
	// Name and Launch say in traces what was chosen.
	Name   string
	Launch core.Launch
	// Scratch is the bytes of working memory that Run needs.
	Scratch int
	// Run queues the step. It gets the address of each operand's element at index
	// zero, in the order of [op.Views] and with 0 for an absent one, and scratch
	// that is aligned as an allocation and holds anything.
	Run func(operands []Ptr, scratch Ptr) error
	// Release, if set, is called when Run will not be called again.
	Release func()
}

// A Specializer is a [Device] that has its own kernels for whole operators.
type Specializer interface {
	Specializations() []Specialization
}

// A Specialization takes over an operator for some dtypes of its first input.
type Specialization struct {
	Operator string
	DTypes   dtype.Set
	// Prepare may decline a call with [core.ErrUnsupported], and the operator's composition runs instead.
	Prepare func(*op.Call) (Kernel, error)
}

// A Recorder is a [Device] that can replay a run of kernels for less than their launches cost.
type Recorder interface {
	// Record captures the kernels that queue runs, without running them.
	Record(queue func() error) (Recording, error)
}

// A Recording is a captured run of kernels, with the addresses that they had.
type Recording interface {
	Replay() error
	Release()
}

// A Pinner is a [Device] that copies faster to and from memory that it has been told of.
type Pinner interface {
	// Pin registers memory that stays mapped until the device is closed.
	Pin(memory []byte) error
}

// A Timer is a [Device] that has a clock of its own, for traces. Without one, a trace waits for each kernel.
type Timer interface {
	// Mark queues a reading of the clock.
	Mark() error
	// Marks waits for all work, and returns the readings since it last did, each counted from the first of them.
	Marks() ([]time.Duration, error)
}

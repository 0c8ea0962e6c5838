// Package gpu holds one set of kernels for every CUDA-like device.
//
// A vendor supplies a [Runtime], which moves memory and launches code, and a
// [Target]: a compiler with the types, casts and block policy of the chip.
// [New] turns them into an [sdk.Device] that has every operator. To replace a
// primitive with a library's, or to add one of package sdk's optional
// interfaces, embed the [Device] and write the method.
//
// Kernels are CUDA C++17 without headers. Each is compiled on first use behind
// the prelude in kernels/prelude, and kept on disk.
package gpu

import (
	"errors"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu/internal/cache"
)

// A Runtime is an open device of a vendor's driver. It runs work in order, under the rules of [sdk.Device].
type Runtime interface {
	sdk.Memory
	// Load readies the kernel of the given name in what a [Compiler] made.
	Load(binary []byte, name string) (Function, error)
	Sync() error
	Close() error
}

// A Function is a loaded kernel.
type Function interface {
	// Launch queues the kernel with its one argument, a struct. It is done with the bytes when it returns.
	Launch(grid Grid, argument []byte) error
}

// A Grid is the shape of a launch. Blocks have one dimension.
type Grid struct {
	// Blocks, BlocksY and BlocksZ are the lengths of the grid. The last two are at most 65535, and 0 means 1.
	Blocks, BlocksY, BlocksZ int
	Threads                  int
	// SharedBytes is the size of the block's dynamic_shared memory.
	SharedBytes int
}

// A Compiler turns CUDA C++ into machine code for one chip.
type Compiler interface {
	// ID names the compiler, its version, its options and the chip. Cached code is reused only under the same ID.
	ID() string
	// Compile builds source, which includes no file and defines one kernel of the given name.
	Compile(source, name string) (binary []byte, err error)
}

// A Target is what decides the code and the launches for a chip.
type Target struct {
	Compiler Compiler
	// Types and Casts may start from [StandardTypes] and [StandardCasts], and Policy from [NewPolicy].
	Types  core.TypeMap
	Casts  core.Caster
	Policy core.BlockPolicy
	// Dialect is source that defines what kernels/prelude/base.cuh asks of a
	// vendor, and any type or function that Types and Casts name.
	Dialect string
}

// A Device runs the shared kernels. It implements [sdk.Device].
type Device struct {
	Runtime

	target    Target
	log       hclog.Logger
	prelude   string
	disk      *cache.Cache
	functions map[Program]Function
	arrivals  sdk.Ptr // see arrivalCounters
}

var _ sdk.Device = (*Device)(nil)

// New returns a device that owns the runtime.
func New(runtime Runtime, target Target, log hclog.Logger) *Device {
	return &Device{
		Runtime:   runtime,
		target:    target,
		log:       log,
		prelude:   prelude(target),
		disk:      cache.Open(log),
		functions: map[Program]Function{},
	}
}

// TypeMap implements [sdk.Device].
func (d *Device) TypeMap() core.TypeMap { return d.target.Types }

// Caster implements [sdk.Device].
func (d *Device) Caster() core.Caster { return d.target.Casts }

// BlockPolicy implements [sdk.Device].
func (d *Device) BlockPolicy() core.BlockPolicy { return d.target.Policy }

// Close implements [sdk.Device].
func (d *Device) Close() error { return errors.Join(d.Runtime.Close(), d.disk.Close()) }

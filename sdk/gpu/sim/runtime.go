package sim

import (
	"errors"
	"fmt"
	"os"
	"structs"
	"sync"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
	"github.com/tenon/tenon/sdk/gpu/dl"
	"github.com/tenon/tenon/sdk/gpu/internal/cache"
)

// MemoryBytes is the memory of a simulated device.
const MemoryBytes = 4 << 30

// machine is machine/machine.cc. Its state is global, so a process has one, and launches take turns.
type machine struct {
	launching sync.Mutex

	Alloc  func(bytes, alignment int) sdk.Ptr                                     `c:"sim_alloc"`
	Free   func(block sdk.Ptr, bytes int)                                         `c:"sim_free"`
	Launch func(module dl.Proc, argument []byte, size int, launch *launch) string `c:"sim_launch"`
}

// launch is machine.cc's Launch.
type launch struct {
	_                                           structs.HostLayout
	grid                                        [3]uint32
	threads, sharedBytes, warpWidth, processors int
}

var loadMachine = sync.OnceValues(func() (*machine, error) {
	compiler, err := findCompiler()
	if err != nil {
		return nil, err
	}
	disk := cache.Open(hclog.NewNullLogger())
	defer disk.Close()
	object, err := disk.Get(cache.NewKey(compiler.id, machineSource), func() ([]byte, error) {
		return compiler.sharedObject(machineHeader+machineSource, machineFlags...)
	})
	if err != nil {
		return nil, err
	}
	m := new(machine)
	return m, bindObject(object, m)
})

func bindObject(object []byte, api any) error {
	file, err := os.CreateTemp("", "tenon-sim*.so")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(object)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	library, err := dl.Open(file.Name())
	if err != nil {
		return err
	}
	return library.Bind(api, "c")
}

// chip is one simulated device. Its work is done when a call returns.
type chip struct {
	machine *machine
	limits  core.BlockLimits
	blocks  map[sdk.Ptr]int
	used    int
}

// NewRuntime returns a simulated device, which refuses a launch beyond the limits.
func NewRuntime(limits core.BlockLimits) (gpu.Runtime, error) {
	m, err := loadMachine()
	if err != nil {
		return nil, err
	}
	return &chip{machine: m, limits: limits, blocks: map[sdk.Ptr]int{}}, nil
}

func (c *chip) Alloc(bytes int) (sdk.Ptr, error) {
	var block sdk.Ptr
	if bytes <= MemoryBytes-c.used {
		block = c.machine.Alloc(bytes, sdk.Alignment)
	}
	if block == 0 {
		return 0, op.Errorf(op.ErrOutOfMemory, "no room for %d bytes beside the %d in use", bytes, c.used)
	}
	c.blocks[block] = bytes
	c.used += bytes
	return block, nil
}

func (c *chip) Free(block sdk.Ptr, bytes int) error {
	if size, ok := c.blocks[block]; !ok || size != bytes {
		return fmt.Errorf("no block of %d bytes starts at %#x", bytes, block)
	}
	c.machine.Free(block, bytes)
	delete(c.blocks, block)
	c.used -= bytes
	return nil
}

func (c *chip) Write(dst sdk.Ptr, src []byte) error {
	copy(unsafe.Slice((*byte)(dst.Host()), len(src)), src)
	return nil
}

func (c *chip) Read(dst []byte, src sdk.Ptr) error {
	copy(dst, unsafe.Slice((*byte)(src.Host()), len(dst)))
	return nil
}

func (c *chip) Sync() error { return nil }

func (c *chip) Close() error {
	for block, bytes := range c.blocks {
		c.machine.Free(block, bytes)
	}
	clear(c.blocks)
	return nil
}

func (c *chip) Load(binary []byte, name string) (gpu.Function, error) {
	f := &function{chip: c, name: name}
	return f, bindObject(binary, f)
}

type function struct {
	Module dl.Proc `c:"sim_module"`
	chip   *chip
	name   string
}

func (f *function) Launch(grid gpu.Grid, argument []byte) error {
	const maxBlocksYZ = 65535
	limits, m := f.chip.limits, f.chip.machine
	if grid.Blocks < 1 || grid.Blocks > limits.MaxBlocks || max(grid.BlocksY, grid.BlocksZ) > maxBlocksYZ ||
		grid.Threads < 1 || grid.Threads > limits.MaxThreads || grid.SharedBytes > limits.SharedBytes {
		return fmt.Errorf("%s: the launch %+v is outside the limits %+v", f.name, grid, limits)
	}
	m.launching.Lock()
	defer m.launching.Unlock()
	failure := m.Launch(f.Module, argument, len(argument), &launch{
		grid:    [3]uint32{uint32(grid.Blocks), uint32(max(grid.BlocksY, 1)), uint32(max(grid.BlocksZ, 1))},
		threads: grid.Threads, sharedBytes: grid.SharedBytes, warpWidth: limits.WarpWidth, processors: limits.Processors,
	})
	if failure != "" {
		return fmt.Errorf("%s: %s", f.name, failure)
	}
	return nil
}

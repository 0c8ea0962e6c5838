package nvidia

import (
	"errors"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/sdk/gpu"
)

// context is a device's primary context, current on the thread that opened it. It implements [gpu.Runtime].
type context struct {
	*driver.Stream
	cuda   *cuda
	device int32
	// overlap lets each kernel start before the last has ended. It waits in await_inputs.
	overlap bool
}

func (c *cuda) open(chip driver.Device, overlap bool) (*context, error) {
	var primary driver.Handle
	if err := c.Check("creating a context", c.RetainContext(&primary, chip.ID)); err != nil {
		return nil, err
	}
	var stream *driver.Stream
	err := c.Check("entering the context", c.SetContext(primary))
	if err == nil {
		stream, err = c.NewStream()
	}
	if err != nil {
		c.ReleaseContext(chip.ID)
		return nil, err
	}
	return &context{Stream: stream, cuda: c, device: chip.ID, overlap: overlap}, nil
}

func (c *context) Close() error {
	return errors.Join(c.Stream.Close(), c.cuda.Check("releasing the context", c.cuda.ReleaseContext(c.device)))
}

func (c *context) Load(binary []byte, name string) (gpu.Function, error) {
	handle, err := c.LoadFunction(binary, name)
	if err != nil {
		return nil, err
	}
	f := &function{cuda: c.cuda, handle: handle, doing: "launching " + name, config: launchConfig{stream: c.Handle}}
	if c.overlap {
		f.config.attributes, f.config.attributeCount = &launchAttribute{id: launchOverlapsPrevious, value: [8]uint64{1}}, 1
	}
	f.call = [...]uintptr{uintptr(unsafe.Pointer(&f.config)), uintptr(handle), uintptr(unsafe.Pointer(&f.argument)), 0}
	return f, nil
}

// A function holds all that a launch passes to the driver, so that a launch allocates nothing.
type function struct {
	cuda   *cuda
	handle driver.Handle
	doing  string
	// sharedLimit is the dynamic shared memory that the driver has been told to allow.
	sharedLimit int

	config   launchConfig
	argument *byte
	// call is cuLaunchKernelEx's arguments. They point into this struct, which is on the heap and does not move.
	call [4]uintptr
}

func (f *function) Launch(grid gpu.Grid, argument []byte) error {
	if grid.SharedBytes > f.sharedLimit {
		if err := f.cuda.Check(f.doing, f.cuda.SetFunctionAttribute(f.handle, functionMaxDynamicShared, int32(grid.SharedBytes))); err != nil {
			return err
		}
		f.sharedLimit = grid.SharedBytes
	}
	f.config.grid = [3]uint32{uint32(grid.Blocks), uint32(max(grid.BlocksY, 1)), uint32(max(grid.BlocksZ, 1))}
	f.config.block = [3]uint32{uint32(grid.Threads), 1, 1}
	f.config.sharedBytes = uint32(grid.SharedBytes)
	f.argument = unsafe.SliceData(argument)
	status, _, _ := purego.SyscallN(uintptr(f.cuda.LaunchKernel), f.call[:]...)
	return f.cuda.Check(f.doing, driver.Status(status))
}

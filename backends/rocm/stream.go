package rocm

import (
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/sdk/gpu"
)

// stream is on the device that is current on the thread that opened it. It implements [gpu.Runtime].
type stream struct {
	*driver.Stream
	hip *hip
}

func (h *hip) open(chip driver.Device) (*stream, error) {
	if err := h.Check("choosing the device", h.SetDevice(chip.ID)); err != nil {
		return nil, err
	}
	shared, err := h.NewStream()
	return &stream{Stream: shared, hip: h}, err
}

func (s *stream) Load(binary []byte, name string) (gpu.Function, error) {
	handle, err := s.LoadFunction(binary, name)
	if err != nil {
		return nil, err
	}
	return &function{stream: s, handle: handle, image: binary, doing: "launching " + name}, nil
}

// A function holds all that a launch passes to the runtime, so that a launch allocates nothing.
type function struct {
	stream *stream
	handle driver.Handle
	// image is kept, since the runtime may read a module's code for as long as it is loaded.
	image []byte
	doing string

	argument *byte
	// call is hipModuleLaunchKernel's arguments. They point into this struct, which is on the heap and does not move.
	call [11]uintptr
}

func (f *function) Launch(grid gpu.Grid, argument []byte) error {
	f.argument = unsafe.SliceData(argument)
	f.call = [...]uintptr{
		uintptr(f.handle),
		uintptr(grid.Blocks), uintptr(max(grid.BlocksY, 1)), uintptr(max(grid.BlocksZ, 1)),
		uintptr(grid.Threads), 1, 1,
		uintptr(grid.SharedBytes), uintptr(f.stream.Handle), uintptr(unsafe.Pointer(&f.argument)), 0,
	}
	status, _, _ := purego.SyscallN(uintptr(f.stream.hip.LaunchKernel), f.call[:]...)
	return f.stream.hip.Check(f.doing, driver.Status(status))
}

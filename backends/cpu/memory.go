package cpu

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
)

// overread is the readable memory that follows every block, so that a kernel
// may load whole vectors at the end of a tensor.
const overread = 4096

const hugePage = 2 << 20

// Alloc refuses to pass the memory limit, where the system would kill the process instead.
func (d *device) Alloc(bytes int) (sdk.Ptr, error) {
	if bytes > d.room {
		return 0, fmt.Errorf("%w: %d bytes wanted, and %d left", core.ErrOutOfMemory, bytes, d.room)
	}
	block, err := d.Device.Alloc(mapped(bytes))
	if err != nil {
		return 0, err
	}
	d.room -= bytes
	if bytes >= hugePage {
		preferHugePages(unsafe.Slice((*byte)(block.Host()), bytes))
	}
	return block, nil
}

func (d *device) Free(block sdk.Ptr, bytes int) error {
	d.room += bytes
	return d.Device.Free(block, mapped(bytes))
}

// mapped returns the size of a block's mapping. Linux aligns one that is a multiple of a huge page.
func mapped(bytes int) int {
	if bytes < hugePage {
		return bytes + overread
	}
	return (bytes + overread + hugePage - 1) &^ (hugePage - 1)
}

// memoryLimit returns the machine's memory, or its container's if that is less.
func memoryLimit() int {
	limit := uint64(math.MaxInt >> 1)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := source(); err == nil {
			limit = min(limit, bytes)
		}
	}
	return int(limit)
}

package gpu

import (
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/sdk"
)

// arrivalCounters bounds the groups of rows that are split over blocks in one launch.
const arrivalCounters = 1 << 14

// The words of Arguments in place.cuh that change from launch to launch.
const (
	firstBlockWord = iota
	arrivalsWord
	partialsWord
)

// A mapLaunch is a tiling with its arguments packed. It compiles when it first runs.
type mapLaunch struct {
	device   *Device
	program  func() Program
	function Function

	words []uint64
	// origins[i] is the word for the address of operand i, which must have the bits of masks[i] clear.
	origins []int
	masks   []sdk.Ptr

	threads, sharedBytes  int
	blocks, blocksAtATime int
	scratch               int
}

func (d *Device) newMapLaunch(t tiling, params []uint64, source func(*tiling) string) (*mapLaunch, error) {
	l := &mapLaunch{device: d, threads: t.launch.Threads, blocksAtATime: t.limits.MaxBlocks}
	l.program = func() Program {
		return Program{
			Name: t.kernel, Entry: t.kernel, MaxThreads: t.threadBound(), MinBlocks: t.leastBlocks(), AwaitsInputs: true,
			Source: t.constants(len(params)) + source(&t) + `#include "` + t.kernel + `.cu"`,
		}
	}
	steps := t.steps()
	places := 1
	for _, n := range steps {
		places *= n
	}
	teams, splits := t.launch.Threads/t.launch.RowThreads, 1
	switch {
	case t.stateBytes > 0:
		splits, l.sharedBytes = t.launch.Splits, t.cacheBytes()
		l.blocks = ceilDiv(places, teams) * splits
	case t.edge > 0:
		l.blocks = places
	default:
		l.blocks = ceilDiv(places, t.launch.Threads*t.chunks)
	}
	blockWidth := t.launch.RowThreads
	if t.interleaved {
		blockWidth = teams
	}
	l.words = []uint64{partialsWord: 0, uint64(places), uint64(min(t.launch.Wave/t.height, places)), uint64(l.sharedBytes)}
	l.words = appendDivisor(appendDivisor(l.words, blockWidth), splits)
	l.packFrame(&t, steps)
	l.words = append(append(l.words, params...), 0)

	if splits > 1 {
		l.blocksAtATime = min(l.blocksAtATime/splits, arrivalCounters) * splits
		l.scratch = min(l.blocks, l.blocksAtATime) * 2 * teams * t.height * t.stateBytes
		arrivals, err := d.arrivalCounters()
		l.words[arrivalsWord] = uint64(arrivals)
		return l, err
	}
	return l, nil
}

// steps returns how many places the kernel counts on each axis.
func (t *tiling) steps() []int {
	steps := make([]int, t.axes)
	for axis := range steps {
		steps[axis] = 1
	}
	copy(steps, t.lengths)
	switch {
	case t.stateBytes > 0:
		steps[along], steps[across] = 1, steps[across]/t.height
	case t.edge > 0:
		steps[along], steps[across] = ceilDiv(steps[along], t.edge), ceilDiv(steps[across], t.edge)
	default:
		steps[along] /= t.width
	}
	return steps
}

func (l *mapLaunch) packFrame(t *tiling, steps []int) {
	padded := func(values []int, axis, otherwise int) uint64 {
		if axis < len(values) {
			return uint64(values[axis])
		}
		return uint64(otherwise)
	}
	for axis, n := range steps {
		l.words = appendDivisor(append(l.words, padded(t.lengths, axis, 1)), n)
	}
	for i, o := range t.operands {
		if o.dtype != 0 {
			l.origins, l.masks = append(l.origins, len(l.words)), append(l.masks, sdk.Ptr(max(t.access[i].alignment, 1)-1))
		}
		l.words = append(l.words, uint64(o.start), uint64(o.extent), uint64(o.stride*o.unit()), uint64(t.prefetchedBytes(o)))
		for axis := range steps {
			l.words = append(l.words, padded(o.strides, axis, 0)*uint64(o.unit()))
		}
	}
}

// appendDivisor packs a Divisor, by Granlund and Montgomery's method.
func appendDivisor(words []uint64, d int) []uint64 {
	shift := uint64(bits.Len(uint(d - 1)))
	multiplier := (1<<shift-uint64(d))<<32/uint64(d) + 1
	return append(words, uint64(d), shift<<32|uint64(uint32(multiplier)))
}

// accepts reports whether the operands are as aligned as the kernel assumes.
func (l *mapLaunch) accepts(operands []sdk.Ptr) bool {
	var misaligned sdk.Ptr
	for i, mask := range l.masks {
		misaligned |= operands[i] & mask
	}
	return misaligned == 0
}

func (l *mapLaunch) run(operands []sdk.Ptr, scratch sdk.Ptr) (err error) {
	if l.function == nil {
		if l.function, err = l.device.Compile(l.program()); err != nil {
			return err
		}
	}
	for i, word := range l.origins {
		l.words[word] = uint64(operands[i])
	}
	l.words[partialsWord] = uint64(scratch)
	argument := unsafe.Slice((*byte)(unsafe.Pointer(&l.words[0])), 8*len(l.words))
	for first := 0; first < l.blocks && err == nil; first += l.blocksAtATime {
		l.words[firstBlockWord] = uint64(first)
		grid := Grid{Blocks: min(l.blocks-first, l.blocksAtATime), Threads: l.threads, SharedBytes: l.sharedBytes}
		err = l.function.Launch(grid, argument)
	}
	return err
}

// tiledKernel prepares a frame's tilings for aligned operands and for others. Each run picks one.
func (d *Device) tiledKernel(tile func(aligned bool) tiling, params []uint64, source func(*tiling) string) (sdk.Kernel, error) {
	best := tile(true)
	fast, err := d.newMapLaunch(best, params, source)
	if err != nil {
		return sdk.Kernel{}, err
	}
	kernel := sdk.Kernel{Name: best.kernel, Launch: best.launch, Scratch: fast.scratch, Run: fast.run}
	if best.vector == 1 {
		return kernel, nil
	}
	scalar, err := d.newMapLaunch(tile(false), params, source)
	if err != nil {
		return sdk.Kernel{}, err
	}
	kernel.Scratch = max(fast.scratch, scalar.scratch)
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		if fast.accepts(operands) {
			return fast.run(operands, scratch)
		}
		return scalar.run(operands, scratch)
	}
	return kernel, nil
}

// arrivalCounters returns the counters by which the blocks of a team find each
// other. Kernels run in order and leave them ready for reuse, so all share one set.
func (d *Device) arrivalCounters() (sdk.Ptr, error) {
	if d.arrivals == 0 {
		zeros := make([]byte, 4*arrivalCounters)
		block, err := d.Alloc(len(zeros))
		if err != nil {
			return 0, err
		}
		if err := d.Write(block, zeros); err != nil {
			return 0, err
		}
		d.arrivals = block
	}
	return d.arrivals, nil
}

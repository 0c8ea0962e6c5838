package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
)

// tileTeams plans a frame whose rows are shared by teams of threads, for the kind and passes that the problem gives.
func (d *Device) tileTeams(f frame, problem core.Problem, stateBytes int, aligned bool) tiling {
	main, axis := f.main(), along
	problem.DType, problem.Rows, problem.Length = main.dtype, f.rows(), f.lengths[along]
	problem.Vector, problem.Streams = 1, f.streams()
	limits := d.target.Policy.Limits()
	if f.closest(main) == across && main.strides[along] != 0 && problem.Passes*stateBytes*columnThreads <= staticRoom(limits)/2 {
		axis, problem.Interleaved = across, f.lengths[across]
		if problem.Kind != core.KernelScan {
			problem.Kind = core.KernelColumns
		}
	}
	if aligned {
		// A scan reads past a row's end to that of the aligned vector.
		tails := problem.Kind == core.KernelScan && axis == along && f.hasVectors(f.operands[0], along, vectorBytes) && f.operands[0].dtype == main.dtype
		problem.Vector = d.vectorWidth(f, axis, tails)
	}
	t := d.newTiling(f, problem, usualAxes)
	t.stateBytes, t.matrixVector = stateBytes, problem.Kind == core.KernelMatVec && !t.general()
	t.interleaved = axis == across && !t.general()
	// A patch has whole rows.
	t.height = min(max(t.launch.RowTile, 1), f.lengths[across]&-f.lengths[across])
	if t.interleaved {
		t.setWidth(1)
		if t.height <= problem.Vector {
			t.vector = t.height
		}
	} else {
		axis = along
	}
	t.classify(axis, true, !t.general())
	return t
}

// sharesOperand reports whether neighbouring rows read the same elements of some input, as a matrix's rows read a vector.
func (f frame) sharesOperand() bool {
	return f.lengths[across] > 1 && slices.ContainsFunc(f.operands, func(o operand) bool {
		return o.dtype != 0 && o.strides[along] != 0 && o.strides[across] == 0
	})
}

// covered reports whether one batch of each thread covers a row.
func (t *tiling) covered() bool {
	return t.launch.Splits*t.launch.RowThreads*t.launch.Tile >= t.lengths[along]
}

// held reports whether the kernel assumes so, which is worth a kernel of its own unless rows are long and read once.
func (t *tiling) held() bool {
	return t.covered() && (t.general() || t.passes > 1 || t.matrixVector || t.launch.RowThreads < t.limits.WarpWidth && !t.interleaved)
}

// lanes returns how many of a team's threads share a warp, where that is worth compiling in, and otherwise zero.
// It makes constants of the steps between a thread's elements, which counts where those come one at a time.
func (t *tiling) lanes() int {
	switch {
	case t.interleaved:
		return max(t.limits.WarpWidth*t.launch.RowThreads/t.launch.Threads, 1)
	case t.general() || t.vector > 1 && !t.matrixVector && t.launch.RowThreads < t.limits.WarpWidth:
		return 0
	default:
		return min(t.launch.RowThreads, t.limits.WarpWidth)
	}
}

// poolOutputs has the dense outputs of single elements pass through shared memory. The caller
// has seen to it that a block takes its rows whole in one batch, or has only one.
func (t *tiling) poolOutputs() {
	room := staticRoom(t.limits) * 3 / 4
	for i, o := range t.operands {
		bytes := t.threadBound() * t.chunks * o.dtype.Size()
		if o.written && t.dense(o) && t.access[i].along == unitStride && t.width*t.height == 1 && bytes >= vectorBytes && bytes <= room {
			t.access[i].staged, room = true, room-bytes
		}
	}
}

// together returns how many of a thread's states interleaved teams combine at a time, in a little shared memory.
func (t *tiling) together() int {
	const bytes = 4 << 10
	return min(max(bytes*t.lanes()/t.threadBound()/ceilPow2(t.stateBytes), 1), t.height)
}

// cacheBytes returns the shared memory in which a block keeps its rows between passes.
func (t *tiling) cacheBytes() int {
	if t.launch.Cached == 0 || t.held() || t.matrixVector {
		return 0
	}
	elementBytes := 0
	for i, o := range t.operands {
		if a := t.access[i]; !o.written && a.along != zeroStride && a.across != zeroStride {
			elementBytes += o.dtype.Size()
		}
	}
	cells := t.height * t.threadBound() / t.limits.WarpWidth
	if t.interleaved {
		cells = t.together() * t.threadBound() / t.lanes()
	}
	declared := t.passes * (cells*t.stateBytes + vectorBytes)
	rows := t.launch.Threads / t.launch.RowThreads * t.height
	return max(min(t.launch.Cached*rows*elementBytes, t.limits.SharedBytes-declared), 0)
}

// leastBlocks returns how many blocks must fit on a processor, where a few large ones take turns at memory.
func (t *tiling) leastBlocks() int {
	if t.cacheBytes() == 0 && (!t.interleaved || t.kernel != "scan") {
		return 0
	}
	return max(residentThreads/t.threadBound(), 1)
}

// prefetched returns a bit for each input whose rows are ranges of memory, if the kernel asks for those ahead of its loads.
func (t *tiling) prefetched() (mask uint) {
	for i, o := range t.operands {
		if t.launch.Prefetched > 0 && o.dtype != 0 && !o.written && (o.packed || o.strides[along] == 1 && o.extent == 0) {
			mask |= 1 << i
		}
	}
	return mask
}

// readOnce returns a bit for each matrix of a product. A model's weights then pass through the cache and leave its state there.
func (t *tiling) readOnce() (mask uint) {
	for i, o := range t.operands {
		if t.matrixVector && t.access[i].along == unitStride && t.bytes(o) == op.Elements(t.lengths)*o.dtype.Size() {
			mask |= 1 << i
		}
	}
	return mask
}

// prefetchedBytes returns how much of each row of an operand that is.
func (t *tiling) prefetchedBytes(o operand) int {
	elements := min(t.launch.Prefetched, t.lengths[along])
	if o.packed {
		return int(float64(o.extent) * float64(elements) / float64(t.lengths[along]))
	}
	return elements * o.dtype.Size()
}

// sharedAhead returns for how many chunks at a time a thread asks for the inputs that rows share, or zero for with the others.
func (t *tiling) sharedAhead() int {
	const vectors, scalars = 2, 8
	switch {
	case t.matrixVector:
		return 0
	case t.vector > 1:
		return min(t.chunks, vectors)
	default:
		return min(t.chunks, scalars)
	}
}

func (t *tiling) printTeamConstants(text *strings.Builder) {
	var pools []string
	for i, o := range t.operands {
		if t.access[i].staged {
			pools = append(pools, t.output(i, "1", o.dtype))
		}
	}
	fmt.Fprintf(text, "constexpr int LANES = %d, AHEAD = %d, PREFETCHED = %#x;\n", t.lanes(), t.sharedAhead(), t.prefetched())
	fmt.Fprintf(text, "constexpr int STATE_BYTES = %d, TOGETHER = %d, ARRIVAL_COUNTERS = %d;\n", t.stateBytes, t.together(), arrivalCounters)
	fmt.Fprintf(text, "constexpr bool INTERLEAVED = %t, SPLIT = %t, PRODUCT = %t;\n", t.interleaved, t.launch.Splits > 1, t.matrixVector)
	fmt.Fprintf(text, "constexpr bool HELD = %t, CACHED = %t;\n", t.held(), t.cacheBytes() > 0)
	fmt.Fprintf(text, "using Pools = List<%s>;\n#include \"reducers.cuh\"\n", strings.Join(pools, ", "))
}

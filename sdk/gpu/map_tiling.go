package gpu

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/core"
)

// A stride is what a kernel knows of one when it is compiled. Its values are those of Stride in patch.cuh.
type stride string

const (
	anyStride  stride = "Any"
	zeroStride stride = "Zero"
	unitStride stride = "Unit"
)

// An access is how a kernel reaches an operand.
type access struct {
	along, across stride
	staged        bool // through shared memory
}

// A tiling is one way to run a frame: a kernel, what is compiled into it, and its launch.
type tiling struct {
	frame
	kernel string // the name of a file in kernels, and of its entry
	launch core.Launch
	access []access // for each operand

	axes int
	// A thread's batch is chunks patches, of height rows by width elements.
	width, height, chunks     int
	vector                    int // the elements in an access with a unit stride
	edge                      int // of the square that a block transposes
	interleaved, matrixVector bool
	passes                    int
	stateBytes                int // bounds what a team combines for a row
}

const (
	// usualAxes is the rank up to which kernels that seldom work out a place are the same kernel.
	usualAxes = 4
	// leastTransposedLength keeps out tiles that would be mostly empty.
	leastTransposedLength = 16
)

// vectorWidth returns the elements to take in one access on an axis.
func (d *Device) vectorWidth(f frame, axis int) int {
	main := f.main()
	info, _ := d.target.Types.Lookup(main.dtype)
	n := max(info.VectorWidth, 1)
	if !f.hasVectors(main, axis, n) || f.lengths[axis]%n != 0 && len(f.lengths) > 1 || f.lengths[axis] < n {
		return 1
	}
	return n
}

// tileElementwise plans a frame that has no reduction. With aligned it may assume that origins are.
func (d *Device) tileElementwise(f frame, aligned bool) tiling {
	problem := core.Problem{Kind: core.KernelElementwise, DType: f.main().dtype, Rows: f.rows(), Length: f.lengths[along], Vector: 1}
	if aligned {
		problem.Vector = d.vectorWidth(f, along)
	}
	t := tiling{frame: f, kernel: "map_elementwise", launch: d.target.Policy.Launch(problem), axes: len(f.lengths), height: 1, passes: 1}
	t.width = min(problem.Vector, t.launch.Tile)
	t.vector, t.chunks = t.width, t.launch.Tile/t.width
	if t.launch.Tile == 1 {
		t.axes = max(t.axes, usualAxes)
	} else if transposed, ok := d.tileTransposed(f, problem); ok {
		return transposed
	}
	t.classify(along, t.width > 1, false)
	return t
}

// tileTransposed plans a frame in which a large input runs across the output's rows, if it is one.
func (d *Device) tileTransposed(f frame, problem core.Problem) (_ tiling, ok bool) {
	runsAcross := func(o operand) bool {
		axis := f.closest(o)
		return axis != along && o.dtype != 0 && !o.written && o.extent == 0 && o.strides[along] != 0 &&
			min(f.lengths[along], f.lengths[axis]) >= leastTransposedLength
	}
	first := slices.IndexFunc(f.operands, runsAcross)
	if first < 0 {
		return tiling{}, false
	}
	f = f.swapped(across, f.closest(f.operands[first]))
	staged := func(o operand) bool { return runsAcross(o) && f.closest(o) == across }
	for _, o := range f.operands {
		if staged(o) && (!f.hasVectors(o, across, problem.Vector) || f.lengths[across]%problem.Vector != 0) {
			problem.Vector = 1
		}
	}
	problem.Kind = core.KernelTranspose
	t := tiling{frame: f, kernel: "map_transpose", launch: d.target.Policy.Launch(problem), axes: max(len(f.lengths), usualAxes), height: 1, passes: 1}
	t.edge = int(math.Sqrt(float64(t.launch.Threads * t.launch.Tile)))
	t.width = min(problem.Vector, t.launch.Tile, t.edge)
	t.vector, t.chunks = t.width, t.launch.Tile/t.width
	t.classify(along, t.width > 1, false)
	room := min(d.target.Policy.Limits().SharedBytes, staticSharedBytes)
	for i, o := range f.operands {
		if staged(o) {
			t.access[i] = access{along: anyStride, across: t.unitIfVectors(o, across), staged: true}
			room -= t.edge * (t.edge*o.dtype.Size() + max(o.dtype.Size(), 4))
		}
	}
	return t, room >= 0 && t.edge*t.edge == t.launch.Threads*t.launch.Tile
}

// staticSharedBytes is the most shared memory that CUDA lets a kernel declare.
const staticSharedBytes = 48 << 10

// tileTeams plans a frame whose rows are shared by teams of threads, for the kind and passes that the problem gives.
func (d *Device) tileTeams(f frame, problem core.Problem, stateBytes int, aligned bool) tiling {
	main, axis := f.main(), along
	limits := d.target.Policy.Limits()
	if f.closest(main) == across && main.strides[along] != 0 && stateBytes*usualThreads <= min(limits.SharedBytes, staticSharedBytes)/2 {
		axis, problem.Interleaved = across, f.lengths[across]
		if problem.Kind != core.KernelScan {
			problem.Kind = core.KernelColumns
		}
	}
	problem.DType, problem.Rows, problem.Length, problem.Vector = main.dtype, f.rows(), f.lengths[along], 1
	if aligned {
		problem.Vector = d.vectorWidth(f, axis)
	}
	t := tiling{frame: f, launch: d.target.Policy.Launch(problem), axes: max(len(f.lengths), usualAxes), passes: problem.Passes, stateBytes: stateBytes}
	general := t.launch.Tile == 1
	t.matrixVector = problem.Kind == core.KernelMatVec
	t.interleaved = axis == across && !general
	// A patch has whole rows.
	t.height = min(max(t.launch.RowTile, 1), f.lengths[across]&-f.lengths[across])
	if t.interleaved {
		t.width, t.vector = 1, 1
		if t.height <= problem.Vector {
			t.vector = t.height
		}
	} else {
		t.width = min(problem.Vector, t.launch.Tile)
		t.vector, axis = t.width, along
	}
	t.chunks = t.launch.Tile / t.width
	t.classify(axis, true, !general)
	return t
}

// classify decides each operand's access, given the axis of the vectors and
// where zero strides are worth a kernel of their own.
func (t *tiling) classify(vectorAxis int, zeroAlong, zeroAcross bool) {
	t.access = make([]access, len(t.operands))
	for i, o := range t.operands {
		a := access{along: anyStride, across: anyStride}
		if vectorAxis == along {
			a.along = t.unitIfVectors(o, along)
		} else {
			a.across = t.unitIfVectors(o, across)
		}
		if zeroAlong && o.strides[along] == 0 {
			a.along = zeroStride
		}
		if zeroAcross && o.strides[across] == 0 && t.lengths[across] > 1 && !o.written {
			a.across = zeroStride
		}
		t.access[i] = a
	}
}

func (t *tiling) unitIfVectors(o operand, axis int) stride {
	// Picks that differ from row to row leave no vectors across rows.
	if t.hasVectors(o, axis, t.vector) && (axis == along || o.extent == 0) {
		return unitStride
	}
	return anyStride
}

// held reports whether one batch covers a row that is gone over more than once.
func (t *tiling) held() bool {
	return t.passes > 1 && t.launch.Tile > 1 && t.launch.Splits*t.launch.RowThreads*t.launch.Tile >= t.lengths[along]
}

// threadBound is compiled in. It is coarse, so that launches of many sizes share a kernel.
func (t *tiling) threadBound() int { return max(ceilPow2(t.launch.Threads), usualThreads) }

// constants returns the definitions that the kernels expect of the host.
func (t *tiling) constants(params int) string {
	index := "i32"
	if t.needsWideIndices() {
		index = "i64"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "using index_t = %s;\n", index)
	fmt.Fprintf(&text, "constexpr int AXES = %d, OPERANDS = %d, PARAMS = %d;\n", t.axes, len(t.operands), params)
	fmt.Fprintf(&text, "constexpr int ROWS = %d, WIDTH = %d, CHUNKS = %d, EDGE = %d;\n", t.height, t.width, t.chunks, t.edge)
	fmt.Fprintf(&text, "constexpr int THREADS = %d, STATE_BYTES = %d;\n", t.threadBound(), t.stateBytes)
	fmt.Fprintf(&text, "constexpr bool INTERLEAVED = %t, HELD = %t;\n", t.interleaved, t.held())
	text.WriteString("#include \"patch.cuh\"\n#include \"reducers.cuh\"\n")
	return text.String()
}

// patchArguments spells an operand's part of the template arguments of Input and Output.
func (t *tiling) patchArguments(operand int) string {
	a := t.access[operand]
	return fmt.Sprintf("%d, %s, %s, %s", operand, TypeName(t.operands[operand].dtype), a.along, a.across)
}

// sharesOperand reports whether neighbouring rows read the same elements of some input, as a matrix's rows read a vector.
func (f frame) sharesOperand() bool {
	return f.lengths[across] > 1 && slices.ContainsFunc(f.operands, func(o operand) bool {
		return o.dtype != 0 && o.strides[along] != 0 && o.strides[across] == 0
	})
}

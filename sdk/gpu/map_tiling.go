package gpu

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

// A stride is what a kernel knows of one when it is compiled. Its values are those of Stride in place.cuh.
type stride string

const (
	anyStride   stride = "Any"
	zeroStride  stride = "Zero"
	unitStride  stride = "Unit"
	denseStride stride = "Dense"
)

// An access is how a kernel reaches an operand.
type access struct {
	along, across stride
	// alignment is what the kernel assumes of the operand's origin, in bytes. Zero is nothing.
	alignment int
	// staged says that it passes through shared memory, as a Transposed input or a Pooled output.
	staged bool
}

// A tiling is one way to run a frame: a kernel, what is compiled into it, and its launch.
type tiling struct {
	frame
	kernel  string // the name of a file in kernels, and of its entry
	limits  core.BlockLimits
	launch  core.Launch
	access  []access // for each operand
	windows windows

	axes int
	// A thread's batch is chunks patches, of height rows by width elements.
	width, height, chunks int
	vector                int // the elements in an access with a unit stride
	edge                  int // of the square that a block transposes

	// The rest is for teams.
	interleaved, matrixVector bool
	passes                    int
	stateBytes                int // bounds what a team combines for a row
}

const (
	// generalAxes is the rank up to which small problems share one kernel, and usualAxes that for tiles and teams.
	generalAxes, usualAxes = 4, 3
	// leastTransposedLength keeps out tiles that would be mostly empty.
	leastTransposedLength = 8
	// staticSharedBytes is the most shared memory that CUDA lets a kernel declare.
	staticSharedBytes = 48 << 10
)

// newTiling asks the policy for a launch.
func (d *Device) newTiling(f frame, problem core.Problem, leastAxes int) tiling {
	t := tiling{frame: f, limits: d.target.Policy.Limits(), launch: d.target.Policy.Launch(problem), height: 1, passes: max(problem.Passes, 1)}
	if t.general() {
		leastAxes = generalAxes
	}
	t.axes = max(len(f.lengths), leastAxes)
	t.setWidth(problem.Vector)
	return t
}

func (t *tiling) setWidth(most int) {
	t.width = min(most, t.launch.Tile)
	t.vector, t.chunks = t.width, t.launch.Tile/t.width
}

// general reports whether the kernel is the one that assumes nothing of a layout.
func (t *tiling) general() bool { return t.launch.Tile == 1 }

// staticRoom returns the shared memory that a kernel may declare.
func staticRoom(limits core.BlockLimits) int { return min(limits.SharedBytes, staticSharedBytes) }

// vectorWidth returns the elements to take in one access on an axis. With tails, the kernel can end a row in part of one.
func (d *Device) vectorWidth(f frame, axis int, tails bool) int {
	main := f.main()
	if main.packed && axis == along {
		return packedWidth
	}
	info, _ := d.target.Types.Lookup(main.dtype)
	n := max(info.VectorWidth, 1)
	if !f.hasVectors(main, axis, n) || f.lengths[axis]%n != 0 && !tails || f.lengths[axis] < n {
		return 1
	}
	return n
}

// tileElementwise plans a frame that has no reduction. With aligned it may assume that origins are.
func (d *Device) tileElementwise(f frame, aligned bool) tiling {
	problem := core.Problem{Kind: core.KernelElementwise, DType: f.main().dtype, Rows: f.rows(), Length: f.lengths[along], Vector: 1}
	if aligned {
		problem.Vector = d.vectorWidth(f, along, len(f.lengths) == 1)
	}
	t := d.newTiling(f, problem, 1)
	if !t.general() {
		if transposed, ok := d.tileTransposed(f, problem); ok {
			return transposed
		}
	}
	t.kernel = "map_elementwise"
	t.classify(along, t.width > 1, false)
	for i, o := range f.operands {
		// Single elements leave little time to work out their addresses.
		if t.width == 1 && t.access[i].along == unitStride && f.dense(o) {
			t.access[i].along = denseStride
		}
	}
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
		if !staged(o) {
			continue
		}
		problem.Streams += ceilDiv(o.dtype.Size(), problem.DType.Size())
		if !f.hasVectors(o, across, problem.Vector) || f.lengths[across]%problem.Vector != 0 {
			problem.Vector = 1
		}
	}
	problem.Kind, problem.Interleaved = core.KernelTranspose, f.lengths[across]
	t := d.newTiling(f, problem, usualAxes)
	t.kernel, t.edge = "map_transpose", int(math.Sqrt(float64(t.launch.Threads*t.launch.Tile)))
	t.setWidth(min(problem.Vector, t.edge))
	t.classify(along, t.width > 1, false)
	room := staticRoom(t.limits)
	for i, o := range f.operands {
		if staged(o) {
			t.access[i] = access{along: anyStride, across: anyStride, alignment: o.alignment(t.vector), staged: true}
			room -= t.edge * (t.edge*o.dtype.Size() + max(o.dtype.Size(), 4))
		}
	}
	return t, room >= 0 && t.edge*t.edge == t.launch.Threads*t.launch.Tile && t.chunks <= t.edge
}

// classify decides each operand's access, given the axis of the vectors and
// where zero strides are worth a kernel of their own.
func (t *tiling) classify(vectorAxis int, zeroAlong, zeroAcross bool) {
	t.access = make([]access, len(t.operands))
	for i, o := range t.operands {
		a := access{along: anyStride, across: anyStride}
		// Picks that differ from row to row leave no vectors across rows.
		switch vectors := !t.general() && t.hasVectors(o, vectorAxis, t.vector); {
		case vectors && vectorAxis == along:
			a.along, a.alignment = unitStride, o.alignment(t.vector)
		case vectors && o.extent == 0:
			a.across, a.alignment = unitStride, o.alignment(t.vector)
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
	fmt.Fprintf(&text, "constexpr int THREADS = %d, READ_ONCE = %#x;\n", t.threadBound(), t.readOnce())
	text.WriteString("#include \"patch.cuh\"\n")
	if t.stateBytes > 0 {
		t.printTeamConstants(&text)
	}
	return text.String()
}

// patchArguments spells an operand's part of the template arguments of Input and Output.
func (t *tiling) patchArguments(operand int) string {
	a := t.access[operand]
	return fmt.Sprintf("%d, %s, %s, %s", operand, TypeName(t.operands[operand].dtype), a.along, a.across)
}

// output spells the type that stores values of a dtype to an operand.
func (t *tiling) output(operand int, width string, from dtype.DType) string {
	if t.access[operand].staged {
		return fmt.Sprintf("Pooled<%d, %s>", operand, TypeName(t.operands[operand].dtype))
	}
	return fmt.Sprintf("Output<%s, %s, %s>", t.patchArguments(operand), width, TypeName(from))
}

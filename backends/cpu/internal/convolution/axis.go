package convolution

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
)

// An axis is how a kernel slides down or across, one position at a time.
//
// A plain convolution takes inStride inputs a position, and a transposed one makes outStride outputs.
// Either is then several with a stride of 1: between the inputs of one residue, and the outputs of one phase.
type axis struct {
	inputs, outputs     int
	inStride, outStride int
	taps                []tap
	// residues has those that some tap reads.
	residues []int
	// At position p, the taps read from step p+first of their residues, up to halo further.
	first, halo int
	// most is the positions of a task.
	most int
}

// A tap adds to one phase. It reads the residue at some place in the axis's list, some steps after the first.
type tap struct{ phase, place, step int }

type geometry struct{ taps, stride, padding, dilation int }

func newAxis(inputs, outputs int, g geometry, transposed bool) axis {
	a := axis{inputs: inputs, outputs: outputs, inStride: g.stride, outStride: 1}
	if transposed {
		a.inStride, a.outStride = 1, g.stride
	}
	for k := range g.taps {
		step, residue := floorDivide(k*g.dilation-g.padding, g.stride)
		phase := 0
		if transposed {
			phase, residue, step = residue, 0, -step
		}
		if !slices.Contains(a.residues, residue) {
			a.residues = append(a.residues, residue)
		}
		a.taps = append(a.taps, tap{phase, slices.Index(a.residues, residue), step})
	}
	front, back := a.taps[0].step, a.taps[g.taps-1].step
	a.first, a.halo = min(front, back), max(front-back, back-front)
	for k := range a.taps {
		a.taps[k].step -= a.first
	}
	return a
}

func floorDivide(n, d int) (quotient, rest int) {
	rest = (n%d + d) % d
	return (n - rest) / d, rest
}

func (a *axis) positions() int { return micro.Count(a.outputs, a.outStride) }

func (a *axis) tasks() int { return micro.Count(a.positions(), a.most) }

// cut makes tasks of equal length. That is at most the given one, unless they would then load more halo than anything else.
func (a *axis) cut(most int) {
	a.most = micro.Count(a.positions(), micro.Count(a.positions(), max(most, 2*a.halo, 1)))
}

// reach returns the inputs and padding that lie under a task.
func (a *axis) reach() int { return (a.most + a.halo) * a.inStride }

// A span is count elements of a series, from start.
type span struct{ start, count int }

func (a *axis) task(n int) span { return span{n * a.most, min(a.most, a.positions()-n*a.most)} }

// reads returns the inputs that lie under a task's steps.
func (a *axis) reads(positions span) span {
	start := max((positions.start+a.first)*a.inStride, 0)
	return span{start, min((positions.start+a.first+positions.count+a.halo)*a.inStride, a.inputs) - start}
}

// A run is the steps of one residue that are on inputs rather than padding, and the first one's place among those that a task reads.
type run struct {
	span
	source int
}

func (a *axis) run(positions span, residue int) run {
	origin, reads := positions.start+a.first, a.reads(positions)
	skipped := max(-origin, 0)
	source := (origin+skipped)*a.inStride + residue - reads.start
	return run{span{skipped, micro.Count(max(reads.count-source, 0), a.inStride)}, source}
}

// writes returns a task's outputs of one phase, which are outStride apart.
func (a *axis) writes(positions span, phase int) span {
	start := positions.start*a.outStride + phase
	return span{start, min(positions.count, micro.Count(max(a.outputs-start, 0), a.outStride))}
}

package planner

import (
	"slices"

	"github.com/tenon/tenon/core/op"
)

// A graph is a plan's steps, with an index of the buffers that they use.
type graph struct {
	plan    *op.Plan
	options Options
	steps   []step
	// usedBy lists, in order, the steps that use each buffer.
	usedBy map[op.BufferID][]int
}

// A step has no Step once it is removed.
type step struct {
	op.Step
	reads, writes []op.View
}

func newGraph(plan *op.Plan, options Options) *graph {
	g := &graph{plan: plan, options: options, steps: make([]step, len(plan.Steps)), usedBy: map[op.BufferID][]int{}}
	for i, s := range plan.Steps {
		g.set(i, s)
	}
	return g
}

// set replaces step i, or removes it.
func (g *graph) set(i int, s op.Step) {
	for _, v := range slices.Concat(g.steps[i].reads, g.steps[i].writes) {
		if n, found := slices.BinarySearch(g.usedBy[v.Buffer], i); found {
			g.usedBy[v.Buffer] = slices.Delete(g.usedBy[v.Buffer], n, n+1)
		}
	}
	g.steps[i] = step{Step: s}
	if s == nil {
		return
	}
	reads, writes := s.Operands()
	g.steps[i].reads, g.steps[i].writes = g.index(reads, i), g.index(writes, i)
}

// index notes that step i uses those of the views that are present, and returns them.
func (g *graph) index(views []*op.View, i int) (present []op.View) {
	for _, v := range views {
		if !v.Present() {
			continue
		}
		present = append(present, *v)
		if n, found := slices.BinarySearch(g.usedBy[v.Buffer], i); !found {
			g.usedBy[v.Buffer] = slices.Insert(g.usedBy[v.Buffer], n, i)
		}
	}
	return present
}

func (g *graph) remaining() (steps []op.Step) {
	for _, s := range g.steps {
		if s.Step != nil {
			steps = append(steps, s.Step)
		}
	}
	return steps
}

func (g *graph) mapAt(i int) (*op.Map, bool) {
	if i < 0 {
		return nil, false
	}
	m, ok := g.steps[i].Step.(*op.Map)
	return m, ok
}

func (g *graph) temporary(v op.View) bool { return g.plan.Buffers[v.Buffer].Role == op.Temporary }

func (g *graph) users(buffer op.BufferID) []int { return slices.Clone(g.usedBy[buffer]) }

// between returns the steps that use v's buffer, after one step and before another.
// The order of stores to the fault word does not matter, so nothing is between them.
func (g *graph) between(v op.View, after, before int) []int {
	if g.plan.Buffers[v.Buffer].Role == op.Fault {
		return nil
	}
	users := g.usedBy[v.Buffer]
	from, _ := slices.BinarySearch(users, after+1)
	to, _ := slices.BinarySearch(users, before)
	return users[from:max(from, to)]
}

// lastWriter returns the last step before the given one that may write to v, or -1.
func (g *graph) lastWriter(v op.View, before int) int {
	for _, i := range slices.Backward(g.between(v, -1, before)) {
		if overlapsAny(v, g.steps[i].writes) {
			return i
		}
	}
	return -1
}

// readers returns the steps after the given one that may read any of the views.
func (g *graph) readers(views []op.View, after int) (steps []int) {
	for _, v := range views {
		for _, i := range g.between(v, after, len(g.steps)) {
			// A step that adds to a buffer, or writes only some of it, reads it in effect.
			if overlapsAny(v, g.steps[i].reads) || overlapsAny(v, g.steps[i].writes) {
				steps = append(steps, i)
			}
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}

// needed reports whether v outlives the plan, or a step after the given one, other than except, may use it.
func (g *graph) needed(v op.View, after, except int) bool {
	return !g.temporary(v) || slices.ContainsFunc(g.between(v, after, len(g.steps)), func(i int) bool {
		return i != except && overlapsAny(v, g.steps[i].reads)
	})
}

func (g *graph) writtenBetween(views []op.View, after, before int) bool {
	return slices.ContainsFunc(views, func(v op.View) bool {
		return slices.ContainsFunc(g.between(v, after, before), func(i int) bool { return overlapsAny(v, g.steps[i].writes) })
	})
}

func (g *graph) touchedBetween(views []op.View, after, before int) bool {
	return g.writtenBetween(views, after, before) || slices.ContainsFunc(views, func(v op.View) bool {
		return slices.ContainsFunc(g.between(v, after, before), func(i int) bool { return overlapsAny(v, g.steps[i].reads) })
	})
}

// canMove reports whether step i can pass the steps between it and another place.
func (g *graph) canMove(i, place int) bool {
	after, before := min(i, place), max(i, place)
	return !g.writtenBetween(g.steps[i].reads, after, before) && !g.touchedBetween(g.steps[i].writes, after, before)
}

func overlapsAny(v op.View, views []op.View) bool { return slices.ContainsFunc(views, v.MayOverlap) }

func one(v op.View) []op.View { return []op.View{v} }

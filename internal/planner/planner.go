// Package planner rewrites a plan to do the same work in fewer steps.
//
// It keeps every conversion, so a fused chain rounds where the separate operators do.
package planner

import (
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// Options says which rewrites pay on a device.
type Options struct {
	// FuseProducts turns a product of one row into a map of dot products. It can then
	// take in what follows it, and compute a norm of its row in each of them.
	FuseProducts bool
}

// Optimize rewrites the plan. Temporary buffers may be left unused.
func Optimize(plan *op.Plan, options Options) {
	if len(plan.Steps) < 2 {
		return
	}
	g := newGraph(plan, options)
	g.dropAllUnread()
	if options.FuseProducts {
		for i := range g.steps {
			g.productToMap(i)
		}
	}
	for i := range g.steps {
		for merged := true; merged; {
			merged = g.mergeAnyProducer(i)
		}
	}
	for i := range slices.Backward(g.steps) {
		g.dissolve(i)
	}
	for i := range g.steps {
		g.forwardCopy(i)
	}
	g.dropAllUnread()
	plan.Steps = g.remaining()
}

func (g *graph) productToMap(i int) {
	m, ok := g.steps[i].Step.(*op.MatMul)
	if ok && m.A.DType.In(dtype.Floats) && m.A.Length(-2) == 1 && m.B.Stride(-2) == 1 {
		g.set(i, m.AsMap())
	}
}

// mergeAnyProducer joins map i and an earlier one, where each index of one matches one index of the other.
func (g *graph) mergeAnyProducer(i int) bool {
	consumer, ok := g.steps[i].Step.(*op.Map)
	if !ok {
		return false
	}
	for input, v := range consumer.Inputs {
		p := g.lastWriter(v, i)
		producer, ok := g.mapAt(p)
		if !ok || g.writtenBetween(consumer.Outputs, p-1, p+1) {
			continue
		}
		place := i
		if !g.canMove(p, i) {
			// The consumer moves up instead, and is no longer the step that the caller is working on.
			if place = p; !g.canMove(i, p) {
				continue
			}
		}
		merged, ok := merge(producer, consumer, input)
		if !ok {
			continue
		}
		if merged = g.withoutUnread(merged, p, i); merged == nil || !merged.WithinLimits() || !sound(merged) {
			continue
		}
		g.set(p, nil)
		g.set(i, nil)
		g.set(place, merged)
		return place == i
	}
	return false
}

// dissolve removes map p, by computing what it stores wherever that is read.
func (g *graph) dissolve(p int) {
	producer, ok := g.mapAt(p)
	if !ok || slices.ContainsFunc(producer.Outputs, func(v op.View) bool { return !g.temporary(v) || overlapsAny(v, producer.Inputs) }) {
		return
	}
	readers := g.readers(producer.Outputs, p)
	rewritten := make([]*op.Map, len(readers))
	work := 0
	for n, i := range readers {
		consumer, ok := g.mapAt(i)
		if !ok || g.writtenBetween(slices.Concat(producer.Inputs, producer.Outputs), p, i) {
			return
		}
		if rewritten[n], ok = inlineAll(producer, consumer, &work); !ok || !rewritten[n].WithinLimits() || !sound(rewritten[n]) {
			return
		}
	}
	if work <= op.Elements(producer.Shape) || trivial(producer) || g.options.FuseProducts && prologue(producer, rewritten) {
		g.set(p, nil)
		for n, i := range readers {
			g.set(i, rewritten[n])
		}
	}
}

// trivial reports whether a map, such as a fill, costs no more to repeat than its result does to load.
func trivial(m *op.Map) bool { return len(m.Inputs) == 0 && len(m.Nodes) <= 4 && !m.Reduces() }

// prologue reports whether the producer is cheap work on one row, and each consumer has many such rows.
func prologue(producer *op.Map, consumers []*op.Map) bool {
	if producer.Rows() > 1 || len(producer.Inputs) > 3 {
		return false
	}
	variation := producer.Variation()
	for id, node := range producer.Nodes {
		costly := node.Code == op.Div || node.Code == op.Rem || node.Code >= op.Sqrt && node.Code <= op.Hypot
		if costly && variation[id] != 0 {
			return false
		}
	}
	return !slices.ContainsFunc(consumers, func(m *op.Map) bool { return !m.Reduces() || m.Length() != producer.Length() })
}

// forwardCopy removes step i if it copies a whole temporary, by computing that where the copy goes.
func (g *graph) forwardCopy(i int) {
	m, ok := g.mapAt(i)
	if !ok || len(m.Nodes) != 1 || m.Nodes[0].Code != op.Load || len(m.Outputs) != 1 || m.Stores[0].Indexed {
		return
	}
	src, dst := m.Inputs[0], m.Outputs[0]
	size := src.DType.Size()
	if !g.temporary(src) || !src.Dense() || !dst.Dense() || src.Elements()*size != g.plan.Buffers[src.Buffer].Bytes {
		return
	}
	users := g.users(src.Buffer)
	if users[len(users)-1] != i || g.touchedBetween(one(dst), users[0]-1, i) {
		return
	}
	var views []*op.View
	for _, user := range users[:len(users)-1] {
		op.Walk([]op.Step{g.steps[user].Step}, func(step op.Step) {
			views = append(views, slices.DeleteFunc(op.Views(step), func(v *op.View) bool { return !v.Present() || v.Buffer != src.Buffer })...)
		})
	}
	// The destination is aligned only for its own elements, and reals may have been computed as complex numbers.
	if slices.ContainsFunc(views, func(v *op.View) bool { return v.DType.Size() > size }) {
		return
	}
	g.set(i, nil)
	for _, v := range views {
		if v.Buffer == src.Buffer { // unless two steps share it
			v.Buffer, v.Offset = dst.Buffer, v.Offset+dst.Offset*size/v.DType.Size()
		}
	}
	for _, user := range users[:len(users)-1] {
		g.set(user, g.steps[user].Step)
	}
}

func (g *graph) dropAllUnread() {
	for i, s := range slices.Backward(g.steps) {
		if m, ok := g.mapAt(i); !ok {
			if !slices.ContainsFunc(s.writes, func(v op.View) bool { return g.needed(v, i, i) }) {
				g.set(i, nil)
			}
		} else if m = g.withoutUnread(m, i, i); m == nil {
			g.set(i, nil)
		} else {
			g.set(i, m)
		}
	}
}

// withoutUnread returns m in canonical form without the stores that are not needed, or nil if none is.
func (g *graph) withoutUnread(m *op.Map, after, except int) *op.Map {
	kept := m.Clone()
	kept.Outputs, kept.Stores = nil, nil
	for i, v := range m.Outputs {
		if g.needed(v, after, except) {
			kept.Outputs, kept.Stores = append(kept.Outputs, v), append(kept.Stores, m.Stores[i])
		}
	}
	if len(kept.Stores) == 0 {
		return nil
	}
	kept.Normalize()
	return kept
}

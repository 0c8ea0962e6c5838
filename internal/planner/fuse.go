package planner

import (
	"slices"

	"github.com/tenon/tenon/core/op"
)

// alignAny aligns whichever of the producer's outputs holds the consumer's input.
func alignAny(producer, consumer *op.Map, input int) (_ alignment, output int, ok bool) {
	for output, v := range producer.Outputs {
		if v.MayOverlap(consumer.Inputs[input]) {
			if a, ok := align(producer, output, consumer, input); ok {
				return a, output, true
			}
		}
	}
	return alignment{}, 0, false
}

// merge returns one map that does all the work of both, once. It is not yet in canonical form.
// The two must not write to the same memory.
func merge(producer, consumer *op.Map, input int) (_ *op.Map, ok bool) {
	a, _, ok := alignAny(producer, consumer, input)
	if !ok || !a.oneToOne {
		return nil, false
	}
	f := newFusion(a.consumer.Shape)
	produced := f.addNodes(a.producer, nil)
	values := map[uint64]op.NodeID{}
	for i, v := range a.consumer.Inputs {
		output := slices.IndexFunc(a.producer.Outputs, v.Same)
		if output >= 0 && !a.producer.Stores[output].Indexed && !gathers(a.consumer, i) {
			values[uint64(i)] = produced[a.producer.Stores[output].Value]
		} else if overlapsAny(v, a.producer.Outputs) {
			return nil, false
		}
	}
	f.addStores(a.producer, produced)
	f.addStores(a.consumer, f.addNodes(a.consumer, values))
	return &f.Map, true
}

// inlineAll returns the consumer with the producer's expressions in place of all loads of its outputs.
// It adds to work the number of the producer's indices that are then computed.
func inlineAll(producer, consumer *op.Map, work *int) (_ *op.Map, ok bool) {
	for {
		input := slices.IndexFunc(consumer.Inputs, func(v op.View) bool { return overlapsAny(v, producer.Outputs) })
		if input < 0 {
			return consumer, !slices.ContainsFunc(consumer.Outputs, func(v op.View) bool { return overlapsAny(v, producer.Outputs) })
		}
		a, output, ok := alignAny(producer, consumer, input)
		if !ok {
			return nil, false
		}
		f := newFusion(a.consumer.Shape)
		value := f.addNodes(a.producer, nil)[a.producer.Stores[output].Value]
		f.addStores(a.consumer, f.addNodes(a.consumer, map[uint64]op.NodeID{uint64(input): value}))
		*work += op.Elements(f.Shape)
		f.Normalize()
		consumer = &f.Map
	}
}

// sound reports whether a map's outputs keep clear of its inputs, as far as [op.Map] requires.
func sound(m *op.Map) bool {
	for output, w := range m.Outputs {
		for input, v := range m.Inputs {
			if w.MayOverlap(v) && (m.Reduces() || m.Stores[output].Indexed || gathers(m, input) || !w.Same(v) || !w.Distinct()) {
				return false
			}
		}
	}
	return true
}

// A fusion builds a map out of others that have its shape. What they have in common is computed once.
type fusion struct {
	op.Map
	ids map[op.Node]op.NodeID
}

func newFusion(shape []int) *fusion {
	return &fusion{Map: op.Map{Shape: shape}, ids: map[op.Node]op.NodeID{}}
}

// addNodes adds m's nodes and returns their new numbers. Values has the nodes that replace loads of some inputs.
func (f *fusion) addNodes(m *op.Map, values map[uint64]op.NodeID) []op.NodeID {
	renamed := make([]op.NodeID, len(m.Nodes))
	for id, node := range m.Nodes {
		if value, ok := values[node.Imm]; ok && node.Code == op.Load {
			renamed[id] = value
			continue
		}
		for i, arg := range node.Arguments() {
			node.Args[i] = renamed[arg]
		}
		switch node.Code {
		case op.Load, op.Gather:
			node.Imm = intern(&f.Inputs, m.Inputs[node.Imm], op.View.Same)
		case op.Count:
			node.Imm = intern(&f.Counters, m.Counters[node.Imm], func(a, b op.Counter) bool {
				return a.Start == b.Start && slices.Equal(a.Strides, b.Strides)
			})
		case op.Param:
			node.Imm = intern(&f.Params, m.Params[node.Imm], func(a, b uint64) bool { return a == b })
		}
		if _, ok := f.ids[node]; !ok {
			f.ids[node], f.Nodes = op.NodeID(len(f.Nodes)), append(f.Nodes, node)
		}
		renamed[id] = f.ids[node]
	}
	return renamed
}

func (f *fusion) addStores(m *op.Map, renamed []op.NodeID) {
	for i, store := range m.Stores {
		store.Value, store.Index = renamed[store.Value], renamed[store.Index]
		f.Outputs, f.Stores = append(f.Outputs, m.Outputs[i]), append(f.Stores, store)
	}
}

// intern returns the place of an item in a list, to which it is added if it is new.
func intern[T any](list *[]T, item T, same func(a, b T) bool) uint64 {
	i := slices.IndexFunc(*list, func(other T) bool { return same(item, other) })
	if i < 0 {
		i, *list = len(*list), append(*list, item)
	}
	return uint64(i)
}

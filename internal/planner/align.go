package planner

import (
	"slices"

	"github.com/tenon/tenon/core/op"
)

// An alignment has a producer and a consumer over one shape, such that at each
// index the producer stores the very element that the consumer loads.
type alignment struct {
	producer, consumer *op.Map
	// oneToOne says that the producer visits each of its own indices once, as it did before.
	oneToOne bool
}

// A route says that a step along one of the consumer's axes is some steps along one of the producer's.
type route struct{ axis, steps int }

var nowhere = route{axis: 0, steps: 0}

// align lays the producer over the consumer's shape, so that the given output meets the given input.
func align(producer *op.Map, output int, consumer *op.Map, input int) (_ alignment, ok bool) {
	stored := producer.Outputs[output]
	if producer.Stores[output].Indexed || stored.DType != consumer.Inputs[input].DType || gathers(consumer, input) {
		return alignment{}, false
	}
	consumer = consumer.Clone()
	routes, ok := findRoutes(stored, consumer, input)
	if !ok {
		return alignment{}, false
	}
	origin, ok := findOrigin(stored, consumer.Inputs[input], routes)
	if ok && producer.Reduces() {
		routes, ok = shareRows(producer, stored, consumer, routes)
	}
	if !ok {
		return alignment{}, false
	}

	along := func(strides []int) []int {
		mapped := make([]int, len(routes))
		for axis, r := range routes {
			mapped[axis] = r.steps * strides[r.axis]
		}
		return mapped
	}
	visits := op.View{Shape: consumer.Shape, Strides: along(op.DenseStrides(producer.Shape))}
	oneToOne := visits.Elements() == op.Elements(producer.Shape) && visits.Distinct()
	producer = producer.Clone()
	for _, v := range op.Views(producer) {
		v.Offset += dot(origin, v.Strides)
	}
	for i := range producer.Counters {
		producer.Counters[i].Start += dot(origin, producer.Counters[i].Strides)
	}
	producer.Relayout(consumer.Shape, along)
	return alignment{producer, consumer, oneToOne}, true
}

// findRoutes returns a route for each of the consumer's axes. It splits those that run across several of the producer's.
func findRoutes(stored op.View, consumer *op.Map, input int) (routes []route, ok bool) {
	for axis := len(consumer.Shape) - 1; axis >= 0; axis-- {
		length, stride := consumer.Shape[axis], consumer.Inputs[input].Strides[axis]
		r := nowhere
		if length > 1 && stride != 0 {
			if r.axis = widestWithin(stored, abs(stride)); r.axis < 0 || stride%stored.Strides[r.axis] != 0 {
				return nil, false
			}
			r.steps = stride / stored.Strides[r.axis]
			if room := (stored.Shape[r.axis]-1)/abs(r.steps) + 1; length > room {
				isRow := consumer.Reduces() && len(routes) == 0
				if isRow || room == 1 || length%room != 0 || len(consumer.Shape) >= op.MaxRank {
					return nil, false
				}
				splitAxis(consumer, axis, room)
				axis++ // so that the outer part comes next
			}
		}
		routes = slices.Insert(routes, 0, r)
	}
	return routes, true
}

// widestWithin returns v's axis with the largest stride that is positive and at most limit, or -1.
func widestWithin(v op.View, limit int) int {
	best := -1
	for axis, stride := range v.Strides {
		if v.Shape[axis] > 1 && stride > 0 && stride <= limit && (best < 0 || stride > v.Strides[best]) {
			best = axis
		}
	}
	return best
}

func splitAxis(m *op.Map, axis, inner int) {
	shape := slices.Insert(slices.Clone(m.Shape), axis, m.Shape[axis]/inner)
	shape[axis+1] = inner
	m.Relayout(shape, func(strides []int) []int { return slices.Insert(slices.Clone(strides), axis, strides[axis]*inner) })
}

// findOrigin returns the producer's index that stores the first element loaded, if the routes from there stay within its shape.
func findOrigin(stored, loaded op.View, routes []route) (origin []int, ok bool) {
	origin = make([]int, stored.Rank())
	for rest := loaded.Offset - stored.Offset; rest != 0; {
		axis := widestWithin(stored, rest)
		if axis < 0 {
			return nil, false
		}
		origin[axis], rest = rest/stored.Strides[axis], rest%stored.Strides[axis]
	}
	low, high := slices.Clone(origin), slices.Clone(origin)
	for axis, r := range routes {
		span := r.steps * (loaded.Shape[axis] - 1)
		low[r.axis], high[r.axis] = low[r.axis]+min(span, 0), high[r.axis]+max(span, 0)
	}
	for axis, length := range stored.Shape {
		if low[axis] < 0 || high[axis] >= length {
			return nil, false
		}
	}
	return origin, true
}

// shareRows makes the consumer's last axis run along the whole of the reducing producer's rows.
func shareRows(producer *op.Map, stored op.View, consumer *op.Map, routes []route) (_ []route, ok bool) {
	row, last := route{axis: len(producer.Shape) - 1, steps: 1}, len(routes)-1
	// If the producer stores one value for a row, an axis that repeats the load can stand for the row, or else a new one.
	perRow := producer.Length() == 1 || stored.Strides[row.axis] == 0
	wanted, axis := row, -1
	if perRow {
		wanted = nowhere
	}
	for i, r := range routes {
		if r == wanted && consumer.Shape[i] == producer.Length() {
			axis = i
		} else if r != nowhere && r.axis == row.axis {
			return nil, false
		}
	}
	switch {
	case consumer.Reduces() && axis != last, axis < 0 && !perRow:
		return nil, false
	case axis < 0:
		consumer.Relayout(append(slices.Clone(consumer.Shape), producer.Length()), func(strides []int) []int { return append(slices.Clone(strides), 0) })
	default:
		consumer.MoveAxisLast(axis)
		routes = slices.Delete(routes, axis, axis+1)
	}
	return append(routes, row), true
}

func gathers(m *op.Map, input int) bool {
	return slices.ContainsFunc(m.Nodes, func(n op.Node) bool { return n.Code == op.Gather && n.Imm == uint64(input) })
}

func dot(index, strides []int) (sum int) {
	for axis, i := range index {
		sum += i * strides[axis]
	}
	return sum
}

func abs(n int) int { return max(n, -n) }

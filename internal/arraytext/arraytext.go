// Package arraytext writes arrays as NumPy's print does with its default options.
package arraytext

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

const (
	mostElements = 1000 // that are shown whole
	edge         = 3    // elements shown at each end of an axis otherwise
	lineWidth    = 75
)

// Shown returns the shape of the elements that are written. An axis that is cut short has as many from each end.
func Shown(shape []int) []int {
	shown := slices.Clone(shape)
	if op.Elements(shape) > mostElements {
		for axis := range shown {
			shown[axis] = min(shown[axis], 2*edge)
		}
	}
	return shown
}

// Format writes an array of the given shape. Data holds the elements of its [Shown] shape.
// Verb, unless it is empty, is package fmt's format for each element, such as "%.2f".
func Format(t dtype.DType, shape []int, data []byte, verb string) string {
	w := writer{shape: shape, shown: Shown(shape)}
	switch {
	case len(data) == 0:
		return "[]"
	case verb != "":
		w.words = formatted(t, data, verb)
	case len(shape) == 0:
		return scalar(t, data)
	default:
		w.words = words(t, data)
	}
	if len(shape) == 0 {
		return w.words[0]
	}
	w.block(0)
	return w.String()
}

type writer struct {
	bytes.Buffer
	shape, shown []int
	words        []string // that are still to be written
}

func (w *writer) block(axis int) {
	w.WriteByte('[')
	inner, column := len(w.shape)-1-axis, axis+1
	separate := func(first bool, word string) {
		switch {
		case first:
		case inner > 0 || column+1+len(word) > lineWidth-len(w.shape):
			w.breakLine(max(inner, 1), axis+1)
			column = axis + 1
		default:
			w.WriteByte(' ')
			column++
		}
		w.WriteString(word)
		column += len(word)
	}
	for i := range w.shown[axis] {
		if i == edge && w.shown[axis] < w.shape[axis] {
			separate(false, "...")
		}
		if inner > 0 {
			separate(i == 0, "")
			w.block(axis + 1)
		} else {
			separate(i == 0, w.words[0])
			w.words = w.words[1:]
		}
	}
	w.WriteByte(']')
}

func (w *writer) breakLine(lines, indent int) {
	w.Truncate(len(bytes.TrimRight(w.Bytes(), " ")))
	w.WriteString(strings.Repeat("\n", lines) + strings.Repeat(" ", indent))
}

package casefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// An Array is a tensor on the host: a view of Data.
type Array struct {
	DType dtype.DType
	Shape []int
	// Strides is nil for a row-major array. Strides and Offset count elements.
	Strides []int
	Offset  int
	// Data is little-endian elements. A workload has none.
	Data []byte
	// Range, in a workload, asks for values uniform from Range[0] to Range[1] in place of normal ones.
	Range *[2]float64
}

// NewArray returns a row-major array of zeros.
func NewArray(t dtype.DType, shape ...int) *Array {
	return &Array{DType: t, Shape: shape, Data: make([]byte, op.Elements(shape)*t.Size())}
}

func (a *Array) String() string { return a.View().String() }

// View returns the array's layout.
func (a *Array) View() op.View {
	view := op.View{DType: a.DType, Shape: a.Shape, Strides: a.Strides, Offset: a.Offset}
	if a.Strides == nil {
		view.Strides = op.DenseStrides(a.Shape)
	}
	return view
}

// Len returns the number of elements in Data.
func (a *Array) Len() int { return len(a.Data) / a.DType.Size() }

// Places yields the place in Data of each element of the view, in row-major order.
func (a *Array) Places() iter.Seq2[int, int] {
	return func(yield func(ordinal, place int) bool) {
		view := a.View()
		index, place := make([]int, view.Rank()), view.Offset
		for ordinal := range view.Elements() {
			if !yield(ordinal, place) {
				return
			}
			for axis, length := range slices.Backward(view.Shape) {
				index[axis]++
				place += view.Strides[axis]
				if index[axis] < length {
					break
				}
				index[axis] = 0
				place -= length * view.Strides[axis]
			}
		}
	}
}

// Dense returns the elements of the view as a new row-major array.
func (a *Array) Dense() *Array {
	dense := NewArray(a.DType, a.Shape...)
	for ordinal, place := range a.Places() {
		copy(dense.Element(ordinal), a.Element(place))
	}
	return dense
}

type arrayJSON struct {
	DType   dtype.DType       `json:"dtype"`
	Shape   []int             `json:"shape"`
	Strides []int             `json:"strides,omitzero"`
	Offset  int               `json:"offset,omitzero"`
	Range   *[2]float64       `json:"range,omitzero"`
	Data    []json.RawMessage `json:"data,omitzero"`
}

// MarshalJSON writes every value so that it reads back exactly.
func (a *Array) MarshalJSON() ([]byte, error) {
	out := arrayJSON{DType: a.DType, Shape: append([]int{}, a.Shape...), Strides: a.Strides, Offset: a.Offset, Range: a.Range}
	if a.Data != nil {
		out.Data = make([]json.RawMessage, a.Len())
		for place := range out.Data {
			out.Data[place] = json.RawMessage(a.Format(place))
		}
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads an array, and checks that its view lies within its data.
func (a *Array) UnmarshalJSON(text []byte) error {
	var in arrayJSON
	if err := json.Unmarshal(text, &in); err != nil {
		return err
	}
	*a = Array{DType: in.DType, Shape: in.Shape, Strides: in.Strides, Offset: in.Offset, Range: in.Range}
	if in.Data != nil {
		a.Data = make([]byte, len(in.Data)*a.DType.Size())
	}
	if err := a.check(); err != nil {
		return err
	}
	for place, value := range in.Data {
		if a.parse(place, value) != nil {
			return fmt.Errorf("%v: element %d is %.40s, which is no %v", a, place, value, a.DType)
		}
	}
	return nil
}

func (a *Array) check() error {
	if a.DType == 0 {
		return errors.New(`a tensor has no "dtype"`)
	}
	if err := op.CheckShape(a.Shape); err != nil {
		return err
	}
	if a.Strides != nil && len(a.Strides) != len(a.Shape) {
		return fmt.Errorf("%v has %d strides", a, len(a.Strides))
	}
	for axis, stride := range a.Strides {
		if limit := op.MaxElements / max(a.Shape[axis], 1); stride < -limit || stride > limit {
			return fmt.Errorf("%v: stride %d is too large", a, stride)
		}
	}
	start, end := a.View().Reach()
	switch {
	case a.Offset < 0 || a.Offset > op.MaxElements || start < 0:
		return fmt.Errorf("%v with strides %v and offset %d starts outside its data", a, a.Strides, a.Offset)
	case a.Data == nil:
		return nil
	case end > len(a.Data), a.Strides == nil && a.Offset == 0 && end != len(a.Data):
		return fmt.Errorf("%v needs %d elements of data, and has %d", a, end/a.DType.Size(), a.Len())
	}
	return nil
}

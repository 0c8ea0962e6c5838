package core

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A definition is all there is to an operator. A is the struct of its attributes,
// whose JSON names are those of case files.
type definition[A any] struct {
	name string
	// inputs names the inputs, as "x weight? bias?". A name that ends in "..." takes the rest.
	inputs string
	// types is what the first input may be.
	types    dtype.Set
	defaults A
	// outputs counts the results, if there is not just one.
	outputs func(attrs A) int
	// inPlace says that the operator writes into its first input. If lower gives no result, that input is the result.
	inPlace bool
	// lower checks a call, and adds its steps to b. An absent input is the zero view.
	lower func(b *op.Builder, in []op.View, attrs A) []op.View
	// samples lists valid calls. An operator that has none cannot be called by name.
	samples func(s sampler) []op.Sample
}

// none is the attributes of an operator that has no attribute.
type none struct{}

// An Operator is an entry of the catalogue, for programs that call operators by name.
type Operator struct {
	name     string
	inputs   []string
	types    dtype.Set
	inPlace  bool
	samples  func(sampler) []op.Sample
	defaults attributes
}

// attributes joins a value of an operator's attribute struct to its definition.
type attributes interface {
	lower(b *op.Builder, in []op.View) []op.View
	outputs() int
	appendKey(key []byte) []byte
	object() []byte
	// overlaid returns the attributes with those of a JSON object set over them.
	overlaid(object []byte) (attributes, error)
}

type typedOperator[A any] struct {
	*Operator
	definition definition[A]
}

type typedAttributes[A any] struct {
	operator *typedOperator[A]
	value    A
}

var catalogue = map[string]*Operator{}

func define[A any](d definition[A]) *typedOperator[A] {
	o := &typedOperator[A]{
		Operator:   &Operator{name: d.name, inputs: strings.Fields(d.inputs), types: d.types, inPlace: d.inPlace, samples: d.samples},
		definition: d,
	}
	o.defaults = &typedAttributes[A]{o, d.defaults}
	if d.samples != nil {
		catalogue[d.name] = o.Operator
	}
	return o
}

func (o *typedOperator[A]) with(attrs A) Bound {
	return Bound{o.Operator, &typedAttributes[A]{o, attrs}}
}

// call applies an operator that has one result, with its default attributes.
func (o *Operator) call(inputs ...*Tensor) *Tensor { return Bound{o, o.defaults}.call(inputs...) }

func (o *Operator) into(dst *Tensor, inputs ...*Tensor) *Tensor {
	return Bound{o, o.defaults}.into(dst, inputs...)
}

func (a *typedAttributes[A]) lower(b *op.Builder, in []op.View) []op.View {
	d := &a.operator.definition
	return b.Call(d.name, a.value, in, func() []op.View { return d.lower(b, in, a.value) })
}

func (a *typedAttributes[A]) outputs() int {
	if count := a.operator.definition.outputs; count != nil {
		return count(a.value)
	}
	return 1
}

func (a *typedAttributes[A]) appendKey(key []byte) []byte {
	return appendValue(key, reflect.ValueOf(&a.value).Elem())
}

func (a *typedAttributes[A]) object() []byte {
	object, _ := json.Marshal(a.value) // fails only for a float that is not finite, which no default is
	return object
}

func (a *typedAttributes[A]) overlaid(object []byte) (attributes, error) {
	changed := *a
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	return &changed, decoder.Decode(&changed.value)
}

// Operators returns the catalogue, in order of name.
func Operators() []*Operator {
	return slices.SortedFunc(maps.Values(catalogue), func(a, b *Operator) int { return strings.Compare(a.name, b.name) })
}

// LookupOperator returns the operator with the given name, such as "rms_norm".
func LookupOperator(name string) (*Operator, error) {
	if o, ok := catalogue[name]; ok {
		return o, nil
	}
	return nil, op.Errorf(ErrArgument, "no operator is named %q", name)
}

// Name returns the operator's name in case files.
func (o *Operator) Name() string { return o.name }

// Inputs names the inputs. An optional one ends in "?", and one that may repeat in "...".
func (o *Operator) Inputs() []string { return slices.Clone(o.inputs) }

// DTypes returns the dtypes that the first input may have.
func (o *Operator) DTypes() dtype.Set { return o.types }

// Defaults returns a JSON object of the operator's attributes, with the values that they have unless they are given.
func (o *Operator) Defaults() json.RawMessage { return o.defaults.object() }

// Bind gives the operator the attributes in a JSON object, and defaults for the rest.
func (o *Operator) Bind(attrs json.RawMessage) (Bound, error) {
	if len(attrs) == 0 {
		return Bound{o, o.defaults}, nil
	}
	bound, err := o.defaults.overlaid(attrs)
	if err != nil {
		return Bound{}, op.Errorf(ErrArgument, "bad attributes: %v", err).In(o.name)
	}
	return Bound{o, bound}, nil
}

// checkInputs makes the checks that all operators share, and pads the inputs with absent ones.
func (o *Operator) checkInputs(b *op.Builder, in []op.View) []op.View {
	repeats := len(o.inputs) > 0 && strings.HasSuffix(o.inputs[len(o.inputs)-1], "...")
	b.Require(repeats || len(in) <= len(o.inputs), ErrArgument, "there are %d inputs, but it takes %v", len(in), o.inputs)
	in = append(in, make([]op.View, max(len(o.inputs)-len(in), 0))...)
	for i, v := range in {
		name := o.inputs[min(i, len(o.inputs)-1)]
		b.Require(v.Present() || strings.HasSuffix(name, "?"), ErrArgument, "%s is nil", strings.TrimRight(name, "."))
	}
	if len(in) > 0 {
		b.CheckDType(strings.TrimRight(o.inputs[0], "."), in[0], o.types)
	}
	return in
}

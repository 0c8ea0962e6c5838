package reliability

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// A careless caller draws arguments that are often wrong, but right often enough to get past the first check.
type careless struct {
	*rand.Rand
	t          *testing.T
	dev, other *core.Device
	// tensors has fixed oddities first, and then recent results.
	tensors           []*core.Tensor
	oddities          int
	accepted, refused int
}

var (
	oddInts   = []int{-3, 5, 7, 16, 17, 64, 1<<31 - 1, 1 << 31, 1 << 32, 1 << 47, 1 << 48, 1 << 62, -1 << 62, math.MaxInt, math.MinInt}
	oddFloats = []float64{0, -1, 1e-320, 1e300, -1e300, 1 << 63, math.NaN(), math.Inf(1), math.Inf(-1)}
)

func pick[T any](c *careless, from []T) T { return from[c.IntN(len(from))] }

func newCareless(t *testing.T, seed uint64) *careless {
	t.Helper()
	c := &careless{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, other: open(t, "cpu")}
	c.dev = open(t, target(), core.WithMemoryLimit(4*mebibyte))
	freed, one := core.Ones(c.dev, core.F32, 2, 2), core.Ones(c.dev, core.F32)
	freed.Free()
	c.tensors = []*core.Tensor{
		nil, {}, freed, core.Ones(c.other, core.F32, 2, 2), core.Ones(c.dev, core.F32, -1),
		core.Ones(c.dev, core.F32, 8*mebibyte), core.Ones(c.dev, core.F32, 0, 1<<40), core.BroadcastTo(one, 300, 300),
		core.Ones(c.dev, core.F32, slices.Repeat([]int{1}, op.MaxRank)...),
		core.FromSlice(c.dev, []int64{math.MinInt64, math.MaxInt64}, 2), core.FromSlice(c.dev, []int32{-1}),
	}
	c.oddities = len(c.tensors)
	return c
}

func (c *careless) int() int {
	if c.IntN(8) == 0 {
		return pick(c, oddInts)
	}
	return c.IntN(5) - 1
}

func (c *careless) float() float64 {
	if c.IntN(3) == 0 {
		return pick(c, oddFloats)
	}
	return 2 * c.Float64()
}

func (c *careless) dtype() core.DType {
	if c.IntN(2) == 0 {
		return core.F32
	}
	return pick(c, append(slices.Collect(dtype.All.Each()), 0, 31, 255))
}

func (c *careless) tensor() *core.Tensor {
	if c.IntN(3) == 0 {
		return pick(c, c.tensors)
	}
	shape := make([]int, c.IntN(5))
	for i := range shape {
		shape[i] = pick(c, []int{0, 1, 2, 2, 2, 2, 4})
	}
	return core.Ones(c.dev, c.dtype(), shape...)
}

// value draws an argument of any type that the API takes.
func (c *careless) value(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	switch p := v.Addr().Interface().(type) {
	case **core.Tensor:
		*p = c.tensor()
	case *core.DType:
		*p = c.dtype()
	case *core.Owner:
		*p = pick(c, []core.Owner{c.dev, c.dev, c.dev, c.dev.NewScope(), c.tensor(), nil, (*core.Device)(nil), &core.Device{}, &core.Scope{}})
	case **core.Scope:
		*p = pick(c, []*core.Scope{c.dev.NewScope(), c.other.NewScope(), nil, {}})
	case **core.Device:
		*p = pick(c, []*core.Device{c.dev, nil, {}})
	case *context.Context:
		*p = pick(c, []context.Context{background, background, nil})
	case *io.Reader:
		*p = pick(c, []io.Reader{strings.NewReader("some bytes to read"), nil})
	case *io.Writer:
		*p = pick(c, []io.Writer{io.Discard, nil})
	default:
		c.fill(v)
	}
	return v
}

func (c *careless) fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		v.SetInt(int64(c.int()))
	case v.CanUint():
		v.SetUint(uint64(c.int()))
	case v.CanFloat():
		v.SetFloat(c.float())
	case kind == reflect.Bool:
		v.SetBool(c.IntN(2) == 0)
	case kind == reflect.String:
		v.SetString(pick(c, []string{"", "relu", "\x00\"*/"}))
	case kind == reflect.Pointer && c.IntN(2) == 0:
		v.Set(c.value(v.Type().Elem()).Addr())
	case kind == reflect.Slice:
		for range pick(c, []int{0, 1, 1, 2, 2, 3, 20}) {
			v.Set(reflect.Append(v, c.value(v.Type().Elem())))
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				field.Set(c.value(field.Type()))
			}
		}
	}
}

// check makes a call, and wants a tensor or a typed error from each result, with the device still alive.
func (c *careless) check(what string, call func() ([]*core.Tensor, error)) {
	defer func() {
		if cause := recover(); cause != nil {
			c.t.Errorf("%s panicked: %v\n%s", what, cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(background, time.Minute)
	defer cancel()
	results, err := call()
	errs := []error{err}
	for _, result := range results {
		if errs = append(errs, result.Err(ctx)); errs[len(errs)-1] == nil && op.Elements(result.Shape()) < mebibyte {
			c.tensors = append(c.tensors, result)
		}
	}
	c.tensors = slices.Delete(c.tensors, c.oddities, max(c.oddities, len(c.tensors)-16))
	for _, err := range errs {
		if _, typed := errors.AsType[*core.Error](err); err != nil && (!typed || errors.Is(err, core.ErrBackendLost)) {
			c.t.Fatalf("%s: %v", what, err)
		}
	}
	if errors.Join(errs...) == nil {
		c.accepted++
	} else {
		c.refused++
	}
}

func (c *careless) finish() {
	must(c.t, work(background, c.dev, 0, 8))
	if c.t.Logf("%d calls were accepted, and %d refused", c.accepted, c.refused); min(c.accepted, c.refused) < (c.accepted+c.refused)/10 {
		c.t.Error("the calls are too lopsided to test much")
	}
}

func describeArguments(args []reflect.Value) (text string) {
	for _, arg := range args {
		if x, ok := arg.Interface().(*core.Tensor); ok {
			text += fmt.Sprintf(" %v%v%v", x.DType(), x.Shape(), x.Strides())
		} else if arg.Kind() != reflect.Pointer && arg.Kind() != reflect.Interface {
			text += fmt.Sprintf(" %+v", arg)
		}
	}
	return text
}

// functions are those that do more than pass their arguments to an operator of the catalogue.
var functions = []any{
	core.FromSlice[float32], core.FromBytes, core.FromReader, core.ToSlice[float32], core.ToBytes, core.ReadInto[float32],
	core.WriteTo, core.CopyTo, core.CopyInto, core.AddInto, core.MatMulInto, core.FillInto[float64], core.WriteAt,
	core.Zeros, core.Full[float64], core.Full[int], core.Arange[int], core.Arange[float64], core.Uniform, core.Normal,
	core.AsStrided, core.Reshape, core.BroadcastTo, core.Transpose, core.Flip, core.SliceStep, core.Select, core.Split,
	core.Concat, core.Stack, core.Pad[float64], core.Repeat, core.RepeatInterleave, core.OneHot, core.Cast, core.TopK,
	core.Clamp[float64], core.AddScalar[float64], core.DivScalar[int], core.PowScalar, core.Norm, core.Var, core.GEMM,
	core.RMSNorm, core.ActivatedLinear, core.Attention, core.Sample, core.RoPETables, core.RoPEFrequencies,
	(*core.Tensor).Dim, (*core.Scope).Use, (*core.Scope).NewScope, (*core.Scope).Close,
	(*core.Device).Sync, (*core.Device).Memory, (*core.Device).Name, (*core.Device).Info, (*core.Device).TypeMap,
	func(d *core.Device, from, to core.DType) { d.Caster().Conversion(from, to) },
	func(d *core.Device, problem core.Problem) { d.BlockPolicy().Launch(problem) },
	func(x, y *core.Tensor, axis int) []*core.Tensor {
		return core.Compile(func(in ...*core.Tensor) []*core.Tensor {
			return []*core.Tensor{core.Softmax(core.AddInto(in[0], in[0], y), axis), in[1]}
		}).Call(x, y)
	},
}

func TestCarelessCallsOfFunctions(t *testing.T) {
	c := newCareless(t, 1)
	for range sized(60, 3000) {
		for _, function := range functions {
			f := reflect.ValueOf(function)
			args := make([]reflect.Value, f.Type().NumIn())
			for i := range args {
				args[i] = c.value(f.Type().In(i))
			}
			call := f.Call
			if f.Type().IsVariadic() {
				call = f.CallSlice
			}
			c.check(runtime.FuncForPC(f.Pointer()).Name()+describeArguments(args), func() (tensors []*core.Tensor, err error) {
				for _, result := range call(args) {
					switch result := result.Interface().(type) {
					case *core.Tensor:
						tensors = append(tensors, result)
					case []*core.Tensor:
						tensors = result
					case error:
						err = result
					}
				}
				return tensors, err
			})
		}
	}
	c.finish()
}

// spoil changes some of a JSON value's numbers, and the lengths of its lists.
func (c *careless) spoil(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = c.spoil(value[key])
		}
	case []any:
		for i := range value {
			value[i] = c.spoil(value[i])
		}
		return pick(c, [][]any{value, value, value, value, append(value, c.int()), value[:len(value)/2]})
	case float64:
		return pick(c, []any{value, value, c.int(), c.int(), pick(c, oddInts), pick(c, oddFloats[:6])})
	}
	return value
}

// TestCarelessCallsOfOperators starts from each operator's valid samples, and spoils them a little.
func TestCarelessCallsOfOperators(t *testing.T) {
	c := newCareless(t, 2)
	for range sized(20, 1000) {
		for _, operator := range core.Operators() {
			samples := operator.Samples(pick(c, slices.Collect(operator.DTypes().Each())), 1+c.IntN(3), pick(c, []int{1, 4, 32, 256}))
			if len(samples) == 0 {
				continue
			}
			sample := pick(c, samples)
			var attrs map[string]any
			_ = json.Unmarshal([]byte(sample.Attrs), &attrs) // an operator with no attributes has no text
			spoilt, err := json.Marshal(c.spoil(attrs))
			must(t, err)
			var inputs []*core.Tensor
			var args []reflect.Value
			for _, input := range sample.Inputs {
				var x *core.Tensor
				if c.IntN(4) == 0 {
					x = c.tensor()
				} else if input.DType != 0 {
					x = core.Full(c.dev, input.DType, pick(c, []int{0, 1, 1, 100}), input.Shape...)
				}
				inputs, args = append(inputs, x), append(args, reflect.ValueOf(x))
			}
			c.check(operator.Name()+string(spoilt)+describeArguments(args), func() ([]*core.Tensor, error) {
				call, err := operator.Bind(spoilt)
				if err != nil {
					return nil, err
				}
				if c.IntN(8) == 0 {
					return call.ApplyInto([]*core.Tensor{pick(c, append(inputs, c.tensor()))}, inputs...), nil
				}
				return call.Apply(inputs...), nil
			})
		}
	}
	c.finish()
}

func TestLimits(t *testing.T) {
	dev := open(t, target())
	one := core.Ones(dev, core.U8)
	for _, shape := range [][]int{slices.Repeat([]int{1}, 16), {1 << 48}, {1 << 24, 1 << 24}} {
		must(t, core.BroadcastTo(one, shape...).Err(t.Context()))
	}
	for _, shape := range [][]int{slices.Repeat([]int{1}, 17), {1<<48 + 1}, {1 << 32, 1 << 32}, {math.MaxInt, 2}, {0, math.MaxInt}, {-2}} {
		for _, x := range []*core.Tensor{core.BroadcastTo(one, shape...), core.Zeros(dev, core.C128, shape...), core.FromBytes(dev, core.U8, nil, shape...)} {
			wantError(t, x.Err(t.Context()), core.ErrShape)
		}
	}
	_, err := core.ToBytes(t.Context(), core.BroadcastTo(one, 1<<48))
	wantError(t, err, core.ErrOutOfMemory)
}

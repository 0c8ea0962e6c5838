package blaslt_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/backends/internal/blaslt"
	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/gputest"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

type handle = driver.Handle

// The attributes of the stand-in library. The first few are what its objects are created with.
const (
	element = iota + 10
	rows
	columns
	leading
	batchCount
	batchStride
	transposeA
	transposeB
	epilogue
	biasPointer
	alignment
)

// A library keeps cuBLASLt's documented rules, and computes on the reference device. Its objects are sets of attributes.
type library struct {
	t        *testing.T
	objects  map[handle]map[int32]int
	last     handle
	products int
}

func newLibrary(t *testing.T) *library {
	t.Helper()
	return &library{t: t, objects: map[handle]map[int32]int{}}
}

func (l *library) create(h *handle, attributes map[int32]int) int32 {
	l.last++
	*h, l.objects[l.last] = l.last, attributes
	return 0
}

func (l *library) set(h handle, attribute int32, value unsafe.Pointer, size int) int32 {
	if size == 4 {
		l.objects[h][attribute] = int(*(*int32)(value))
	} else {
		l.objects[h][attribute] = *(*int)(value)
	}
	return 0
}

func (l *library) destroy(h handle) int32 {
	delete(l.objects, h)
	return 0
}

// view returns a column-major layout as a batch of matrices.
func (l *library) view(layout handle, transposed int) op.View {
	a := l.objects[layout]
	if a[leading] != 0 && a[leading] < a[rows] {
		l.t.Errorf("the columns of %v overlap", a)
	}
	v := op.View{DType: dtype.DType(a[element]), Shape: []int{max(a[batchCount], 1), a[rows], a[columns]}, Strides: []int{a[batchStride], 1, a[leading]}}
	if transposed != 0 {
		return v.T()
	}
	return v
}

// choose has bytes only in the layout and the alignment that tensor cores take.
func (l *library) choose(_, operation, a, b, _, _, preference handle, _ int32, _ *blaslt.Algorithm, found *int32) int32 {
	o, first, second := l.objects[operation], l.objects[a], l.objects[b]
	aligned := (first[leading]|second[leading]|first[rows]|first[columns]|l.objects[preference][alignment])%16 == 0
	if dtype.DType(first[element]).Size() > 1 || aligned && o[transposeA] != 0 && o[transposeB] == 0 {
		*found = 1
	}
	return 0
}

func (l *library) multiply(_, operation handle, alpha unsafe.Pointer, a sdk.Ptr, aLayout handle, b sdk.Ptr, bLayout handle,
	beta unsafe.Pointer, c sdk.Ptr, cLayout handle, d sdk.Ptr, dLayout handle, _ *blaslt.Algorithm, _ sdk.Ptr, _ int, _ handle,
) int32 {
	o := l.objects[operation]
	scalar := func(at unsafe.Pointer) float64 {
		return gputest.Tensor{View: op.View{DType: dtype.DType(o[element])}, Memory: unsafe.Slice((*byte)(at), 8)}.Values()[0]
	}
	m := &op.MatMul{A: l.view(aLayout, o[transposeA]), B: l.view(bLayout, o[transposeB]), Out: l.view(dLayout, 0), Alpha: scalar(alpha)}
	if o[epilogue] == blaslt.EpilogueBias {
		if size := m.A.DType.Size(); (int(a|b|d)|size*(l.objects[aLayout][leading]|l.objects[bLayout][leading]|l.objects[dLayout][leading]))%16 != 0 {
			l.t.Error("on unaligned rows the bias epilogue rounds twice")
		}
		m.C, m.Beta, c = op.View{DType: m.Out.DType, Shape: m.Out.Shape, Strides: []int{0, 1, 0}}, 1, sdk.Ptr(o[biasPointer])
	} else if m.Beta = scalar(beta); m.Beta != 0 {
		m.C = l.view(cLayout, 0)
	}
	kernel, err := reference.Device{}.MatMul(m)
	gputest.Check(l.t, errors.Join(err, kernel.Run([]sdk.Ptr{a, b, c, d}, 0)))
	l.products++
	return 0
}

func (l *library) api() *blaslt.API {
	empty := func(h *handle) int32 { return l.create(h, map[int32]int{}) }
	return &blaslt.API{
		Create: empty, CreatePreference: empty,
		CreateLayout: func(h *handle, t int32, r, c, ld int) int32 {
			return l.create(h, map[int32]int{element: int(t), rows: r, columns: c, leading: ld})
		},
		CreateOperation: func(h *handle, _, scale int32) int32 { return l.create(h, map[int32]int{element: int(scale)}) },
		SetLayout:       l.set, SetOperation: l.set, SetPreference: l.set,
		Destroy: l.destroy, DestroyLayout: l.destroy, DestroyOperation: l.destroy, DestroyPreference: l.destroy,
		Choose: l.choose, Multiply: l.multiply,
	}
}

// device is the reference with a library for its products.
type device struct {
	reference.Device
	products *blaslt.Products
}

func (d *device) MatMul(m *op.MatMul) (sdk.Kernel, error) { return d.products.MatMul(m) }

func newDevice(load func() (*blaslt.API, error)) *device {
	numbers := blaslt.Numbers{
		Elements: map[dtype.DType]int32{}, Transposed: 1, LayoutBatchCount: batchCount, LayoutBatchStride: batchStride,
		TransposeA: transposeA, TransposeB: transposeB,
		TakesBias: true, Epilogue: epilogue, BiasPointer: biasPointer, AlignmentPreferences: []int32{alignment},
	}
	for t := range (dtype.Reals &^ dtype.SetOf(dtype.F8E5M2)).Each() {
		numbers.Elements[t] = int32(t)
	}
	d := new(device)
	d.products = blaslt.New(d, d.Device, 0, &numbers, load, hclog.NewNullLogger())
	return d
}

func TestEveryLayoutReachesTheLibrary(t *testing.T) {
	for _, p := range products() {
		t.Run(p.name, func(t *testing.T) {
			l := newLibrary(t)
			d := newDevice(func() (*blaslt.API, error) { return l.api(), nil })
			if p.check(t, d); l.products == 0 && !p.mayDecline {
				t.Error("the library was passed over")
			}
			if gputest.Check(t, d.products.Close()); len(l.objects) > 0 {
				t.Errorf("%v are left", l.objects)
			}
		})
	}
}

// Rewrites lead to other rewrites, so this mixes what sets each off.
func TestRandomLayoutsAreRewrittenRightly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	inputs := []matrices{dense, transposed, padded, scrambled, misaligned, repeated(0), repeated(1), repeated(2)}
	shapes := [][]int{{1, 257, 263, 258}, {1, 256, 256, 257}, {2, 99, 112, 101}, {2, 3, 70, 72, 75}, {1, 1500, 200, 7}, {3, 2, 3, 40000, 3}}
	for i := range 20 {
		in := pick(random, dtype.F16, dtype.F32, dtype.I8, dtype.F8E4M3, dtype.F8E5M2)
		p := product{
			in: in, out: in.Wide(), shape: pick(random, shapes...), alpha: 1,
			a: pick(random, inputs...), b: pick(random, inputs...), dst: pick(random, inputs[:5]...),
		}
		if in != dtype.I8 {
			p.out, p.c, p.beta = pick(random, in, in.Wide()), pick(random, append(inputs, nil, nil)...), pick(random, 1.0, 2)
		}
		t.Run(fmt.Sprint(i, in, p.shape), func(t *testing.T) {
			d := newDevice(func() (*blaslt.API, error) { return newLibrary(t).api(), nil })
			p.check(t, d)
			gputest.Check(t, d.products.Close())
		})
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestProductsNeedNoLibrary(t *testing.T) {
	unstartable, refusing := newLibrary(t).api(), newLibrary(t).api()
	unstartable.Create = func(*handle) int32 { return 1 }
	refusing.Multiply = func(_, _ handle, _ unsafe.Pointer, _ sdk.Ptr, _ handle, _ sdk.Ptr, _ handle, _ unsafe.Pointer,
		_ sdk.Ptr, _ handle, _ sdk.Ptr, _ handle, _ *blaslt.Algorithm, _ sdk.Ptr, _ int, _ handle,
	) int32 {
		return 1
	}
	for api, err := range map[*blaslt.API]error{nil: errors.New("not installed"), unstartable: nil, refusing: nil} {
		d := newDevice(func() (*blaslt.API, error) { return api, err })
		products()[0].check(t, d)
		gputest.Check(t, d.products.Close())
	}
}

package core_test

import (
	"testing"

	"github.com/tenon/tenon/core"
)

func TestScopeFreesWhatIsComputedInIt(t *testing.T) {
	dev := openDevice(t, "cpu")
	weight := vector(dev, 2, 3)
	scope := dev.NewScope()
	between := core.Mul(vector(scope, 1, 2), weight)
	kept := scope.Keep(core.Add(between, scope.Use(weight)))
	scope.Close()

	wantKind(t, between, core.ErrArgument)
	wantValues[float32](t, kept, 4, 9)
	wantValues[float32](t, weight, 2, 3)
	wantKind(t, vector(scope, 1), core.ErrArgument)
	kept.Free()
	weight.Free()
	wantNothingInUse(t, dev)
}

func TestResultGoesToTheNewestScope(t *testing.T) {
	dev := openDevice(t, "cpu")
	outer := dev.NewScope()
	inner := outer.NewScope()
	x := vector(outer, 1)
	dropped, kept := core.Add(x, vector(inner, 2)), inner.Keep(core.Sub(vector(inner, 2), x))
	inner.Close()
	wantKind(t, dropped, core.ErrArgument)
	wantValues[float32](t, kept, 1)
	outer.Close()
	wantKind(t, kept, core.ErrArgument)
	wantNothingInUse(t, dev)
}

func TestUseTakesATensorFromANewerScope(t *testing.T) {
	dev := openDevice(t, "cpu")
	older, newer := dev.NewScope(), dev.NewScope()
	used := older.Use(vector(newer, 1))
	newer.Close()
	wantValues[float32](t, used, 1)
	older.Close()
	wantNothingInUse(t, dev)
}

func TestViewOutlivesItsSource(t *testing.T) {
	dev := openDevice(t, "cpu")
	x := vector(dev, 1, 2, 3)
	view := core.Flip(x)
	x.Free()
	x.Free()
	wantKind(t, core.Neg(x), core.ErrArgument)
	wantValues[float32](t, view, 3, 2, 1)
	view.Free()
	wantNothingInUse(t, dev)
}

func TestDroppedTensorsMakeRoomEvenInAScope(t *testing.T) {
	dev := openDevice(t, "cpu", core.WithMemoryLimit(16<<20))
	x := core.Zeros(dev.NewScope(), core.I32, 1<<19)
	for range 100 {
		x = core.AddScalar(x, 1)
	}
	wantValues[int32](t, core.Min(x), 100)
}

package core_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
)

func Example() {
	ctx := context.Background()
	dev, err := core.Open(ctx, "auto") // or "cpu", "nvidia:1", "rocm", or a plugin's path
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	x := core.FromSlice(dev, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
	y := core.Softmax(core.RMSNorm(x, core.Ones(dev, core.F32, 3), 1e-6), -1)
	values, err := core.ToSlice[float32](ctx, y)
	fmt.Printf("%.2f %v\n", values, err)
	// Output: [0.20 0.31 0.49 0.27 0.33 0.40] <nil>
}

func openCPU() (context.Context, *core.Device) {
	dev, err := core.Open(context.Background(), "cpu")
	if err != nil {
		log.Fatal(err)
	}
	return context.Background(), dev
}

func Example_nearestNeighbours() {
	_, dev := openCPU()
	defer dev.Close()

	items := core.FromSlice(dev, []float32{1, 0, 0, 1, 1, 1, -1, 0}, 4, 2)
	queries := core.FromSlice(dev, []float32{1, 0.1, 0.1, 1}, 2, 2)
	_, nearest := core.TopK(core.CosineSimilarity(queries, items), 2, -1)
	fmt.Println(nearest)
	// Output:
	// [[0 2]
	//  [1 2]]
}

func Example_views() {
	_, dev := openCPU()
	defer dev.Close()

	x := core.Reshape(core.Arange(dev, core.I32, 0, 6, 1), 2, 3)
	column := core.Select(x, 1, 0)
	core.FillInto(column, -1) // changes x
	core.AddInto(x, x, core.Flip(x, 1))
	fmt.Println(core.T(x))
	// Output:
	// [[1 4]
	//  [2 8]
	//  [1 4]]
}

func ExampleTensor_Err() {
	ctx, dev := openCPU()
	defer dev.Close()

	table := core.Ones(dev, core.F32, 4, 8)
	ids := core.FromSlice(dev, []int64{1, 9}, 2)
	err := core.Sum(core.Gather(table, ids, 0)).Err(ctx)
	fmt.Println(errors.Is(err, core.ErrIndex))
	fmt.Println(err)
	// Output:
	// true
	// tenon: gather(f32[4 8], i64[2]): index: an index is out of range for a length of 4
}

func ExampleScope() {
	_, dev := openCPU()
	defer dev.Close()
	weights := core.Ones(dev, core.F32, 2, 3)

	predict := func(features []float32) *core.Tensor {
		scope := dev.NewScope()
		defer scope.Close()
		x := core.FromSlice(scope, features, 3)
		return scope.Keep(core.Softmax(core.Linear(x, weights, nil), -1))
	}
	y := predict([]float32{1, 2, 3})
	defer y.Free()
	fmt.Println(y)
	// Output: [0.5 0.5]
}

func ExampleCompile() {
	_, dev := openCPU()
	defer dev.Close()
	w1 := core.FromSlice(dev, []float32{1, -1, -1, 1}, 2, 2)
	w2 := core.FromSlice(dev, []float32{0, 0, 1, 1}, 2, 2)
	b2 := core.FromSlice(dev, []float32{0.5, 0}, 2)

	classify := core.Compile(func(in ...*core.Tensor) []*core.Tensor {
		hidden := core.ReLU(core.Linear(in[0], w1, nil))
		return []*core.Tensor{core.ArgMax(core.Linear(hidden, w2, b2), -1)}
	})
	defer classify.Free()
	batch := core.FromSlice(dev, []float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2)
	fmt.Println(classify.Call(batch)[0])
	// Output: [0 1 1 0]
}

func ExampleCast() {
	ctx, dev := openCPU()
	defer dev.Close()

	half := core.FromSlice(dev, []core.BFloat16{dtype.NewBFloat16(3.14159)}, 1)
	values, _ := core.ToSlice[float32](ctx, core.Cast(half, core.F32))
	fmt.Println(values)
	// Output: [3.140625]
}

func ExampleSum() {
	_, dev := openCPU()
	defer dev.Close()

	x := core.FromSlice(dev, []float32{1, 3, 2, 2}, 2, 2)
	fmt.Println(core.Sum(x), core.Sum(x, 0))
	fmt.Println(core.Div(x, core.Unsqueeze(core.Sum(x, -1), -1)))
	// Output:
	// 8.0 [3. 5.]
	// [[0.25 0.75]
	//  [0.5  0.5 ]]
}

func ExampleAttention() {
	_, dev := openCPU()
	defer dev.Close()

	// With equal scores, each of three positions averages the values that it can see.
	q, k := core.Zeros(dev, core.F32, 1, 1, 3, 4), core.Zeros(dev, core.F32, 1, 1, 3, 4)
	v := core.FromSlice(dev, []float32{2, 4, 9}, 1, 1, 3, 1)
	out := core.Attention(q, k, v, core.AttentionOptions{Causal: true})
	fmt.Println(core.Round(core.Reshape(out, -1)))
	// Output: [2. 3. 5.]
}

func ExampleConv() {
	_, dev := openCPU()
	defer dev.Close()

	signal := core.FromSlice(dev, []float32{1, 4, 9, 16}, 1, 1, 4)
	difference := core.FromSlice(dev, []float32{-1, 1}, 1, 1, 2)
	fmt.Println(core.Conv(signal, difference, nil, core.Convolution{}))
	// Output: [[[3. 5. 7.]]]
}

func ExampleRFFT() {
	_, dev := openCPU()
	defer dev.Close()

	fmt.Println(core.Abs(core.RFFT(core.FromSlice(dev, []float32{2, 1, 0, 1}, 4))))
	// Output: [4. 2. 0.]
}

func ExampleLookupOperator() {
	sum, err := core.LookupOperator("sum")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := sum.Bind([]byte(`{"axes": [1], "keepdims": true}`))
	if err != nil {
		log.Fatal(err)
	}
	_, dev := openCPU()
	defer dev.Close()

	totals := core.Zeros(dev, core.F32, 2, 1)
	rows.ApplyInto([]*core.Tensor{totals}, core.Ones(dev, core.F32, 2, 3))
	fmt.Println(core.T(totals))
	// Output: [[3. 3.]]
}

package core_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/quant"
)

func ExampleQuantize() {
	ctx := context.Background()
	dev, err := core.Open(ctx, "cpu")
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()

	weight := core.Quantize(core.Ones(dev, core.F32, 2, 64), quant.Q4_0)
	y := core.Linear(core.Ones(dev, core.F32, 64), weight, nil)
	fmt.Println(weight.Blocks.Shape())
	fmt.Println(core.ToSlice[float32](ctx, y))
	// Output:
	// [2 36]
	// [64 64] <nil>
}

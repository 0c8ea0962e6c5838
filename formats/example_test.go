package formats_test

import (
	"context"
	"fmt"
	"log"

	_ "github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/formats"
	"github.com/tenon/tenon/formats/tensorfile"
)

func Example() {
	ctx := context.Background()
	dev, err := core.Open(ctx, "cpu")
	check(err)
	defer dev.Close()

	file, err := formats.Open("gguf/testdata/sample.gguf")
	check(err)
	defer file.Close()
	loader := tensorfile.Loader{File: file, Device: dev, DType: core.F32}
	x, err := loader.Tensor(ctx, "f16")
	check(err)
	fmt.Println(core.ToSlice[float32](ctx, x))
	// Output: [0 1 2 3 4 5] <nil>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

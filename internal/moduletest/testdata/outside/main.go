package main

import (
	"context"
	"fmt"
	"log"

	_ "github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/core"
)

func main() {
	ctx := context.Background()
	dev, err := core.Open(ctx, "cpu")
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	x := core.FromSlice(dev, []float32{1, 2, 3}, 3)
	sum, err := core.ToSlice[float32](ctx, core.Add(x, x))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dev.Name(), sum)
}

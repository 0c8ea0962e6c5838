// Command tenon-backend-rocm is the rocm backend as a plugin, for programs that do not link it.
package main

import (
	"github.com/tenon/tenon/backends/rocm"
	"github.com/tenon/tenon/sdk"
)

func main() { sdk.Serve(rocm.Backend{}) }

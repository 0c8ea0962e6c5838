// Command tenon-backend-cpu is the cpu backend as a plugin, for programs that do not link it.
package main

import (
	"github.com/tenon/tenon/backends/cpu"
	"github.com/tenon/tenon/sdk"
)

func main() { sdk.Serve(cpu.Backend{}) }

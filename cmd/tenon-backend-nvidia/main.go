// Command tenon-backend-nvidia is the nvidia backend as a plugin, for programs that do not link it.
package main

import (
	"github.com/tenon/tenon/backends/nvidia"
	"github.com/tenon/tenon/sdk"
)

func main() { sdk.Serve(nvidia.Backend{}) }

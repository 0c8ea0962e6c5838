// Package backends links the cpu, nvidia and rocm backends into a program. Import it for its side effect:
//
//	import _ "github.com/tenon/tenon/backends"
//
// The GPU backends load their vendor's libraries at run time, so the program needs
// the C library's loader. One that imports only backends/cpu stays static.
package backends

import (
	// Each registers itself.
	_ "github.com/tenon/tenon/backends/cpu"
	_ "github.com/tenon/tenon/backends/nvidia"
	_ "github.com/tenon/tenon/backends/rocm"
)

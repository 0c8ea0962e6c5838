//go:build !amd64

package lanes

import "github.com/tenon/tenon/backends/cpu/internal/isa"

// Fence makes the stores that went past the cache visible to other threads. Here none do.
func Fence() {}

func entry(isa.Level) func(*frame) { return nil }

func handler(isa.Level, operation) uintptr { return 0 }

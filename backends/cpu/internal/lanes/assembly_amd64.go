package lanes

import (
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
)

// The addresses of the handlers, in the order of assembled. The assembly fills them in.
var handlersAVX2, handlersAVX512 [len(assembled)]uintptr

//go:noescape
func enterAVX2(f *frame)

//go:noescape
func enterAVX512(f *frame)

// Fence makes the stores that went past the cache visible to other threads.
func Fence()

// entry returns the function that runs a level's handlers until one leaves, if it has any.
func entry(level isa.Level) func(*frame) {
	return map[isa.Level]func(*frame){isa.AVX2: enterAVX2, isa.AVX512: enterAVX512}[level]
}

// handler returns the address of an operation's assembly, or 0 if it has none.
func handler(level isa.Level, o operation) uintptr {
	switch place := slices.Index(assembled[:], o); {
	case place < 0 || level < isa.AVX2:
		return 0
	case level == isa.AVX2:
		return handlersAVX2[place]
	default:
		return handlersAVX512[place]
	}
}

// Package isa names the instruction sets that the CPU backend has kernels for.
package isa

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/klauspost/cpuid/v2"
)

// A Level is a set of kernels. Each needs more of the processor than the one before.
type Level uint8

// The levels.
const (
	Reference Level = iota // package reference, on one thread
	Go                     // tiled and threaded, in portable Go
	AVX2                   // with FMA, F16C and BMI
	AVX512                 // F, BW, DQ and VL
)

var names = [...]string{Reference: "reference", Go: "go", AVX2: "avx2", AVX512: "avx512"}

func (l Level) String() string { return names[l] }

// VectorBytes returns the size of a vector register, or 0 for a level that uses none.
func (l Level) VectorBytes() int { return [len(names)]int{AVX2: 32, AVX512: 64}[l] }

// Best returns the highest level that this processor and its system run.
func Best() Level {
	switch {
	case runtime.GOARCH != "amd64" || !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI1, cpuid.BMI2):
		return Go
	case !cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL):
		return AVX2
	default:
		return AVX512
	}
}

// Available returns the levels from [Go] to [Best].
func Available() []Level { return []Level{Go, AVX2, AVX512}[:Best()] }

// Parse returns the level with the given name, if this processor runs it. The empty name is [Best].
func Parse(name string) (Level, error) {
	if name == "" {
		return Best(), nil
	}
	runnable := names[:Best()+1]
	level := slices.Index(runnable, name)
	if level < 0 {
		return 0, fmt.Errorf("%q is not among this processor's instruction sets, %v", name, runnable)
	}
	return Level(level), nil
}

package gpu

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk/gpu/internal/cache"
)

//go:embed kernels
var kernelFiles embed.FS

// A Program is one kernel to compile.
type Program struct {
	// Name is an identifier. Profilers show it after "tenon_".
	Name string
	// Source follows the prelude. A line #include "FILE" stands for kernels/FILE
	// of this package, the first time that it appears.
	Source string
	// Entry names the kernel's body with its template arguments, such as
	// "scale<bf16, 8>". It is a DEVICE function of one const reference to a struct.
	Entry string
	// MaxThreads is the most threads in a block of any launch.
	MaxThreads int
	// MinBlocks, if set, asks for so few registers that this many blocks fit on a processor.
	MinBlocks int
	// AwaitsInputs says that every thread of Entry calls await_inputs itself, so
	// that what comes before the call may overlap the previous kernel.
	AwaitsInputs bool
}

// Compile returns a program's function, from memory, the disk or the compiler.
// A program that does not compile is [core.ErrUnsupported].
func (d *Device) Compile(p Program) (Function, error) {
	if function, ok := d.functions[p]; ok {
		return function, nil
	}
	binary, err := d.build(p)
	if err != nil {
		return nil, op.Errorf(op.ErrUnsupported, "compiling kernel %s: %v", p.Name, err)
	}
	function, err := d.Load(binary, p.symbol())
	if err != nil {
		return nil, fmt.Errorf("loading kernel %s: %w", p.Name, err)
	}
	d.functions[p] = function
	return function, nil
}

func (d *Device) build(p Program) ([]byte, error) {
	body, err := expandIncludes(p.Name, p.Source, map[string]bool{})
	if err != nil {
		return nil, err
	}
	source := d.prelude + body +
		fmt.Sprintf("\nDEFINE_KERNEL(%s, %d, %d, %t, %s)\n", p.symbol(), p.MaxThreads, p.MinBlocks, p.AwaitsInputs, p.Entry)
	key := cache.NewKey(d.target.Compiler.ID(), source)
	binary, err := d.disk.Get(key, func() ([]byte, error) {
		start := time.Now()
		defer func() { d.log.Debug("compiled a kernel", "entry", p.Entry, "took", time.Since(start)) }()
		return d.target.Compiler.Compile(source, p.symbol())
	})
	if folder := os.Getenv("TENON_GPU_DUMP"); folder != "" {
		stem := filepath.Join(folder, p.Name+"-"+key.String()[:8])
		err = errors.Join(err, os.MkdirAll(folder, 0o755),
			os.WriteFile(stem+".cu", []byte(source), 0o644), os.WriteFile(stem+".bin", binary, 0o644))
	}
	return binary, err
}

// CacheFolder returns where compiled kernels are kept, or says why they cannot be.
func CacheFolder() (string, error) { return cache.Folder() }

func (p Program) symbol() string { return "tenon_" + p.Name }

// expandIncludes makes source whole, so that the cache's key covers all of it.
// Line directives keep the compiler's messages pointing into the files.
func expandIncludes(name, source string, included map[string]bool) (string, error) {
	var whole strings.Builder
	fmt.Fprintf(&whole, "#line 1 %q\n", name)
	for i, line := range strings.Split(source, "\n") {
		rest, isInclude := strings.CutPrefix(line, `#include "`)
		file, _, _ := strings.Cut(rest, `"`)
		if !isInclude {
			whole.WriteString(line)
		} else if !included[file] {
			included[file] = true
			text, err := kernelFiles.ReadFile("kernels/" + file)
			if err != nil {
				return "", err
			}
			expanded, err := expandIncludes(file, string(text), included)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&whole, "%s#line %d %q", expanded, i+2, name)
		}
		whole.WriteByte('\n')
	}
	return whole.String(), nil
}

// Bytes returns the memory of a kernel's argument, for [Function.Launch].
// The struct has the layout of the kernel's, with an [sdk.Ptr] for each pointer.
func Bytes[T any](argument *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(argument)), unsafe.Sizeof(*argument))
}

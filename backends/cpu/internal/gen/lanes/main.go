// Command lanes writes the assembly of package lanes into the directory that it is given.
//
// Each operation is described once, over a target's vectors, and generated for AVX2 and AVX-512.
// Package lanes says what each one does.
package main

import (
	"bytes"
	"fmt"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

var config = printer.Config{Name: "gen/lanes"}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: lanes DIRECTORY")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	var operations []operation
	for _, t := range []target{avx2, avx512} {
		g := &generator{Context: build.NewContext(), target: t, constants: map[string]operand.Mem{}}
		g.control()
		g.memory()
		g.arithmetic()
		g.conversions()
		g.reductions()
		text, err := g.assembly()
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, strings.ToLower(t.name)+"_amd64.s"), text, 0o644); err != nil {
			return err
		}
		operations = g.operations
	}
	text, err := list(operations)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "assembled_amd64.go"), text, 0o644)
}

// assembly returns the handlers, and the table of their addresses.
func (g *generator) assembly() ([]byte, error) {
	file, err := g.Result()
	if err != nil {
		return nil, err
	}
	table := &ir.Global{Symbol: operand.Symbol{Name: "·handlers" + g.name}, Attributes: attr.RODATA | attr.NOPTR}
	for _, o := range g.operations {
		table.Append(address{symbol: g.symbol(o)})
	}
	file.AddSection(table)
	file.Includes = []string{"go_asm.h"}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	return printer.NewGoAsm(config).Print(file)
}

// An address is a function's, as data.
type address struct {
	operand.U64
	symbol string
}

func (a address) Asm() string { return "$·" + a.symbol + "(SB)" }

// list returns the Go file that names the table's entries.
func list(operations []operation) ([]byte, error) {
	var text bytes.Buffer
	fmt.Fprintf(&text, `// %s

package lanes

import (
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// assembled lists the operations that have assembly.
var assembled = [...]operation{
`, config.GeneratedWarning())
	for _, o := range operations {
		fmt.Fprintln(&text, o.literal()+",")
	}
	text.WriteString("}\n")
	return format.Source(text.Bytes())
}

// An operation mirrors the type of that name in package lanes, with names for its constants.
type operation struct {
	kind, code    string
	dtype, to     dtype
	scalars, swap int
}

func (o operation) literal() string {
	fields := []string{"kind: " + o.kind}
	add := func(present bool, format string, value any) {
		if present {
			fields = append(fields, fmt.Sprintf(format, value))
		}
	}
	add(o.code != "", "code: op.%s", o.code)
	add(o.dtype.size != 0, "dtype: dtype.%s", o.dtype.name)
	add(o.to.size != 0, "to: dtype.%s", o.to.name)
	add(o.scalars != 0, "scalars: %d", o.scalars)
	add(o.swap != 0, "swap: %d", o.swap)
	return "{" + strings.Join(fields, ", ") + "}"
}

// symbol names an operation's handler, as profiles show it.
func (g *generator) symbol(o operation) string {
	return o.kind + o.code + o.dtype.name + o.to.name +
		[]string{"", "ScalarA", "ScalarB", "Scalars"}[o.scalars] + []string{"", "SwapA", "SwapB"}[o.swap] + "_" + g.name + "<>"
}

type dtype struct {
	name          string
	size          int
	float, signed bool
}

var (
	u8   = dtype{name: "U8", size: 1}
	u16  = dtype{name: "U16", size: 2}
	u32  = dtype{name: "U32", size: 4}
	u64  = dtype{name: "U64", size: 8}
	i32  = dtype{name: "I32", size: 4, signed: true}
	i64  = dtype{name: "I64", size: 8, signed: true}
	f16  = dtype{name: "F16", size: 2, float: true}
	bf16 = dtype{name: "BF16", size: 2, float: true}
	f32  = dtype{name: "F32", size: 4, float: true}
	f64  = dtype{name: "F64", size: 8, float: true}
	c128 = dtype{name: "C128", size: 16}

	words    = []dtype{u32, u64}
	floats   = []dtype{f32, f64}
	wrapping = []dtype{u32, u64, f32, f64} // for what treats signed and unsigned integers alike
	integers = []dtype{u32, u64, i32, i64}
	numbers  = []dtype{u32, u64, i32, i64, f32, f64}
)

func (t dtype) signBit() uint64 { return 1 << (8*t.size - 1) }

// sized returns the first choice for lanes of 32 bits, and the second for those of 64.
func sized[T any](t dtype, narrow, wide T) T {
	if t.size == 8 {
		return wide
	}
	return narrow
}

package gpu

import (
	"fmt"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
)

// vectorBytes is the widest access of the usual GPU.
const vectorBytes = 16

var standardNames = map[dtype.DType]string{
	dtype.Bool: "bool",
	dtype.I8:   "signed char", dtype.I16: "short", dtype.I32: "int", dtype.I64: "long long",
	dtype.U8: "unsigned char", dtype.U16: "unsigned short", dtype.U32: "unsigned", dtype.U64: "unsigned long long",
	dtype.F8E4M3: "Float8E4M3", dtype.F8E5M2: "Float8E5M2", dtype.F16: "Float16", dtype.BF16: "BFloat16",
	dtype.F32: "float", dtype.F64: "double",
	dtype.C64: "Complex<float>", dtype.C128: "Complex<double>",
}

// StandardTypes returns a new table of every dtype, held as C++ or the prelude holds it.
// Delete the dtypes that a device lacks, and rename those that it has a type for.
func StandardTypes() core.TypeTable {
	table := core.TypeTable{}
	for t, name := range standardNames {
		table[t] = core.TypeInfo{
			Name: name, Size: t.Size(), Align: t.Size(),
			VectorWidth: vectorBytes / t.Size(), Accumulator: t.Wide(),
		}
	}
	return table
}

// A CastTable is a [core.Caster] written as data. Its keys are {from, to}.
type CastTable map[[2]dtype.DType]core.Conversion

// Conversion implements [core.Caster].
func (table CastTable) Conversion(from, to dtype.DType) (conversion core.Conversion, ok bool) {
	conversion, ok = table[[2]dtype.DType{from, to}]
	return conversion, ok
}

// SetNative has a function of the dialect do a cast. If the function also takes
// two values and returns a Vector of two, vectors are converted in pairs.
func (table CastTable) SetNative(from, to dtype.DType, function string) {
	table[[2]dtype.DType{from, to}] = core.Conversion{Route: core.CastNative, Function: function}
}

// StandardCasts returns a new table of the direct casts between a device's types.
// It asks nothing of the chip: what C++ does not define is emulated.
func StandardCasts(types core.TypeMap) CastTable {
	table := CastTable{}
	present := supported(types)
	for from := range present.Each() {
		for to := range present.Each() {
			if op.DirectCast(from, to) {
				table[[2]dtype.DType{from, to}] = standardConversion(from, to)
			}
		}
	}
	return table
}

func standardConversion(from, to dtype.DType) core.Conversion {
	emulated := func(format string, args ...any) core.Conversion {
		return core.Conversion{Route: core.CastEmulated, Function: fmt.Sprintf(format, args...)}
	}
	switch {
	case from.In(dtype.NarrowFloats):
		return emulated("%s::widen", standardNames[from])
	case to.In(dtype.NarrowFloats):
		return emulated("%s::narrow<%s>", standardNames[to], TypeName(to))
	case from.In(dtype.Floats) && to.In(dtype.Integers):
		return emulated("saturate<%s>", TypeName(to))
	default:
		return core.Conversion{Route: core.CastNative, Function: fmt.Sprintf("plain_cast<%s>", TypeName(to))}
	}
}

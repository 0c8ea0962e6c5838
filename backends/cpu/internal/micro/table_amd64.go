package micro

import (
	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/quant"
)

var accelerated = map[isa.Level]struct {
	panelBytes, dotRows int
	dtypes              map[dtype.DType]loops
	formats             map[quant.Format]loops
	i16Pairs            loops
}{
	isa.AVX2: {
		panelBytes: 64, dotRows: 3,
		dtypes: map[dtype.DType]loops{
			dtype.F32:  {multiply: multiplyF32AVX2, dot: dotF32AVX2, widen: widenF32AVX2, transpose: transposeF32, combine: combineF32AVX2},
			dtype.F64:  {multiply: multiplyF64AVX2, dot: dotF64AVX2, widen: widenF64AVX2, transpose: transposeF64, combine: combineF64AVX2},
			dtype.F16:  {multiply: multiplyF16AVX2, dot: dotF16AVX2, widen: widenF16AVX2, transpose: transposeF16, narrow: narrowF16},
			dtype.BF16: {multiply: multiplyBF16AVX2, dot: dotBF16AVX2, widen: widenBF16AVX2, transpose: transposeBF16, narrow: narrowBF16},
			dtype.I8:   {multiply: multiplyI8AVX2, dot: dotI8AVX2, widen: widenI8AVX2, transpose: transposeI8},
			dtype.I32:  {widen: widenF32AVX2, transpose: transposeF32},
		},
		formats: map[quant.Format]loops{
			quant.Q4_0:  {dot: dotQ40AVX2, widen: widenQ40AVX2},
			quant.Q4_1:  {dot: dotQ41AVX2, widen: widenQ41AVX2},
			quant.Q5_0:  {dot: dotQ50AVX2, widen: widenQ50AVX2},
			quant.Q5_1:  {dot: dotQ51AVX2, widen: widenQ51AVX2},
			quant.Q8_0:  {dot: dotQ80AVX2, widen: widenQ80AVX2},
			quant.Q4K:   {dot: dotQ4KAVX2, widen: widenQ4KAVX2},
			quant.Q5K:   {dot: dotQ5KAVX2, widen: widenQ5KAVX2},
			quant.Q6K:   {dot: dotQ6KAVX2, widen: widenQ6KAVX2},
			quant.Int8:  {dot: dotInt8AVX2, widen: widenInt8AVX2},
			quant.FP8:   {dot: dotFP8AVX2, widen: widenFP8AVX2},
			quant.MXFP8: {dot: dotMXFP8AVX2, widen: widenMXFP8AVX2},
			quant.MXFP4: {dot: dotMXFP4AVX2, widen: widenMXFP4AVX2},
			quant.NVFP4: {dot: dotNVFP4AVX2, widen: widenNVFP4AVX2},
		},
		i16Pairs: loops{multiply: multiplyI16PairsAVX2, narrow: narrowI16},
	},
	isa.AVX512: {
		panelBytes: 256, dotRows: 6,
		dtypes: map[dtype.DType]loops{
			dtype.F32:  {multiply: multiplyF32AVX512, dot: dotF32AVX512, widen: widenF32AVX512, transpose: transposeF32, combine: combineF32AVX512},
			dtype.F64:  {multiply: multiplyF64AVX512, dot: dotF64AVX512, widen: widenF64AVX512, transpose: transposeF64, combine: combineF64AVX512},
			dtype.F16:  {multiply: multiplyF16AVX512, dot: dotF16AVX512, widen: widenF16AVX512, transpose: transposeF16, narrow: narrowF16},
			dtype.BF16: {multiply: multiplyBF16AVX512, dot: dotBF16AVX512, widen: widenBF16AVX512, transpose: transposeBF16, narrow: narrowBF16},
			dtype.I8:   {multiply: multiplyI8AVX512, dot: dotI8AVX512, widen: widenI8AVX512, transpose: transposeI8},
			dtype.I32:  {widen: widenF32AVX512, transpose: transposeF32},
		},
		formats: map[quant.Format]loops{
			quant.Q4_0:  {dot: dotQ40AVX512, widen: widenQ40AVX512},
			quant.Q4_1:  {dot: dotQ41AVX512, widen: widenQ41AVX512},
			quant.Q5_0:  {dot: dotQ50AVX512, widen: widenQ50AVX512},
			quant.Q5_1:  {dot: dotQ51AVX512, widen: widenQ51AVX512},
			quant.Q8_0:  {dot: dotQ80AVX512, widen: widenQ80AVX512},
			quant.Q4K:   {dot: dotQ4KAVX512, widen: widenQ4KAVX512},
			quant.Q5K:   {dot: dotQ5KAVX512, widen: widenQ5KAVX512},
			quant.Q6K:   {dot: dotQ6KAVX512, widen: widenQ6KAVX512},
			quant.Int8:  {dot: dotInt8AVX512, widen: widenInt8AVX512},
			quant.FP8:   {dot: dotFP8AVX512, widen: widenFP8AVX512},
			quant.MXFP8: {dot: dotMXFP8AVX512, widen: widenMXFP8AVX512},
			quant.MXFP4: {dot: dotMXFP4AVX512, widen: widenMXFP4AVX512},
			quant.NVFP4: {dot: dotNVFP4AVX512, widen: widenNVFP4AVX512},
		},
		i16Pairs: loops{multiply: multiplyI16PairsAVX512, narrow: narrowI16},
	},
}

// accelerate puts assembly in place of the portable loops, where there is any.
func accelerate(k *Kernels, level isa.Level, t dtype.DType) {
	set, ok := accelerated[level]
	if !ok {
		return
	}
	k.Panel = set.panelBytes / t.Wide().Size()
	if fast, ok := set.dtypes[t]; ok {
		if fast.gather = k.gather; fast.dot != nil {
			fast.dotRows, fast.dotSpan = set.dotRows, level.VectorBytes()/k.Wide.Size*k.Size
		}
		k.loops = fast
	}
	pair := func(fast loops, weave func(dst, src Matrix, pairs, cols int)) {
		words := *k.Wide
		words.multiply, words.narrow = fast.multiply, fast.narrow
		k.Pairs = &Pairs{Kernels: &words, single: k, weave: weave}
	}
	switch {
	case t == dtype.I8:
		pair(set.i16Pairs, weaveI16)
	case t == dtype.BF16 && level == isa.AVX512 && hasAMX():
		pair(loops{multiply: multiplyBF16AMX, narrow: narrowBF16}, weaveBF16)
		k.Pairs.TileRows, k.Pairs.WholeTiles, k.Pairs.LeastExponent = 32, true, leastBF16
	case t == dtype.BF16 && level == isa.AVX512 && cpuid.CPU.Supports(cpuid.AVX512BF16):
		pair(loops{multiply: multiplyBF16PairsAVX512, narrow: narrowBF16}, weaveBF16)
		k.Pairs.LeastExponent = leastBF16
	}
}

func accelerateBlocks(k *Kernels, level isa.Level, f quant.Format) {
	if fast, ok := accelerated[level].formats[f]; ok {
		fast.dotRows = 1
		k.loops = fast
	}
}

var acceleratedFloats = map[isa.Level]*Floats{
	isa.AVX2:   {columnMaxAVX2, columnExpAVX2, columnScaleAVX2, hide, findBeyondAVX2, massAboveAVX2, rank, convolveAVX2, alternate},
	isa.AVX512: {columnMaxAVX512, columnExpAVX512, columnScaleAVX512, hide, findBeyondAVX512, massAboveAVX512, rank, convolveAVX512, alternate},
}

var acceleratedComplexes = map[isa.Level]map[dtype.DType]*Complexes{
	isa.AVX2: {
		dtype.C64: {
			butterflies{radix2C64AVX2, radix3C64AVX2, radix4C64AVX2, radix5C64AVX2, radix7C64AVX2, radix8C64AVX2},
			multiplyC64AVX2, mirrorC64AVX2,
		},
		dtype.C128: {
			butterflies{radix2C128AVX2, radix3C128AVX2, radix4C128AVX2, radix5C128AVX2, radix7C128AVX2, radix8C128AVX2},
			multiplyC128AVX2, mirrorC128AVX2,
		},
	},
	isa.AVX512: {
		dtype.C64: {
			butterflies{radix2C64AVX512, radix3C64AVX512, radix4C64AVX512, radix5C64AVX512, radix7C64AVX512, radix8C64AVX512},
			multiplyC64AVX512, mirrorC64AVX512,
		},
		dtype.C128: {
			butterflies{radix2C128AVX512, radix3C128AVX512, radix4C128AVX512, radix5C128AVX512, radix7C128AVX512, radix8C128AVX512},
			multiplyC128AVX512, mirrorC128AVX512,
		},
	},
}

package tensorcore

import (
	"math"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

var (
	decodeSource = source("attention_decode.cu")
	mmaSource    = source("strip.cuh", "attention_mma.cu")
)

// The rows of a block of attention_decode.cu, and the keys of each of its warps.
const decodeRows, decodeKeys = 8, 16

// mmaKeys is the most keys in a tile of attention_mma.cu.
const mmaKeys = 64

func (c Chip) attention(a *gpu.Attention) (sdk.Kernel, error) {
	switch {
	case !a.Vectors || !nearRows(a.K) || !nearRows(a.V):
		return sdk.Kernel{}, op.ErrUnsupported
	case a.Rows() <= 2*decodeRows && (!a.Paged || a.K.Length(2) >= decodeKeys):
		return c.TiledAttention(a, c.decodeTiling(a))
	case !(a.Args.Scale > 0): // the others find a row's peak before they scale it
		return sdk.Kernel{}, op.ErrUnsupported
	case c.suitsHopper(a):
		return c.hopperAttention(a), nil
	default:
		return c.TiledAttention(a, c.mmaTiling(a))
	}
}

// nearRows reports whether a tile's keys lie within 32-bit offsets of each other.
func nearRows(v op.View) bool { return max(v.Stride(2), -v.Stride(2)) <= math.MaxInt32/mmaKeys }

// decodeTiling gives a block as many warps as the registers hold, so that one step covers a short sequence.
func (c Chip) decodeTiling(a *gpu.Attention) gpu.AttentionTiling {
	dim := roundUp(a.HeadSize(), 64)
	warps := map[int]int{64: 16, 128: 12, 192: 8, 256: 8}[dim]
	return gpu.AttentionTiling{
		Program: gpu.Program{
			Name: "attend_decode", Source: decodeSource, MaxThreads: warps * warp, MinBlocks: 1,
			Entry: gpu.Instance("attend_decode", a.Q.DType, a.MaskType(), a.Paged, warps*warp, dim, int(min(a.Args.Dim, a.Args.ValueDim)) == dim),
		},
		BlockRows: decodeRows, KeyStep: warps * decodeKeys,
		SharedBytes: warps * min(a.Rows(), decodeRows) * gpu.RunningBytes(dim),
	}
}

func (c Chip) mmaTiling(a *gpu.Attention) gpu.AttentionTiling {
	const warps, stripRows, stages, staticBytes = 4, 16, 2, 1024
	dim, strips, keys := roundUp(a.HeadSize(), 32), 2, mmaKeys
	if dim > 128 || a.Rows() <= warps*stripRows {
		strips = 1
	}
	rows := warps * strips * stripRows
	sharedBytes := func() int { return (rows + 2*stages*keys) * (dim + 8) * a.Q.DType.Size() }
	for sharedBytes()+staticBytes > c.BlockPolicy().Limits().SharedBytes && keys > 16 {
		keys /= 2
	}
	return gpu.AttentionTiling{
		Program: gpu.Program{
			Name: "attend_mma", Source: mmaSource, MaxThreads: warps * warp, MinBlocks: 2,
			Entry: gpu.Instance("attend_mma", a.Q.DType, a.MaskType(), a.Paged, warps*warp, strips, keys, dim),
		},
		BlockRows: rows, KeyStep: keys, SharedBytes: sharedBytes(),
	}
}

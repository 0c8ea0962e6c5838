package tensorcore

import (
	"fmt"
	"unsafe"

	"github.com/tenon/tenon/backends/internal/driver"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/gpu"
)

var hopperSource = source("strip.cuh", "hopper.cuh", "attention_hopper.cu")

// A MapEncoder is cuTensorMapEncodeTiled. Its axes run from the innermost.
type MapEncoder func(into *TensorMap, element int32, rank uint32, data sdk.Ptr, lengths *[4]int, byteStrides *[3]int,
	box, steps *[4]uint32, interleave, swizzle, promotion, fill int32) driver.Status

// A TensorMap is a CUtensorMap.
type TensorMap [128]byte

// From cuda.h.
const (
	elementUint16 = 1
	swizzle128    = 3
	promote128    = 2
	mapAlignment  = 64
	mapStrideEnd  = 1 << 40
)

const (
	warpgroup     = 4 * warp
	consumerRows  = 64
	panelChannels = 64
	// bandBytes is the keys and values that the cache keeps while blocks on every processor read them.
	bandBytes = 24 << 20
)

// hopperArgs is HopperAttention of kernels/attention_hopper.cu.
type hopperArgs struct {
	maps [3]TensorMap
	hopperFields
	_ [mapAlignment - unsafe.Sizeof(hopperFields{})%mapAlignment]byte
}

type hopperFields struct {
	attention                 gpu.AttentionArgs
	headJobs, jobs, bandHeads int32
}

// suitsHopper holds if tensor copies can read the operands, and there are enough queries to do without splits.
// A copy cannot stop at a sequence's length, past which values may be NaN.
func (c Chip) suitsHopper(a *gpu.Attention) bool {
	const longKeys = 1024
	if c.EncodeMap == nil || a.Lengths.Present() || a.Args.Queries < consumerRows {
		return false
	}
	for _, v := range []op.View{a.Q, a.K, a.V} {
		for _, stride := range mapStrides(v) {
			if stride <= 0 || stride >= mapStrideEnd {
				return false
			}
		}
	}
	jobs := a.Q.Length(0) * a.Q.Length(1) * ceilDiv(a.Q.Length(2), 2*consumerRows)
	return a.Args.Keys <= longKeys || 3*jobs >= c.BlockPolicy().Limits().Processors
}

func mapStrides(v op.View) (bytes [3]int) {
	for i := range bytes {
		if bytes[i] = v.Stride(2-i) * v.DType.Size(); v.Length(2-i) == 1 {
			bytes[i] = v.Length(3) * v.DType.Size()
		}
	}
	return bytes
}

func (c Chip) hopperAttention(a *gpu.Attention) sdk.Kernel {
	const barrierBytes, swizzleAlignment = 1024, 1024
	dim, consumers, keys, queryStages, stages := roundUp(a.HeadSize(), panelChannels), 2, 128, 2, 2
	switch queries := a.Q.Length(2); {
	case dim > 128:
		keys, queryStages = 64, 1
	// With small heads the softmax outlasts the products. A third warpgroup hides it, for a sixth more speed.
	case dim == panelChannels && !a.Mask.Present() && 6*roundUp(queries, 3*consumerRows) < 7*roundUp(queries, 2*consumerRows):
		consumers = 3
	}
	takeTurns := dim > panelChannels || consumers > 2
	rows, threads := consumers*consumerRows, (1+consumers)*warpgroup
	function := c.Lazy(gpu.Program{
		Name: "attend_hopper", Source: hopperSource, MaxThreads: threads, MinBlocks: 1,
		Entry: gpu.Instance("attend_hopper", a.Q.DType, a.MaskType(), consumers, keys, dim, queryStages, stages, takeTurns),
	})

	heads, headJobs := a.Q.Length(0)*a.Q.Length(1), ceilDiv(a.Q.Length(2), rows)
	headBytes := int(a.Args.Keys) * int(a.Args.Dim+a.Args.ValueDim) * a.Q.DType.Size()
	bandHeads := min(max(bandBytes/headBytes, 1)*int(a.Args.Group), heads)
	args := &hopperArgs{hopperFields: hopperFields{a.Args, int32(headJobs), int32(heads * headJobs), int32(bandHeads)}}
	grid := gpu.Grid{
		Blocks: min(heads*headJobs, c.BlockPolicy().Limits().Processors), Threads: threads,
		SharedBytes: (queryStages*rows+2*stages*keys)*dim*a.Q.DType.Size() + barrierBytes + swizzleAlignment,
	}
	maps := [3]*mapper{c.newMapper(a.Q, rows), c.newMapper(a.K, keys), c.newMapper(a.V, keys)}
	run := func(operands []sdk.Ptr, _ sdk.Ptr) error {
		args.attention.Bind(operands)
		for i, m := range maps {
			if err := m.point(operands[i]); err != nil {
				return err
			}
			args.maps[i] = *m.encoded
		}
		return function.Launch(grid, gpu.Bytes(args))
	}
	return sdk.Kernel{Name: "attend_hopper", Launch: core.Launch{Threads: threads, RowThreads: warpgroup, Tile: keys, Splits: 1}, Run: run}
}

// A mapper keeps the tensor map of a view, for the address that it last had.
type mapper struct {
	encode     MapEncoder
	lengths    [4]int
	strides    [3]int
	box, steps [4]uint32

	data    sdk.Ptr
	encoded *TensorMap
}

func (c Chip) newMapper(v op.View, boxRows int) *mapper {
	memory := make([]byte, len(TensorMap{})+mapAlignment)
	return &mapper{
		encode:  c.EncodeMap,
		lengths: [4]int{v.Length(3), v.Length(2), v.Length(1), v.Length(0)}, strides: mapStrides(v),
		box: [4]uint32{panelChannels, uint32(boxRows), 1, 1}, steps: [4]uint32{1, 1, 1, 1},
		encoded: (*TensorMap)(memory[-uintptr(unsafe.Pointer(&memory[0]))%mapAlignment:]),
	}
}

func (m *mapper) point(data sdk.Ptr) error {
	if data == m.data {
		return nil
	}
	m.data = data
	status := m.encode(m.encoded, elementUint16, uint32(len(m.lengths)), data, &m.lengths, &m.strides, &m.box, &m.steps, 0, swizzle128, promote128, 0)
	if status != driver.Success {
		return fmt.Errorf("encoding a tensor map of %v with strides %v: CUDA error %d", m.lengths, m.strides, status)
	}
	return nil
}

package lanes

import (
	"unsafe"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/sdk"
)

// A twin does an operation in Go, given its operands' addresses. The accumulator is at f.self.
type twin func(f *frame, a, b sdk.Ptr, in *instruction)

// twinOf returns an operation's twin.
func twinOf(o operation) twin {
	plain := plainTwin(o)
	if o.scalars == 0 && o.swap == 0 {
		return plain
	}
	size := o.dtype.Size()
	return func(f *frame, a, b sdk.Ptr, in *instruction) {
		operands := [2]sdk.Ptr{a, b}
		for i := range operands {
			if o.scalars>>i&1 != 0 {
				operands[i] = repeat(f.spareAt(i), operands[i], size, 4*f.width)
			}
		}
		if o.swap != 0 {
			f.copyBlock(f.spareAt(2), f.self)
			f.copyBlock(f.self, operands[o.swap-1])
			operands[o.swap-1] = f.spareAt(2)
		}
		plain(f, operands[0], operands[1], in)
	}
}

func (f *frame) spareAt(i int) sdk.Ptr { return sdk.Ptr(unsafe.Pointer(&f.spare[i])) }

func (f *frame) copyBlock(dst, src sdk.Ptr) { copy(lanesAt[byte](f, dst), lanesAt[byte](f, src)) }

// repeat fills bytes at dst with the element of the given size at src, and returns dst.
func repeat(dst, src sdk.Ptr, size, bytes int) sdk.Ptr {
	pattern := read(src, size)
	for bits := 8 * size; bits < 64; bits *= 2 {
		pattern |= pattern << bits
	}
	words := slice[uint64](dst, bytes/8)
	for i := range words {
		words[i] = pattern
	}
	return dst
}

func read(p sdk.Ptr, size int) uint64 {
	switch size {
	case 1:
		return uint64(*at[uint8](p))
	case 2:
		return uint64(*at[uint16](p))
	case 4:
		return uint64(*at[uint32](p))
	default:
		return *at[uint64](p)
	}
}

func write(p sdk.Ptr, size int, bits uint64) {
	switch size {
	case 1:
		*at[uint8](p) = uint8(bits)
	case 2:
		*at[uint16](p) = uint16(bits)
	case 4:
		*at[uint32](p) = uint32(bits)
	default:
		*at[uint64](p) = bits
	}
}

func plainTwin(o operation) twin {
	switch o.kind {
	case load:
		return loadTwin(o.dtype)
	case store:
		return storeTwin(o.dtype)
	case spill:
		return func(f *frame, a, _ sdk.Ptr, _ *instruction) { f.copyBlock(a, f.self) }
	case prefetch:
		return func(*frame, sdk.Ptr, sdk.Ptr, *instruction) {}
	case gather:
		if o.dtype == dtype.U32 {
			return gatherTwin[int32]
		}
		return gatherTwin[int64]
	case scatter:
		return scatterTwin(o.dtype.Size())
	case seed:
		return func(_ *frame, a, b sdk.Ptr, _ *instruction) { repeat(a, b, o.dtype.Size(), lineBytes) }
	case nextBlock:
		return nextBlockTwin
	case nextRow:
		return nextRowTwin
	case halt:
		return func(f *frame, _, _ sdk.Ptr, _ *instruction) { f.next = 0 }
	default:
		return arithmeticTwin(o)
	}
}

func gatherTwin[T int32 | int64](f *frame, a, _ sdk.Ptr, _ *instruction) {
	x := lanesAt[T](f, f.self)
	for i, offset := range x {
		x[i] = *at[T](a.Add(int(offset)))
	}
}

func scatterTwin(size int) twin {
	return func(f *frame, a, b sdk.Ptr, _ *instruction) {
		addresses, values := lanesAt[sdk.Ptr](f, a), lanesAt[uint64](f, b)
		for i, chosen := range lanesAt[uint64](f, f.self) {
			if chosen != 0 {
				write(addresses[i], size, values[i])
			}
		}
	}
}

func nextBlockTwin(f *frame, steps, _ sdk.Ptr, in *instruction) {
	cursors, _ := f.cursors()
	for i, step := range slice[sdk.Ptr](steps, len(cursors)) {
		cursors[i] += step
	}
	if f.remaining -= f.width; f.remaining > 0 {
		f.next = f.next.Add(-instructionBytes - in.imm)
	}
}

func nextRowTwin(f *frame, steps, _ sdk.Ptr, in *instruction) {
	if f.rows--; f.rows == 0 {
		return
	}
	cursors, starts := f.cursors()
	for i, step := range slice[sdk.Ptr](steps, len(cursors)) {
		starts[i] += step
		cursors[i] = starts[i]
	}
	f.remaining = f.columns
	f.next = f.next.Add(-instructionBytes - in.imm)
}

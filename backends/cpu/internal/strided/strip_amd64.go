package strided

import "github.com/tenon/tenon/sdk"

// strip writes n rows of [stripBytes], pitch bytes apart. Element j of each comes from the
// contiguous run at src+offsets[j]. It prefetches what lies some bytes ahead of what it reads.
func strip(size int, dst sdk.Ptr, pitch int, src sdk.Ptr, offsets *[stripBytes]int, n, ahead int) {
	switch size {
	case 1:
		strip1(uintptr(dst), pitch, uintptr(src), offsets, n, ahead)
	case 2:
		strip2(uintptr(dst), pitch, uintptr(src), offsets, n, ahead)
	case 4:
		strip4(uintptr(dst), pitch, uintptr(src), offsets, n, ahead)
	default:
		strip8(uintptr(dst), pitch, uintptr(src), offsets, n, ahead)
	}
}

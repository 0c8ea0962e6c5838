package cpu

import "golang.org/x/sys/unix"

// Both of these are advice, and memory works all the same if the kernel refuses it.

func preferHugePages(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) }

// discard gives pages back to the system, and leaves them readable.
func discard(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }

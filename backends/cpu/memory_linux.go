package cpu

import "golang.org/x/sys/unix"

// preferHugePages spares a block most of its page faults and TLB misses.
func preferHugePages(block []byte) {
	_ = unix.Madvise(block, unix.MADV_HUGEPAGE) // a kernel without huge pages refuses, and the block works all the same
}

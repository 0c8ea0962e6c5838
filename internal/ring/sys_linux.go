package ring

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Without these seals, one process could shrink the file and make the other fault.
const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

func createMemory(bytes int) (*os.File, error) {
	fd, err := unix.MemfdCreate("tenon", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	if err = file.Truncate(int64(bytes)); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func mapMemory(file *os.File, bytes int) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if has, err := unix.FcntlInt(file.Fd(), unix.F_GET_SEALS, 0); err != nil || has&seals != seals || info.Size() != int64(bytes) {
		return nil, errors.New("the file is not a sealed segment of the agreed size")
	}
	return unix.Mmap(int(file.Fd()), 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func unmapMemory(memory []byte) error { return unix.Munmap(memory) }

// The operations of futex(2), without the flag that keeps them within a process.
const (
	opWait = 0
	opWake = 1
)

// futexWait sleeps if word holds value. It may return for no reason, so callers loop.
func futexWait(word *atomic.Uint32, value uint32) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWait, uintptr(value), 0, 0, 0)
}

func futexWake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWake, 1)
}

func currentCore() (core uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return core
}

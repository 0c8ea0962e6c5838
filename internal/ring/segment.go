package ring

import (
	"fmt"
	"os"
	"time"
	"unsafe"
)

// A Segment is memory that two processes share: a ring each way, and a bulk area that is theirs to divide.
type Segment struct {
	memory []byte
	rings  *[2]ring
	// Bulk starts on a page.
	Bulk []byte
}

const ringsBytes = int(unsafe.Sizeof([2]ring{}))

// Create returns a file to [Map] and to hand to a child process. It has no name, so
// no other user can open it and it goes when its last holder does. Its size cannot change.
func Create(bulkBytes int) (*os.File, error) {
	file, err := createMemory(bulkBytes + ringsBytes)
	if err != nil {
		return nil, fmt.Errorf("creating shared memory: %w", err)
	}
	return file, nil
}

// Map maps a file from [Create]. The file may then be closed.
func Map(file *os.File, bulkBytes int) (*Segment, error) {
	memory, err := mapMemory(file, bulkBytes+ringsBytes)
	if err != nil {
		return nil, fmt.Errorf("mapping shared memory: %w", err)
	}
	rings := (*[2]ring)(unsafe.Pointer(&memory[bulkBytes]))
	return &Segment{memory: memory, rings: rings, Bulk: memory[:bulkBytes:bulkBytes]}, nil
}

// Parent returns the creator's end of the rings, which polls for so long.
func (s *Segment) Parent(spin time.Duration) *Conn {
	return &Conn{in: &s.rings[0], out: &s.rings[1], spin: spin}
}

// Child returns the other end.
func (s *Segment) Child(spin time.Duration) *Conn {
	return &Conn{in: &s.rings[1], out: &s.rings[0], spin: spin}
}

// Unmap releases the memory, which nothing may touch afterwards.
func (s *Segment) Unmap() error { return unmapMemory(s.memory) }

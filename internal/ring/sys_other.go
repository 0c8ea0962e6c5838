//go:build !linux

package ring

import (
	"errors"
	"os"
	"sync/atomic"
)

// No segment can be made here, so nothing reaches the calls that would use one.

func createMemory(int) (*os.File, error)      { return nil, errors.ErrUnsupported }
func mapMemory(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }
func unmapMemory([]byte) error                { return errors.ErrUnsupported }
func futexWait(*atomic.Uint32, uint32)        {}
func futexWake(*atomic.Uint32)                {}
func currentCore() uint32                     { return 0 }

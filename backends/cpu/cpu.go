// Package cpu is the backend for the machine's own processor. Import it for its side effect:
//
//	import _ "github.com/tenon/tenon/backends/cpu"
//
// It uses AVX-512 or AVX2 where the processor has them, and portable Go elsewhere.
// The environment variable TENON_CPU chooses otherwise: reference, go, avx2 or avx512.
//
// It runs GOMAXPROCS threads, which by default follows a container's CPU quota.
// Results have the same bits for any number of threads.
package cpu

import (
	"cmp"
	"os"
	"runtime"

	"github.com/hashicorp/go-hclog"
	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/tiled"
	"github.com/tenon/tenon/backends/cpu/internal/workers"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
	"github.com/tenon/tenon/sdk/reference"
)

func init() { sdk.Register(Backend{}) }

// Backend is the [sdk.Backend] named "cpu". It has one device.
type Backend struct{}

// Name implements [sdk.Backend].
func (Backend) Name() string { return "cpu" }

// Devices implements [sdk.Backend].
func (Backend) Devices() ([]core.DeviceInfo, error) {
	level, err := configuredLevel()
	if err != nil {
		return nil, err
	}
	return []core.DeviceInfo{{
		Name:        cmp.Or(cpuid.CPU.BrandName, runtime.GOARCH),
		Arch:        level.String(),
		MemoryBytes: memoryLimit(),
		Rank:        core.RankCPU,
	}}, nil
}

// Open implements [sdk.Backend].
func (Backend) Open(index int, log hclog.Logger) (sdk.Device, error) {
	if index != 0 {
		return nil, op.Errorf(core.ErrUnsupported, "the cpu backend has no device %d", index)
	}
	level, err := configuredLevel()
	if err != nil {
		return nil, err
	}
	if level == isa.Reference {
		return reference.Device{}, nil
	}
	threads := runtime.GOMAXPROCS(0)
	log.Debug("opened the processor", "arch", level, "threads", threads)
	return newDevice(level, threads), nil
}

func configuredLevel() (isa.Level, error) {
	level, err := isa.Parse(os.Getenv("TENON_CPU"))
	if err != nil {
		return 0, op.Errorf(core.ErrArgument, "TENON_CPU: %v", err)
	}
	return level, nil
}

// A device is the reference, with faster primitives in place of its own.
type device struct {
	reference.Device
	level  isa.Level
	policy core.BlockPolicy
	pool   *workers.Pool
	heap   heap
	maps   tiled.Library
}

func newDevice(level isa.Level, threads int) *device {
	d := &device{
		level:  level,
		policy: blockPolicy{level: level, threads: threads},
		pool:   workers.New(threads),
		heap:   heap{room: memoryLimit(), owners: map[sdk.Ptr]*mapping{}},
	}
	d.maps.Engine = tiled.Engine{Level: level, Policy: d.policy, Pool: d.pool}
	return d
}

func (d *device) BlockPolicy() core.BlockPolicy { return d.policy }

func (d *device) Close() error {
	d.pool.Close()
	return nil
}

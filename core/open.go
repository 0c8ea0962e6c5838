package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/process"
)

// Open starts a backend in a process of its own, and opens one of its devices.
// The device outlives ctx, and lasts until [Device.Close].
//
// The name is one of these, and all but the first may end in a colon and a device's index:
//   - "auto", for the best device that opens;
//   - a backend that the program imports, such as "cpu" or "nvidia";
//   - a backend whose executable, tenon-backend-NAME, is in a folder of
//     TENON_BACKEND_PATH, beside the program, or on PATH, in that order;
//   - the path of such an executable, which must have a separator.
//
// If the backend or the device is not there, the error is [ErrUnsupported] and says what is missing.
func Open(ctx context.Context, name string, opts ...OpenOption) (*Device, error) {
	device, err := open(ctx, name, opts)
	if failure, ok := errors.AsType[*Error](err); ok {
		return nil, failure.In(fmt.Sprintf("open(%q)", name))
	}
	return device, err
}

func open(ctx context.Context, name string, opts []OpenOption) (*Device, error) {
	options, err := newOpenOptions(ctx, opts)
	if err != nil {
		return nil, err
	}
	if name == "auto" {
		return openBest(ctx, options)
	}
	name, index := cutIndex(name)
	executable, err := process.Lookup(name)
	if err != nil {
		return nil, err
	}
	return startAndOpen(ctx, executable, index, options)
}

func cutIndex(name string) (string, int) {
	colon := strings.LastIndexByte(name, ':')
	if index, err := strconv.ParseUint(name[colon+1:], 10, 31); err == nil && colon >= 0 {
		return name[:colon], int(index)
	}
	return name, 0
}

// openBest tries every backend's devices, from the highest rank down.
func openBest(ctx context.Context, options openOptions) (*Device, error) {
	executables := process.Find()
	if len(executables) == 0 {
		return nil, op.Errorf(ErrUnsupported, "no backend was found: import tenon's backends package, or set TENON_BACKEND_PATH")
	}
	backends, errs := make([]*backend, len(executables)), make([]error, len(executables))
	inParallel(len(executables), func(i int) { backends[i], errs[i] = startBackend(ctx, executables[i], options) })
	// A process that is tried leaves the list.
	defer inParallel(len(backends), func(i int) {
		if backends[i] != nil {
			backends[i].stop(options)
		}
	})

	var reasons []string
	reject := func(level hclog.Level, name, reason string) {
		reasons = append(reasons, name+": "+reason)
		if ctx.Err() == nil {
			options.Log.Log(level, "a backend is unusable", "backend", name, "reason", reason)
		}
	}
	for i, b := range backends {
		if b == nil {
			reject(hclog.Warn, executables[i].Name, process.Cause(errs[i]))
		} else if len(b.devices) == 0 {
			reject(hclog.Debug, b.Name, b.process.Description.GetReason())
		}
	}
	for _, c := range rankDevices(backends) {
		var device *Device
		var err error
		if b := backends[c.backend]; b != nil {
			backends[c.backend] = nil
			device, err = b.open(ctx, c.index, options)
		} else {
			device, err = startAndOpen(ctx, executables[c.backend], c.index, options)
		}
		if err == nil {
			return device, nil
		}
		reject(hclog.Warn, fmt.Sprintf("%s:%d", executables[c.backend].Name, c.index), process.Cause(err))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, op.Errorf(ErrUnsupported, "no device opens:\n\t%s", strings.Join(reasons, "\n\t"))
}

func startAndOpen(ctx context.Context, executable process.Executable, index int, options openOptions) (*Device, error) {
	b, err := startBackend(ctx, executable, options)
	if err != nil {
		return nil, err
	}
	return b.open(ctx, index, options)
}

type candidate struct {
	backend, index int
	rank           DeviceRank
}

func rankDevices(backends []*backend) (candidates []candidate) {
	for i, b := range backends {
		if b == nil {
			continue
		}
		for index, device := range b.devices {
			candidates = append(candidates, candidate{i, index, device.Rank})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.rank, a.rank) })
	return candidates
}

func inParallel(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

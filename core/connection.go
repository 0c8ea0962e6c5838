package core

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core/dtype"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/process"
	"github.com/tenon/tenon/internal/wire"
	"github.com/tenon/tenon/internal/wire/controlpb"
)

// A connection is a device that is open in a backend's process, and what the backend says of it.
type connection struct {
	queue wire.Queue
	// name is the backend's, with any index but 0: "cpu", "nvidia:1".
	name  string
	info  DeviceInfo
	types TypeTable
	// casts has the pairs of [op.DirectCast], from and to.
	casts  map[[2]DType]Conversion
	policy remotePolicy
	// native has the dtypes of each operator that the backend specializes.
	native map[string]dtype.Set
	// memoryLimit is the user's limit, or else the device's memory, or else 0 for none.
	memoryLimit int
	log         hclog.Logger
	// close ends every wait on the queue. It may be called twice, and from any goroutine.
	close func() error
}

// A backend is a running process that has yet to open a device.
type backend struct {
	process.Executable
	process *process.Process
	devices []DeviceInfo
}

func startBackend(ctx context.Context, executable process.Executable, options openOptions) (*backend, error) {
	started, err := process.Start(ctx, executable, options.Config)
	if err != nil {
		return nil, err
	}
	b := &backend{Executable: executable, process: started}
	for _, device := range started.Description.GetDevices() {
		b.devices = append(b.devices, DeviceInfo{
			Name: device.GetName(), Arch: device.GetArch(),
			MemoryBytes: int(max(device.GetMemoryBytes(), 0)), Rank: DeviceRank(device.GetRank()),
		})
	}
	return b, nil
}

// stop ends a process that no caller has a device of.
func (b *backend) stop(options openOptions) {
	if err := b.process.Close(); err != nil {
		options.Log.Warn("stopping a backend", "error", err)
	}
}

// open hands the process over to a device, or else stops it.
func (b *backend) open(ctx context.Context, index int, options openOptions) (*Device, error) {
	conn, err := b.connect(ctx, index, options)
	if err != nil {
		b.stop(options)
		return nil, err
	}
	return newDevice(conn), nil
}

func (b *backend) connect(ctx context.Context, index int, options openOptions) (connection, error) {
	if len(b.devices) == 0 {
		return connection{}, op.Errorf(ErrUnsupported, "%s", cmp.Or(b.process.Description.GetReason(), "the backend has no device"))
	}
	if index >= len(b.devices) {
		return connection{}, op.Errorf(ErrUnsupported, "there is no device %d: the last is %d", index, len(b.devices)-1)
	}
	queue, opened, err := b.process.Open(ctx, index, options.memoryLimit)
	if err != nil {
		return connection{}, err
	}
	conn := connection{
		queue: queue, name: b.Name, info: b.devices[index], log: options.Log, close: b.process.Close,
		memoryLimit: cmp.Or(options.memoryLimit, b.devices[index].MemoryBytes),
	}
	if index > 0 {
		conn.name += ":" + strconv.Itoa(index)
	}
	conn.readTables(opened)
	conn.policy = remotePolicy{process: b.process, types: conn.types, limits: blockLimits(opened.GetLimits())}
	return conn, nil
}

// readTables passes over dtypes that the host does not know.
func (c *connection) readTables(opened *controlpb.OpenResponse) {
	known := func(numbers ...uint32) bool {
		return !slices.ContainsFunc(numbers, func(n uint32) bool { return dtype.All>>n&1 == 0 })
	}
	c.types, c.casts, c.native = make(TypeTable), make(map[[2]DType]Conversion), make(map[string]dtype.Set)
	for _, t := range opened.GetTypes() {
		if known(t.GetDtype(), t.GetAccumulator()) {
			c.types[DType(t.GetDtype())] = TypeInfo{
				Name: t.GetName(), Size: int(t.GetSize()), Align: int(t.GetAlign()),
				VectorWidth: int(t.GetVectorWidth()), Accumulator: DType(t.GetAccumulator()),
			}
		}
	}
	for _, cast := range opened.GetCasts() {
		if known(cast.GetFrom(), cast.GetTo()) {
			pair := [2]DType{DType(cast.GetFrom()), DType(cast.GetTo())}
			c.casts[pair] = Conversion{Route: CastRoute(cast.GetRoute()), Function: cast.GetFunction()}
		}
	}
	for operator, types := range opened.GetSpecializations() {
		c.native[operator] = dtype.Set(types) & dtype.All
	}
}

func blockLimits(limits *controlpb.BlockLimits) BlockLimits {
	return BlockLimits{
		WarpWidth: int(limits.GetWarpWidth()), MaxThreads: int(limits.GetMaxThreads()), MaxBlocks: int(limits.GetMaxBlocks()),
		SharedBytes: int(limits.GetSharedBytes()), Processors: int(limits.GetProcessors()),
	}
}

// A remotePolicy asks the policy that runs in the backend.
type remotePolicy struct {
	process *process.Process
	types   TypeTable
	limits  BlockLimits
}

func (p remotePolicy) Limits() BlockLimits { return p.limits }

// Launch returns the zero Launch for a problem that no tensor could pose, or if the backend does not answer.
func (p remotePolicy) Launch(problem Problem) (launch Launch) {
	if _, held := p.types[problem.DType]; !held || !possible(problem) {
		return Launch{}
	}
	text, err := json.Marshal(problem)
	if err == nil {
		text, err = p.process.Launch(text)
	}
	if err != nil || json.Unmarshal(text, &launch) != nil {
		return Launch{}
	}
	return launch
}

func possible(p Problem) bool {
	return min(p.Rows, p.Length) > 0 && op.CheckShape([]int{p.Rows, p.Length}) == nil &&
		min(p.Interleaved, p.Vector, p.Passes) >= 0 && p.Interleaved <= op.MaxElements && max(p.Vector, p.Passes) <= op.MaxNodes
}

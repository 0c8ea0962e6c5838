package process

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/ring"
	"github.com/tenon/tenon/internal/wire"
	"github.com/tenon/tenon/internal/wire/controlpb"
)

const (
	// exitWait is how long a backend whose carrier broke has to show how it died.
	exitWait = 300 * time.Millisecond
	// closeWait is how long one that is told to stop has before it is killed.
	closeWait = time.Second
	// reapWait bounds Close even if a driver holds the killed process in the kernel.
	reapWait = 3 * time.Second
	// queryWait bounds a query, which has no context and no work to wait for.
	queryWait = 5 * time.Second
)

// How long the host spins for a reply. A backend on the CPU needs the core back soon.
// One on an accelerator does not, and sits idle for as long as the host takes to wake.
const (
	cpuSpin         = 30 * time.Microsecond
	acceleratorSpin = 2 * time.Millisecond
)

// A Process is a running backend, as its host sees it.
type Process struct {
	Description *controlpb.DescribeResponse

	name    string
	log     hclog.Logger
	child   *child
	client  *plugin.Client
	control controlpb.BackendClient

	segment   *ring.Segment // nil without shared memory
	needsRing bool
	queue     *wire.Client // nil until Open

	// alive ends when the backend is lost or closed, with the error for all later calls.
	alive context.Context
	end   context.CancelCauseFunc

	closing  sync.Once
	closeErr error
}

// Open readies one of the described devices. It may be called once, and not while Close runs.
func (p *Process) Open(ctx context.Context, index, memoryLimit int) (wire.Queue, *controlpb.OpenResponse, error) {
	opened, err := p.control.Open(ctx, &controlpb.OpenRequest{
		Index: int64(index), MemoryLimit: int64(memoryLimit), SharedMemory: p.segment != nil,
	})
	if err != nil {
		return nil, nil, p.explain(ctx, err)
	}
	if failure := opened.GetFailure(); failure != nil {
		return nil, nil, &op.Error{Kind: wire.ErrorKind(uint64(failure.GetKind())), Cause: failure.GetCause()}
	}
	link := wire.Link{Alive: p.alive, Abort: p.abort}
	switch {
	case opened.GetSharedMemory() && p.segment != nil:
		spin := cpuSpin
		if p.Description.GetDevices()[index].GetRank() > 0 {
			spin = acceleratorSpin
		}
		link.Carrier, link.Staging = p.segment.Parent(spin), p.segment.Bulk
	case p.needsRing:
		return nil, nil, op.Errorf(op.ErrUnsupported, "%s is ring, but backend %s cannot share memory here", envCarrier, p.name)
	default:
		stream, err := p.control.Carry(p.alive)
		if err != nil {
			return nil, nil, p.explain(ctx, err)
		}
		link.Carrier = &streamCarrier{stream: stream}
	}
	p.queue = wire.NewClient(link)
	return p.queue, opened, p.startTrace()
}

// Launch queries the open device's block policy.
func (p *Process) Launch(problem []byte) (launch []byte, err error) {
	ctx, cancel := context.WithTimeout(p.alive, queryWait)
	defer cancel()
	response, err := p.control.Launch(ctx, &controlpb.LaunchRequest{Problem: problem})
	return response.GetLaunch(), err
}

// explain returns the reason for a failed control call.
func (p *Process) explain(ctx context.Context, err error) error {
	// gRPC can see a deadline pass just before the context does.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p.abort(err)
	return context.Cause(p.alive)
}

// abort gives up on a backend. A broken carrier is mostly the first sign of an exit, which is the better cause.
func (p *Process) abort(err error) {
	select {
	case <-p.alive.Done():
	case <-time.After(exitWait):
		p.lose(fmt.Sprintf("broke its connection (%v)", err))
		p.child.kill()
	}
}

func (p *Process) lose(how string) {
	p.end(op.Errorf(op.ErrBackendLost, "backend %s %s%s", p.name, how, p.child.output.lastWords()))
}

// Close ends every wait, stops the process without finishing its queue, and returns in bounded time.
func (p *Process) Close() error {
	p.closing.Do(func() {
		p.end(op.Errorf(op.ErrBackendLost, "the device is closed"))
		released := make(chan error, 1)
		go func() { released <- p.release() }()
		select {
		case p.closeErr = <-released:
		case <-time.After(reapWait):
			p.closeErr = errors.New("backend " + p.name + " was killed, but has yet to exit")
		}
	})
	return p.closeErr
}

func (p *Process) release() error {
	// go-plugin's Kill first asks the plugin to stop, and waits for ever on a frozen one.
	defer time.AfterFunc(closeWait, p.child.kill).Stop()
	defer p.child.kill()
	if p.client != nil {
		p.client.Kill()
	}
	if p.queue != nil {
		p.queue.Wait()
	}
	if p.segment != nil {
		return p.segment.Unmap()
	}
	return nil
}

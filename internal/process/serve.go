package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/ring"
	"github.com/tenon/tenon/internal/wire"
	"github.com/tenon/tenon/internal/wire/controlpb"
)

// backendSpin is how long a backend spins for a command. It covers a host that wakes, reads a result and answers.
const backendSpin = 200 * time.Microsecond

// A Backend is what [Serve] offers to a host.
type Backend interface {
	Describe() *controlpb.DescribeResponse
	// Open gets the memory that tensors will pass through, or nil.
	Open(request *controlpb.OpenRequest, staging []byte, log hclog.Logger) (Device, *controlpb.OpenResponse, error)
}

// A Device is an open device. Only Launch is called from other goroutines than Serve's.
type Device interface {
	wire.Handler
	Launch(problem []byte) (launch []byte, err error)
	Close() error
}

// Serve makes this process a plugin, and exits when the host is done with it or dies.
// It locks the calling goroutine to its thread, and calls the backend from there.
func Serve(backend Backend) {
	if !isChild {
		fmt.Fprintf(os.Stderr, "This is a tenon backend, which programs start for themselves. Put it in a folder of %s or PATH.\n", envPath)
		os.Exit(2)
	}
	runtime.LockOSThread()
	watchHost(func() {
		_ = os.RemoveAll(os.Getenv(plugin.EnvUnixSocketDir)) // it is still there if the host died while connecting
		os.Exit(1)
	})
	// go-plugin reroutes os.Stderr through gRPC, where a dying process's last lines would be lost.
	stderr := os.Stderr
	log := hclog.New(&hclog.LoggerOptions{Output: stderr, Level: logLevel(), JSONFormat: true})
	s := &service{backend: backend, log: log, jobs: make(chan func() error), stopped: make(chan struct{})}
	go func() {
		defer close(s.stopped)
		plugin.Serve(&plugin.ServeConfig{
			HandshakeConfig: handshake,
			Plugins:         plugin.PluginSet{pluginName: &grpcPlugin{server: s}},
			GRPCServer:      plugin.DefaultGRPCServer,
			Logger:          log,
		})
	}()
	if err := s.work(); err != nil {
		fmt.Fprintln(stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A service answers the control calls, by handing jobs to the device's goroutine.
type service struct {
	controlpb.UnimplementedBackendServer
	backend Backend
	log     hclog.Logger
	// segment is never closed: if it did not arrive, its number is some other file's.
	segment *os.File
	jobs    chan func() error
	stopped chan struct{}
	device  atomic.Pointer[Device]
}

func (s *service) work() error {
	for {
		select {
		case job := <-s.jobs:
			if err := job(); err != nil {
				return err
			}
		case <-s.stopped:
			if device := s.device.Load(); device != nil {
				return (*device).Close()
			}
			return nil
		}
	}
}

// do runs a job on the device's goroutine, and waits for it.
func (s *service) do(job func() error) {
	done := make(chan struct{})
	s.jobs <- func() error {
		defer close(done)
		return job()
	}
	<-done
}

func (s *service) Describe(context.Context, *controlpb.DescribeRequest) (description *controlpb.DescribeResponse, _ error) {
	s.do(func() error {
		// Programs that the backend runs are not plugins.
		err := errors.Join(os.Unsetenv(envCookie), os.Unsetenv(envLinked))
		description = s.backend.Describe()
		return err
	})
	return description, nil
}

func (s *service) Open(_ context.Context, request *controlpb.OpenRequest) (response *controlpb.OpenResponse, _ error) {
	if s.device.Load() != nil {
		return nil, errors.New("a device is already open")
	}
	var carrier io.ReadWriteCloser
	var staging []byte
	if request.GetSharedMemory() {
		carrier, staging = s.mapSegment()
	}
	s.do(func() error {
		device, opened, err := s.backend.Open(request, staging, s.log)
		if err != nil {
			failure := op.AsError(err, op.ErrUnsupported)
			response = &controlpb.OpenResponse{Failure: &controlpb.Failure{Kind: uint32(failure.Kind), Cause: Cause(err)}}
			return nil
		}
		s.device.Store(&device)
		response = opened
		response.SharedMemory = carrier != nil
		return nil
	})
	if response.GetSharedMemory() {
		s.jobs <- s.commands(carrier, staging)
	}
	return response, nil
}

// mapSegment returns nils if the host's segment did not arrive, as through a script that closes descriptors.
func (s *service) mapSegment() (io.ReadWriteCloser, []byte) {
	s.segment = os.NewFile(segmentFD, "shared memory")
	segment, err := ring.Map(s.segment, wire.StagingBytes)
	if err != nil {
		s.log.Debug("commands will go over gRPC", "reason", err)
		return nil, nil
	}
	return segment.Child(backendSpin), segment.Bulk
}

func (s *service) Carry(stream controlpb.Backend_CarryServer) error {
	if s.device.Load() == nil {
		return errNoDevice
	}
	s.do(s.commands(&streamCarrier{stream: stream}, nil))
	return nil
}

// commands returns the job that obeys the host until it hangs up.
func (s *service) commands(carrier io.ReadWriteCloser, staging []byte) func() error {
	return func() error {
		// A process with a GPU can be slow to exit, and the host should hear sooner.
		defer carrier.Close()
		return wire.Serve(carrier, staging, *s.device.Load())
	}
}

func (s *service) Launch(_ context.Context, request *controlpb.LaunchRequest) (*controlpb.LaunchResponse, error) {
	device := s.device.Load()
	if device == nil {
		return nil, errNoDevice
	}
	launch, err := (*device).Launch(request.GetProblem())
	return &controlpb.LaunchResponse{Launch: launch}, err
}

var errNoDevice = errors.New("no device is open")

// Cause returns an error's text without the prefix and kind that the host will put before it.
func Cause(err error) string {
	if typed, ok := errors.AsType[*op.Error](err); ok {
		return strings.Replace(err.Error(), typed.Error(), typed.Cause, 1)
	}
	return err.Error()
}

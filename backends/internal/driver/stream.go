package driver

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/tenon/tenon/sdk"
)

// A write of at most smallWrite bytes goes through the stream's staging memory.
const (
	smallWrite   = 64 << 10
	stagingBytes = 1 << 20
)

// Extras are the optional interfaces that a [Stream] adds to a device.
type Extras interface {
	sdk.Recorder
	sdk.Pinner
	sdk.Timer
}

// A Stream orders work on the calling thread's current device. It has the methods of a [gpu.Runtime] but Load.
type Stream struct {
	API    *API
	Handle Handle

	// staging is page-locked. Its length is what queued writes may still read.
	staging []byte
	pinned  [][]byte
	modules []Handle
	// The first marks of the events are in use.
	events []Handle
	marks  int
}

// NewStream returns a stream on the current device.
func (api *API) NewStream() (*Stream, error) {
	s := &Stream{API: api}
	if err := api.Check("creating a stream", api.CreateStream(&s.Handle, StreamNonBlocking)); err != nil {
		return nil, err
	}
	var staging *byte
	if err := api.Check("allocating staging memory", api.AllocHost(&staging, stagingBytes, 0)); err != nil {
		api.DestroyStream(s.Handle)
		return nil, err
	}
	s.staging = unsafe.Slice(staging, stagingBytes)[:0]
	return s, nil
}

// Alloc implements [sdk.Memory].
func (s *Stream) Alloc(bytes int) (sdk.Ptr, error) {
	var block sdk.Ptr
	status := s.API.Alloc(&block, bytes)
	return block, s.API.Check(fmt.Sprintf("allocating %d bytes", bytes), status)
}

// Free implements [sdk.Memory].
func (s *Stream) Free(block sdk.Ptr, _ int) error {
	return s.API.Check("freeing memory", s.API.Free(block))
}

// Write implements [sdk.Memory]. A small write does not wait for earlier work.
func (s *Stream) Write(dst sdk.Ptr, src []byte) error {
	if len(src) > smallWrite || len(src) > cap(s.staging)-len(s.staging) {
		return s.finishCopy(src, s.API.CopyToDevice(dst, src, len(src), s.Handle))
	}
	start := len(s.staging)
	s.staging = append(s.staging, src...)
	return s.API.Check("copying memory", s.API.CopyToDevice(dst, s.staging[start:], len(src), s.Handle))
}

// Read implements [sdk.Memory].
func (s *Stream) Read(dst []byte, src sdk.Ptr) error {
	return s.finishCopy(dst, s.API.CopyToHost(dst, src, len(dst), s.Handle))
}

func (s *Stream) finishCopy(host []byte, queued Status) error {
	defer runtime.KeepAlive(host)
	if err := s.API.Check("copying memory", queued); err != nil {
		return err
	}
	return s.Sync()
}

// Sync waits for all work. A kernel's fault, such as an illegal address, comes out here or from a later call.
func (s *Stream) Sync() error {
	s.staging = s.staging[:0]
	return s.API.Check("running kernels", s.API.SyncStream(s.Handle))
}

// Pin implements [sdk.Pinner].
func (s *Stream) Pin(memory []byte) error {
	if err := s.API.Check("page-locking memory", s.API.RegisterHost(memory, len(memory), 0)); err != nil {
		return err
	}
	s.pinned = append(s.pinned, memory)
	return nil
}

// LoadFunction loads a module until the stream is closed, and returns one of its kernels.
func (s *Stream) LoadFunction(image []byte, name string) (Handle, error) {
	var module, function Handle
	if err := s.API.Check("loading a module", s.API.LoadModule(&module, image)); err != nil {
		return 0, err
	}
	s.modules = append(s.modules, module)
	status := s.API.FindFunction(&function, module, name)
	return function, s.API.Check("finding "+name, status)
}

// Close waits for all work, and releases what the stream holds.
func (s *Stream) Close() error {
	err := s.Sync()
	status := cmp.Or(s.API.FreeHost(s.staging[:1]), s.API.DestroyStream(s.Handle))
	for _, memory := range s.pinned {
		status = cmp.Or(status, s.API.UnregisterHost(memory))
	}
	for _, event := range s.events {
		status = cmp.Or(status, s.API.DestroyEvent(event))
	}
	for _, module := range s.modules {
		status = cmp.Or(status, s.API.UnloadModule(module))
	}
	return errors.Join(err, s.API.Check("closing the device", status))
}

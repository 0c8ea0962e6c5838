// Package wire is the protocol between a host and a backend process.
package wire

import (
	"context"

	"github.com/tenon/tenon/core/op"
)

// A Handle names an allocation. The host numbers them, from 1, and never uses one twice.
type Handle uint64

// A PlanID names a plan. The host numbers them, from 1, and never uses one twice.
type PlanID uint64

// A Place is a byte offset into an allocation.
type Place struct {
	Handle Handle
	Offset int
}

// MemoryStats counts a device's memory, in bytes.
type MemoryStats struct {
	InUse, Pooled, Peak int
}

// A Queue is the host's end of an open device. It is safe for many goroutines,
// and the backend obeys calls in the order in which they were made.
//
// Run and Write wait while the backend is far behind, which paces all the rest. The methods
// that take no context never wait, and fail only with [op.ErrBackendLost]. None keeps a slice that it is given.
type Queue interface {
	Define(id PlanID, plan *op.Plan) error
	Forget(id PlanID) error
	// Run has a place for each of the plan's arguments and results. Those of results are new handles.
	Run(ctx context.Context, id PlanID, places []Place) error
	Alloc(handle Handle, bytes int) error
	Free(handle Handle) error
	// Write is done with src when it returns.
	Write(ctx context.Context, dst Place, src []byte) error
	// Read waits for the work that src depends on, and returns its failure if it has one. dst may be empty.
	Read(ctx context.Context, dst []byte, src Place) error
	// Sync waits for all work.
	Sync(ctx context.Context) error
	Stats(ctx context.Context) (MemoryStats, error)
}

// A Handler is the backend's end of a [Queue]. One goroutine calls it, and it keeps no slice.
// A long Write or Read arrives as several.
//
// An error from a handler is fatal: the backend logs it and exits.
type Handler interface {
	Define(id PlanID, plan *op.Plan) error
	Forget(id PlanID) error
	Run(id PlanID, places []Place) error
	Alloc(handle Handle, bytes int) error
	Free(handle Handle) error
	Write(dst Place, src []byte) error
	// Read returns the allocation's own failure, which goes to the host, apart from a fatal one.
	Read(dst []byte, src Place) (failure *op.Error, err error)
	Sync() error
	Stats() MemoryStats
	// Idle is called once when no command has come for a few seconds.
	Idle() error
	// Trace starts a record of the device's work, in a file. It comes before any other call, or never.
	Trace(path string) error
}

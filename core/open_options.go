package core

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/process"
)

// An OpenOption changes how [Open] and [Backends] start a backend.
type OpenOption func(*openOptions)

type openOptions struct {
	process.Config
	memoryLimit int
}

// WithLogger sends the host's and the backend's logs to log. The default
// writes to standard error, at the level of TENON_LOG or else for warnings.
func WithLogger(log hclog.Logger) OpenOption { return func(o *openOptions) { o.Log = log } }

// WithMemoryLimit bounds the bytes that the device holds for tensors. Work that needs
// more fails with [ErrOutOfMemory]. The default, and 0, is all the device's memory.
func WithMemoryLimit(bytes int) OpenOption { return func(o *openOptions) { o.memoryLimit = bytes } }

// WithSHA256 refuses to run an executable that lacks the given digest, in hexadecimal
// as sha256sum prints it. A linked backend's executable is the program's own.
func WithSHA256(digest string) OpenOption { return func(o *openOptions) { o.SHA256 = &digest } }

// WithEnv sets NAME=value entries in the backend's environment, over those that it inherits.
func WithEnv(entries ...string) OpenOption {
	return func(o *openOptions) { o.Env = append(o.Env, entries...) }
}

func newOpenOptions(ctx context.Context, opts []OpenOption) (options openOptions, err error) {
	for _, apply := range opts {
		if apply != nil {
			apply(&options)
		}
	}
	if options.Log == nil {
		options.Log = process.DefaultLogger()
	}
	switch {
	case ctx == nil:
		return options, op.Errorf(ErrArgument, "the context is nil")
	case options.memoryLimit < 0:
		return options, op.Errorf(ErrArgument, "the memory limit %d is negative", options.memoryLimit)
	default:
		return options, ctx.Err()
	}
}

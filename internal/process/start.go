package process

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/internal/ring"
	"github.com/tenon/tenon/internal/wire"
	"github.com/tenon/tenon/internal/wire/controlpb"
)

// A Config says how to start a backend.
type Config struct {
	Log hclog.Logger
	// Env has NAME=value entries that override the host's environment.
	Env []string
	// SHA256, unless it is nil, is the digest in hexadecimal that the executable must have.
	SHA256 *string
}

// Start runs a backend and asks what devices it has. The process outlives ctx.
func Start(ctx context.Context, executable Executable, config Config) (*Process, error) {
	if isChild {
		return nil, op.Errorf(op.ErrUnsupported, "this process is itself a backend: open devices from main, not from a package's init")
	}
	path, err := executable.file()
	if err == nil && config.SHA256 != nil {
		err = verify(path, *config.SHA256)
	}
	if err != nil {
		return nil, op.AsError(err, op.ErrUnsupported)
	}
	p := &Process{name: executable.Name, log: config.Log.Named(executable.Name)}
	p.alive, p.end = context.WithCancelCause(context.Background())
	p.child = newChild(path, p.name, &transcript{log: p.log}, func(how string) { p.lose("ended with " + how) })
	p.child.cmd.Env = environment(executable, config)
	if err = p.share(); err == nil {
		err = p.connect(ctx)
	}
	if err != nil {
		p.child.kill()
		_ = p.Close() // the first error is the one to report
		return nil, err
	}
	return p, nil
}

// verify stands in for go-plugin's SecureConfig, which does not see the path that a custom runner starts.
func verify(path, want string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); !strings.EqualFold(got, want) {
		return op.Errorf(op.ErrArgument, "the SHA-256 checksum of %s is %s, not the pinned %q", path, got, want)
	}
	return nil
}

// environment returns the child's variables. Of two with one name, the later counts.
func environment(executable Executable, config Config) []string {
	serve := ""
	if executable.Path == "" {
		serve = executable.Name
	}
	return slices.Concat(os.Environ(), []string{envLog + "=" + config.Log.GetLevel().String()}, config.Env, []string{envLinked + "=" + serve})
}

func lookupEnv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// share makes the memory to offer the child, where the system and TENON_CARRIER allow.
func (p *Process) share() (err error) {
	switch carrier := lookupEnv(p.child.cmd.Env, envCarrier); carrier {
	case "grpc":
		return nil
	case "ring":
		p.needsRing = true
	case "":
	default:
		return op.Errorf(op.ErrArgument, "%s is %q: want ring or grpc", envCarrier, carrier)
	}
	if p.child.segment, err = ring.Create(wire.StagingBytes); err == nil {
		p.segment, err = ring.Map(p.child.segment, wire.StagingBytes)
	}
	if err != nil {
		p.log.Debug("commands will go over gRPC", "reason", err)
	}
	return nil
}

func (p *Process) connect(ctx context.Context) error {
	// go-plugin's start takes no context, but it ends with the process.
	defer context.AfterFunc(ctx, p.child.kill)()
	var socketDir string
	defer func() {
		// With the socket unlinked, no one else can connect, and no crash can leave it behind.
		_ = os.RemoveAll(socketDir)
		_ = p.child.segment.Close()
	}()
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugin.PluginSet{pluginName: &grpcPlugin{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		AutoMTLS:         needsTLS,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketFolder()},
		Logger:           p.log,
		SyncStdout:       &lineWriter{emit: p.child.output.add},
		SyncStderr:       &lineWriter{emit: p.child.output.add},
		SkipHostEnv:      true, // go-plugin would put it last, over the caller's entries
		RunnerFunc: func(_ hclog.Logger, spec *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			p.child.cmd.Env = append(p.child.cmd.Env, spec.Env...)
			return p.child, nil
		},
	})
	if _, err := p.client.Start(); err != nil {
		return p.explainStart(ctx, err)
	}
	protocol, err := p.client.Client()
	if err != nil {
		return p.explain(ctx, err)
	}
	control, err := protocol.Dispense(pluginName)
	if err != nil {
		return p.explain(ctx, err)
	}
	p.control = control.(controlpb.BackendClient)
	if p.Description, err = p.control.Describe(ctx, &controlpb.DescribeRequest{}); err != nil {
		return p.explain(ctx, err)
	}
	return ctx.Err()
}

// explainStart returns the reason for a failed handshake. The host offers the
// protocol versions that it speaks, and the backend names one of them or else its own.
func (p *Process) explainStart(ctx context.Context, err error) error {
	switch version := p.child.version.Load(); {
	case ctx.Err() != nil || version == nil && p.alive.Err() != nil:
		return p.explain(ctx, err)
	case version != nil && *version != strconv.Itoa(wire.Version):
		return op.Errorf(op.ErrUnsupported, "backend %s speaks protocol version %s, and this program version %d: rebuild the older with a newer tenon",
			p.name, *version, wire.Version)
	default:
		return op.Errorf(op.ErrUnsupported, "backend %s did not start: %v%s", p.name, err, p.child.output.lastWords())
	}
}

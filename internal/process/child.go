package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-plugin/runner"
)

// A child is the operating system's process, as go-plugin's runner. It is
// there to choose what the process inherits, and to learn at once of its exit.
type child struct {
	cmd *exec.Cmd
	// kill may be called at any time, even before Start.
	kill   context.CancelFunc
	output *transcript
	// segment is the shared memory to hand over, or nil.
	segment *os.File
	// onExit hears how the process ended, before exited is closed.
	onExit func(how string)
	exited chan struct{}

	// go-plugin takes the first line of stdout for the handshake, so it is shown no other.
	handshakeOut *io.PipeReader
	handshakeIn  *io.PipeWriter
	// version is the protocol that the handshake named, or nil before it.
	version atomic.Pointer[string]
}

var _ runner.Runner = (*child)(nil)

// handshakeLine may follow text that a package's init printed without a newline.
var handshakeLine = regexp.MustCompile(`1\|(\d+)\|(?:unix|tcp)\|.*`)

func newChild(path, name string, output *transcript, onExit func(string)) *child {
	ctx, kill := context.WithCancel(context.Background())
	c := &child{cmd: exec.CommandContext(ctx, path), kill: kill, output: output, onExit: onExit, exited: make(chan struct{})}
	c.handshakeOut, c.handshakeIn = io.Pipe()
	c.cmd.Args[0] = executablePrefix + name
	// go-plugin would hand over the host's own input. A nil one needs /dev/null, which an empty container lacks.
	c.cmd.Stdin = strings.NewReader("")
	// A process that the child started may hold its output open after it dies.
	c.cmd.WaitDelay = 100 * time.Millisecond
	return c
}

func (c *child) Start(context.Context) error {
	// A killed host would orphan its plugin, and Pdeathsig follows a thread. So the child watches a pipe.
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer watched.Close()
	detach(c.cmd, watched, c.segment)
	stdout, stderr := &lineWriter{emit: c.sift}, &lineWriter{emit: c.output.add}
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	if err := c.cmd.Start(); err != nil {
		return errors.Join(err, lifeline.Close())
	}
	go func() {
		defer c.handshakeIn.Close()
		defer close(c.exited)
		defer lifeline.Close()
		_ = c.cmd.Wait() // ProcessState says the same, and covers a clean exit too
		stdout.flush()
		stderr.flush()
		c.onExit(c.cmd.ProcessState.String())
	}()
	return nil
}

func (c *child) sift(line string) {
	if greeting := handshakeLine.FindStringSubmatch(line); greeting != nil && c.version.CompareAndSwap(nil, &greeting[1]) {
		fmt.Fprintln(c.handshakeIn, greeting[0])
		return
	}
	c.output.add(line)
}

// Wait has no error for go-plugin to log: callers get the cause from onExit.
func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) Kill(context.Context) error {
	c.kill()
	return nil
}

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Name() string                  { return c.cmd.Args[0] }
func (c *child) Stdout() io.ReadCloser         { return c.handshakeOut }
func (*child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (*child) Diagnose(context.Context) string { return "" }

func (*child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

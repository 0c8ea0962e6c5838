package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tenon/tenon/core/op"
)

// traced counts this program's devices that were given each trace path.
var traced = struct {
	sync.Mutex
	devices map[string]int
}{devices: map[string]int{}}

// startTrace has the open device write a trace, if its environment asks for one.
func (p *Process) startTrace() error {
	path := lookupEnv(p.child.cmd.Env, EnvTrace)
	if path == "" {
		return nil
	}
	path, err := filepath.Abs(path)
	if err == nil {
		path = nextTracePath(path)
		err = os.WriteFile(path, nil, 0o666)
	}
	if err != nil {
		return op.Errorf(op.ErrArgument, "%s: %v", EnvTrace, err)
	}
	return p.queue.Trace(path)
}

// nextTracePath gives a program's first device trace.json, and its second trace.2.json.
func nextTracePath(path string) string {
	traced.Lock()
	defer traced.Unlock()
	traced.devices[path]++
	if n := traced.devices[path]; n > 1 {
		extension := filepath.Ext(path)
		return fmt.Sprintf("%s.%d%s", strings.TrimSuffix(path, extension), n, extension)
	}
	return path
}

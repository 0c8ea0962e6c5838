package reliability

import (
	"bufio"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/sdk"
)

// envHost makes the test binary a program that uses tenon.
const envHost = "TENON_TEST_HOST"

func TestMain(m *testing.M) {
	switch {
	case strings.HasPrefix(filepath.Base(os.Args[0]), "tenon-backend-"):
		sdk.Serve(faulty{})
	case os.Getenv(envHost) != "":
		if err := hostMain(os.Getenv(envHost)); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

func hostMain(mode string) error {
	interrupted, stop := signal.NotifyContext(background, os.Interrupt)
	defer stop()
	if mode == "replaced" {
		if err := errors.Join(os.Remove(os.Args[0]), os.WriteFile(os.Args[0], []byte("not a program"), 0o700)); err != nil {
			return err
		}
	}
	dev, err := core.Open(background, "faulty", silent)
	if err != nil {
		return err
	}
	if mode == "waits" {
		fmt.Println(pidOf(dev))
		<-interrupted.Done()
	}
	return errors.Join(work(background, dev, 1, 1<<20), dev.Close())
}

func self(tb testing.TB) string {
	tb.Helper()
	path, err := os.Executable()
	must(tb, err)
	return path
}

// install copies the test binary to path.
func install(t *testing.T, path string) string {
	t.Helper()
	program, err := os.ReadFile(self(t))
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, program, 0o755))
	return path
}

func host(t *testing.T, path, mode string, env ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), path)
	cmd.Env = append(append(os.Environ(), envHost+"="+mode), env...)
	return cmd
}

func succeed(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

// startWaiting starts a host in a session of its own, as from a terminal, and returns its backend's process.
func startWaiting(t *testing.T, cmd *exec.Cmd) (backend int) {
	t.Helper()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = fmt.Fscanln(bufio.NewReader(stdout), &backend)
	must(t, err)
	return backend
}

// shortTempDir is short enough to hold a socket, which t.TempDir may not be.
func shortTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "tenon") //nolint:usetesting // see above
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func entries(t *testing.T, dir string) []os.DirEntry {
	t.Helper()
	list, err := os.ReadDir(dir)
	must(t, err)
	return list
}

func TestKilledHostLeavesNothing(t *testing.T) {
	for _, state := range []string{"running", "stopped"} {
		t.Run(state, func(t *testing.T) {
			tmp := shortTempDir(t)
			cmd := host(t, self(t), "waits", "TMPDIR="+tmp)
			backend := startWaiting(t, cmd)
			if left := entries(t, tmp); len(left) > 0 {
				t.Errorf("others could still connect through %v", left)
			}
			if state == "stopped" {
				must(t, syscall.Kill(backend, syscall.SIGSTOP))
				eventually(t, "the backend has stopped", func() bool { return procStat(backend)[statState] == "T" })
				time.Sleep(50 * time.Millisecond) // for its other threads
			}
			must(t, cmd.Process.Kill())
			_ = cmd.Wait()
			// Shared memory has no name, so it goes with the two processes.
			eventually(t, "the backend is gone", func() bool { return !running(backend) })
		})
	}
}

func TestHostKilledWhileConnectingLeavesNothing(t *testing.T) {
	tmp := shortTempDir(t)
	cmd := host(t, self(t), "works", "TMPDIR="+tmp, envQuirk+"=hangs")
	must(t, cmd.Start())
	eventually(t, "there is a socket", func() bool {
		sockets, _ := filepath.Glob(filepath.Join(tmp, "*", "*"))
		return len(sockets) > 0
	})
	info, err := entries(t, tmp)[0].Info()
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the socket's folder has mode %v", info.Mode())
	}
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "the socket is gone", func() bool { return len(entries(t, tmp)) == 0 })
}

func TestCtrlCLeavesTheBackendToTheHost(t *testing.T) {
	cmd := host(t, self(t), "waits")
	backend := startWaiting(t, cmd)
	must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	must(t, cmd.Wait()) // the host goes on to use its device
	if running(backend) {
		t.Error("the backend outlived its host")
	}
}

func TestOrdinaryEnvironments(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	barred := filepath.Join(shortTempDir(t), "a|b")
	must(t, errors.Join(os.Mkdir(long, 0o700), os.Mkdir(barred, 0o700)))
	for name, env := range map[string]string{
		"long TMPDIR":       "TMPDIR=" + long,
		"TMPDIR with a bar": "TMPDIR=" + barred,
		"missing TMPDIR":    "TMPDIR=" + filepath.Join(barred, "..", "missing"),
		"read-only home":    "HOME=/proc",
		"one thread":        "GOMAXPROCS=1",
		"chatty init":       envQuirk + "=chatty",
	} {
		t.Run(name, func(t *testing.T) { succeed(t, host(t, self(t), "works", env)) })
	}
}

func TestReplacedExecutableInAPathWithSpaces(t *testing.T) {
	succeed(t, host(t, install(t, filepath.Join(t.TempDir(), "my programs", "my program")), "replaced"))
}

func TestOneCore(t *testing.T) {
	// A child inherits the affinity of the thread that starts it. This thread ends with the test.
	runtime.LockOSThread()
	var allowed, one unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	for core := 0; one.Count() == 0; core++ {
		if allowed.IsSet(core) {
			one.Set(core)
		}
	}
	must(t, unix.SchedSetaffinity(0, &one))
	succeed(t, host(t, self(t), "works"))
}

// An empty root has no /tmp, /dev/shm, /dev/null, /proc or home.
func TestEmptyContainer(t *testing.T) {
	if !isStatic(t, self(t)) {
		t.Skip("the test binary needs a C library: set CGO_ENABLED=0")
	}
	root := t.TempDir()
	install(t, filepath.Join(root, "program"))
	cmd := host(t, "/program", "works")
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot: root, Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if err != nil && cmd.Process == nil {
		t.Skipf("this system allows no user namespace: %v", err)
	}
	if err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func isStatic(t *testing.T, path string) bool {
	t.Helper()
	program, err := elf.Open(path)
	must(t, err)
	defer program.Close()
	return program.Section(".interp") == nil
}

func TestIdleDeviceUsesNoCPU(t *testing.T) {
	t.Parallel()
	cmd := host(t, self(t), "waits")
	backend := startWaiting(t, cmd)
	ticks := func() (sum int) {
		for _, pid := range []int{cmd.Process.Pid, backend} {
			sum += procNumber(t, pid, statUserTicks) + procNumber(t, pid, statSystemTicks)
		}
		return sum
	}
	time.Sleep(100 * time.Millisecond)
	before := ticks()
	time.Sleep(time.Second)
	// Each count may round up once.
	if used := ticks() - before; used > 4 {
		t.Errorf("an idle second cost %d ticks of 10 ms", used)
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	must(t, cmd.Wait())
}

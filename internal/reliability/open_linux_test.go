package reliability

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/internal/wire"
)

// plant makes a folder in which the test binary is the executable of a backend.
func plant(t *testing.T, name string) (folder, path string) {
	t.Helper()
	folder = filepath.Join(t.TempDir(), "my plugins")
	path = filepath.Join(folder, "tenon-backend-"+name)
	must(t, os.Mkdir(folder, 0o700))
	must(t, os.Symlink(self(t), path))
	return folder, path
}

func script(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tenon-backend-script")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o700))
	return path
}

func refusal(t *testing.T, name string, opts ...core.OpenOption) error {
	t.Helper()
	dev, err := core.Open(t.Context(), name, append([]core.OpenOption{silent}, opts...)...)
	if err == nil {
		must(t, dev.Close())
	}
	return err
}

func TestExecutablesAreFound(t *testing.T) {
	folder, path := plant(t, "outside")
	must(t, work(t.Context(), open(t, path+":0"), 0, 8))
	for _, variable := range []string{"TENON_BACKEND_PATH", "PATH"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "/missing:"+folder)
			must(t, work(t.Context(), open(t, "outside"), 0, 8))
		})
	}
	t.Run("never in the working directory", func(t *testing.T) {
		t.Chdir(folder)
		t.Setenv("TENON_BACKEND_PATH", ":.:./")
		t.Setenv("PATH", ":.:../my plugins")
		wantError(t, refusal(t, "outside"), core.ErrUnsupported, "tenon-backend-outside", "cpu")
		wantError(t, refusal(t, "tenon-backend-outside"), core.ErrUnsupported)
		must(t, refusal(t, "./tenon-backend-outside"))
	})
}

func TestRefusalsSayWhy(t *testing.T) {
	defer watchLeaks(t)()
	newer := fmt.Sprintf("echo '1|%d|unix|socket|grpc|'; exec sleep 60", wire.Version+41)
	wantError(t, refusal(t, script(t, newer)), core.ErrUnsupported,
		fmt.Sprintf("speaks protocol version %d, and this program version %d", wire.Version+41, wire.Version))
	wantError(t, refusal(t, script(t, "echo 'libfoo.so is missing' >&2; exit 3")), core.ErrBackendLost, "exit status 3", "libfoo.so")
	wantError(t, refusal(t, "faulty", quirk("absent")), core.ErrUnsupported, `open("faulty")`, "install the faulty driver")
	wantError(t, refusal(t, "faulty:1"), core.ErrUnsupported, "install the faulty compiler")
	wantError(t, refusal(t, "faulty:2"), core.ErrUnsupported, "no device 2")
	for _, name := range []string{"", ":", "cpu:", "cpu:-1", "cpu:99999999999999999999", "auto:0", "/", "/missing", "a\x00b"} {
		wantError(t, refusal(t, name), core.ErrUnsupported)
	}
	wantError(t, refusal(t, "cpu", core.WithEnv("TENON_CARRIER=pigeon")), core.ErrArgument, "pigeon")
	wantError(t, refusal(t, "cpu", core.WithMemoryLimit(-1)), core.ErrArgument)
}

func TestAutoTakesTheBestThatOpens(t *testing.T) {
	t.Setenv("TENON_BACKEND_PATH", "")
	t.Setenv("PATH", "")
	defer watchLeaks(t)()
	var log logBook
	dev := open(t, "auto", log.at(hclog.Warn))
	log.await(t, "install the faulty compiler")
	fallback := open(t, "auto", quirk("absent"))
	if dev.Name() != "faulty" || fallback.Name() != "cpu" {
		t.Errorf("auto took %s, and without that one %s", dev.Name(), fallback.Name())
	}
	must(t, dev.Close())
	must(t, fallback.Close())
}

func TestBackendsReportsEach(t *testing.T) {
	t.Setenv("TENON_BACKEND_PATH", filepath.Dir(script(t, "echo broken; exit 1")))
	t.Setenv("PATH", "")
	defer watchLeaks(t)()
	all, err := core.Backends(t.Context(), silent, quirk("absent"))
	must(t, err)
	var got []string
	for _, b := range all {
		got = append(got, fmt.Sprint(b.Name, " ", b.Available, " ", len(b.Devices), " ", b.TypeMap[core.BF16].Size))
	}
	if want := []string{"cpu true 1 2", "faulty false 0 0", "script false 0 0"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if all[1].Reason != "install the faulty driver" || !strings.Contains(all[2].Reason, "broken") {
		t.Errorf("got reasons %q and %q", all[1].Reason, all[2].Reason)
	}
}

func TestBlockPolicyAnswersFromTheBackend(t *testing.T) {
	dev := open(t, "faulty")
	order(dev, "hang") // a query does not queue behind work
	local, err := faulty{}.Open(0, hclog.NewNullLogger())
	must(t, err)
	defer local.Close()
	problem := core.Problem{Kind: core.KernelRows, DType: core.F32, Rows: 4096, Length: 4096, Passes: 2}
	if got, want := dev.BlockPolicy().Launch(problem), local.BlockPolicy().Launch(problem); got != want {
		t.Errorf("got launch %+v, want %+v", got, want)
	}
	if got, want := dev.BlockPolicy().Limits(), local.BlockPolicy().Limits(); got != want {
		t.Errorf("got limits %+v, want %+v", got, want)
	}
	if problem.Rows = -1; dev.BlockPolicy().Launch(problem) != (core.Launch{}) {
		t.Error("a problem with negative rows has a launch")
	}
	must(t, syscall.Kill(pidOf(dev), syscall.SIGKILL))
}

func TestPinning(t *testing.T) {
	program, err := os.ReadFile(self(t))
	must(t, err)
	pin := core.WithSHA256(fmt.Sprintf("%x", sha256.Sum256(program)))
	_, path := plant(t, "pinned")
	must(t, refusal(t, path, pin))
	must(t, refusal(t, "cpu", pin))
	marker := filepath.Join(t.TempDir(), "ran")
	impostor := script(t, "touch "+marker)
	wantError(t, refusal(t, impostor, pin), core.ErrArgument, "SHA-256")
	wantError(t, refusal(t, impostor, core.WithSHA256("")), core.ErrArgument, "SHA-256")
	if _, err := os.Stat(marker); err == nil {
		t.Error("an executable ran despite its pin")
	}
}

func TestChildsOutputGoesToTheLog(t *testing.T) {
	var log logBook
	open(t, "faulty", log.at(hclog.Debug), quirk("chatty"))
	log.await(t, "[DEBUG] faulty: read 0 bytes of input")
	log.await(t, "[WARN]  faulty: opened: index=0")
	open(t, "faulty", log.at(hclog.Debug), quirk("opens"))
	log.await(t, "this process is itself a backend")
}

func TestStreamServesWhereMemoryDoesNotArrive(t *testing.T) {
	_, path := plant(t, "wrapped")
	wrapper := script(t, fmt.Sprintf("exec '%s' 4<&-", path))
	must(t, work(t.Context(), open(t, wrapper, core.WithEnv("TENON_CARRIER=")), 0, 1<<20))
	wantError(t, refusal(t, wrapper, core.WithEnv("TENON_CARRIER=ring")), core.ErrUnsupported, "cannot share memory")
}

func TestBackendRunByHandExplainsItself(t *testing.T) {
	_, path := plant(t, "byhand")
	if output, err := exec.CommandContext(t.Context(), path).CombinedOutput(); err == nil || !strings.Contains(string(output), "TENON_BACKEND_PATH") {
		t.Errorf("got %q and error %v", output, err)
	}
}

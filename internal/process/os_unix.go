//go:build unix

package process

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The socket lies in a folder that only its user can enter.
const needsTLS = false

// detach hands the child its descriptors, and gives it a process group of its own. Ctrl-C then
// reaches only the host, and the kernel hangs up on a stopped child whose host has died.
func detach(cmd *exec.Cmd, lifeline, segment *os.File) {
	cmd.ExtraFiles = []*os.File{lifeline, segment}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
}

// socketFolder returns where go-plugin should make its socket's folder. TMPDIR may be missing,
// read-only, too long for a socket's address or unfit for the handshake line.
func socketFolder() string {
	const room = len(syscall.RawSockaddrUnix{}.Path) - len("/plugin-dir4294967295/plugin4294967295\x00")
	for _, folder := range []string{os.TempDir(), "/tmp", "/dev/shm", "."} {
		folder, err := filepath.Abs(folder)
		if err == nil && len(folder) <= room && !strings.ContainsAny(folder, "|\n") && unix.Access(folder, unix.W_OK|unix.X_OK) == nil {
			return folder
		}
	}
	return os.TempDir()
}

// watchHost calls gone when the host has died.
func watchHost(gone func()) {
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(segmentFD)
	// A write to a dead host's pipe would otherwise end the process before gone can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		if _, err := io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")); err == nil {
			gone()
		}
	}()
}

package process

import (
	"os"
	"os/exec"
	"syscall"
)

// go-plugin listens on a TCP port here, which any local user can reach.
const needsTLS = true

// detach keeps Ctrl-C from the child. Windows hands over no descriptors.
func detach(cmd *exec.Cmd, _, _ *os.File) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func socketFolder() string { return os.TempDir() }

// watchHost calls gone when the host has died. Windows lets a process wait for any other.
func watchHost(gone func()) {
	go func() {
		if host, err := os.FindProcess(os.Getppid()); err == nil {
			_, _ = host.Wait() // how it died makes no difference
		}
		gone()
	}()
}

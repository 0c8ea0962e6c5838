//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"
)

// private reports whether this user owns a folder, and no other can write to it.
func private(folder fs.FileInfo) bool {
	stat, ok := folder.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && folder.Mode().Perm()&0o022 == 0
}

// Package cache keeps compiled code on disk, where only its user can put any.
package cache

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// maxBytes is about the most that the folder holds.
const maxBytes = 1 << 30

// A Key identifies an entry by all that went into it.
type Key [sha256.Size]byte

// NewKey returns the key of source under a compiler.
func NewKey(compiler, source string) Key { return sha256.Sum256([]byte(compiler + "\x00" + source)) }

func (k Key) String() string { return hex.EncodeToString(k[:]) }

// A Cache is a folder of entries that any number of processes share.
// An entry is a checksum of its key and its data, then the data.
type Cache struct {
	// folder stays the one that was checked, even if its path comes to name another. It is nil if there is none.
	folder *os.Root
	log    hclog.Logger
}

// Open returns the user's cache. If its folder is unusable, it warns, and the cache keeps nothing.
func Open(log hclog.Logger) *Cache {
	folder, err := openFolder()
	if err != nil {
		log.Warn("compiled kernels will not be kept; set TENON_CACHE to a private, writable folder", "error", err)
	}
	return &Cache{folder: folder, log: log}
}

// Folder returns the path of the user's cache, or says why it is unusable.
func Folder() (string, error) {
	folder, err := openFolder()
	if err != nil {
		return "", err
	}
	return folder.Name(), folder.Close()
}

func openFolder() (*os.Root, error) {
	base := os.Getenv("TENON_CACHE")
	if base == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return nil, err
		}
		base = filepath.Join(user, "tenon")
	}
	path := filepath.Join(base, "kernels")
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	if info, err := folder.Stat("."); err != nil || !private(info) {
		folder.Close()
		return nil, fmt.Errorf("another user can write to %s", path)
	}
	return folder, nil
}

// Get returns an entry, which it builds and stores if it is missing or damaged.
func (c *Cache) Get(key Key, build func() ([]byte, error)) ([]byte, error) {
	if c.folder == nil {
		return build()
	}
	if entry, err := c.folder.ReadFile(key.String()); err == nil {
		if data := entry[min(len(entry), sha256.Size):]; bytes.HasPrefix(entry, checksum(key, data)) {
			return data, nil
		}
		c.log.Warn("rebuilding a damaged kernel", "entry", filepath.Join(c.folder.Name(), key.String()))
	}
	data, err := build()
	if err != nil {
		return nil, err
	}
	if err := c.put(key, data); err != nil {
		c.log.Warn("a compiled kernel was not kept", "error", err)
	}
	// Keys spread evenly, so one new entry in 256 pays for a look at the whole folder.
	if key[0] == 0 {
		c.trim(maxBytes)
	}
	return data, nil
}

// put renames a whole file into place, so that readers see all of an entry or none.
func (c *Cache) put(key Key, data []byte) error {
	draft := rand.Text() + ".draft"
	err := c.folder.WriteFile(draft, append(checksum(key, data), data...), 0o600)
	if err == nil {
		err = c.folder.Rename(draft, key.String())
	}
	if err != nil {
		_ = c.folder.Remove(draft) // it may never have been made
	}
	return err
}

// trim removes the oldest entries until the rest fit in some bytes. It passes over what another process removes first.
func (c *Cache) trim(bytes int64) {
	entries, _ := fs.ReadDir(c.folder.FS(), ".")
	var files []fs.FileInfo
	for _, entry := range entries {
		if file, err := entry.Info(); err == nil {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if bytes -= file.Size(); bytes < 0 {
			_ = c.folder.Remove(file.Name())
		}
	}
}

// Close releases the folder.
func (c *Cache) Close() error {
	if c.folder == nil {
		return nil
	}
	return c.folder.Close()
}

func checksum(key Key, data []byte) []byte {
	hash := sha256.New()
	hash.Write(key[:])
	hash.Write(data)
	return hash.Sum(nil)
}

package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/formats/internal/fileio"
)

// A cache is one model's folder in Hugging Face's cache:
//
//	refs/main               the commit that every file is taken from
//	snapshots/COMMIT/FILE   a file
//	.no_exist/COMMIT/FILE   an empty mark that the commit lacks it
type cache struct {
	name, folder string
	commit       string // empty until the first download
}

var commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)

func openCache(name string) (*cache, error) {
	root, err := cacheRoot()
	if err != nil {
		return nil, err
	}
	c := &cache{name: name, folder: filepath.Join(root, "models--"+strings.ReplaceAll(name, "/", "--"))}
	if ref, err := os.ReadFile(c.refPath()); err == nil {
		c.commit = commitPattern.FindString(strings.TrimSpace(string(ref)))
	}
	return c, nil
}

func cacheRoot() (string, error) {
	if root := os.Getenv("HF_HUB_CACHE"); root != "" {
		return root, nil
	}
	if home := os.Getenv("HF_HOME"); home != "" {
		return filepath.Join(home, "hub"), nil
	}
	if caches := os.Getenv("XDG_CACHE_HOME"); caches != "" {
		return filepath.Join(caches, "huggingface", "hub"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "huggingface", "hub"), err
}

func (c *cache) refPath() string { return filepath.Join(c.folder, "refs", "main") }

func (c *cache) filePath(file string) string {
	return filepath.Join(c.folder, "snapshots", c.commit, file)
}

func (c *cache) markPath(file string) string {
	return filepath.Join(c.folder, ".no_exist", c.commit, file)
}

func (c *cache) fetch(ctx context.Context, file string, progress func(string, int64) io.Writer) (string, error) {
	var err error
	switch {
	case exists(c.filePath(file)):
	case exists(c.markPath(file)):
		err = fs.ErrNotExist
	case slices.Contains([]string{"1", "true", "on", "yes"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))):
		err = fmt.Errorf("HF_HUB_OFFLINE is set, and in the cache the %w", fs.ErrNotExist)
	default:
		err = c.download(ctx, file, progress)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %s: %w", c.name, file, err)
	}
	return c.filePath(file), nil
}

func (c *cache) download(ctx context.Context, file string, progress func(string, int64) io.Writer) (err error) {
	response, err := c.get(ctx, file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()

	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		if c.commit == "" {
			return fs.ErrNotExist
		}
		return errors.Join(fs.ErrNotExist, store(c.markPath(file), http.NoBody))
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%s: check the model's name, and set HF_TOKEN if it is gated or private", response.Status)
	default:
		return errors.New(response.Status)
	}
	if c.commit == "" {
		if c.commit = commitOf(response); c.commit == "" {
			return errors.New("the server does not say which commit the file is from")
		}
		if err := store(c.refPath(), strings.NewReader(c.commit)); err != nil {
			return err
		}
	}
	var body io.Reader = response.Body
	if progress != nil {
		body = io.TeeReader(body, progress(file, response.ContentLength))
	}
	return store(c.filePath(file), body)
}

func (c *cache) get(ctx context.Context, file string) (*http.Response, error) {
	endpoint := cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	address, err := url.JoinPath(endpoint, c.name, "resolve", cmp.Or(c.commit, "main"), filepath.ToSlash(file))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if token := os.Getenv("HF_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return http.DefaultClient.Do(request)
}

// commitOf looks back through redirects: the hub names the commit, and the store that it points to does not.
func commitOf(response *http.Response) string {
	for ; response != nil; response = response.Request.Response {
		if commit := response.Header.Get("X-Repo-Commit"); commitPattern.MatchString(commit) {
			return commit
		}
	}
	return ""
}

func store(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return fileio.WriteAtomic(path, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

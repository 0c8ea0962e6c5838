package hub_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/formats/hub"
	"github.com/tenon/tenon/formats/internal/must"
)

const (
	commit = "0123456789abcdef0123456789abcdef01234567"
	config = `{"layers": 3}`
	shard  = "\x35\x00\x00\x00\x00\x00\x00\x00" + `{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}` + "\x07"
)

// serve starts a hub that has the model o/m, and returns the model's folder in an empty cache.
func serve(t *testing.T) (*httptest.Server, string) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/o/m/resolve/main/config.json", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", commit)
		http.Redirect(w, r, "/store", http.StatusFound)
	})
	for path, content := range map[string]string{
		"/store": config,
		"/o/m/resolve/" + commit + "/model.safetensors.index.json": `{"weight_map": {"w": "one.safetensors"}}`,
		"/o/m/resolve/" + commit + "/one.safetensors":              shard,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) })
	}
	mux.HandleFunc("/o/m/resolve/"+commit+"/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
	})
	mux.HandleFunc("/o/gated/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	cache := t.TempDir()
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_CACHE", cache)
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_TOKEN", "")
	return server, filepath.Join(cache, "models--o--m")
}

func open(t *testing.T, name string) *hub.Model {
	t.Helper()
	model, err := hub.Open(name)
	must.OK(t, err)
	return model
}

func load(t *testing.T, model *hub.Model) {
	t.Helper()
	var got struct{ Layers int }
	must.OK(t, model.ReadJSON(t.Context(), "config.json", &got))
	weights, err := model.Weights(t.Context())
	must.OK(t, err)
	must.Close(t, weights)
	if got.Layers != 3 || !weights.Has("w") {
		t.Errorf("got %d layers and the tensors %v", got.Layers, weights.Entries)
	}
}

func TestDownloadsOnceIntoTheStandardCache(t *testing.T) {
	server, folder := serve(t)
	var seen bytes.Buffer
	model := open(t, "o/m")
	model.Progress = func(string, int64) io.Writer { return &seen }
	load(t, model)
	if !bytes.HasSuffix(seen.Bytes(), []byte(shard)) {
		t.Errorf("Progress saw %q", &seen)
	}
	if ref := must.Read(t, filepath.Join(folder, "refs", "main")); string(ref) != commit {
		t.Errorf("refs/main holds %q", ref)
	}

	server.Close()
	load(t, open(t, "o/m"))
	load(t, open(t, filepath.Join(folder, "snapshots", commit)))
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	_, folder := serve(t)
	model := open(t, "o/m")
	_, err := model.Path(t.Context(), "config.json")
	must.OK(t, err)
	_, err = model.Path(t.Context(), "cut")
	must.Fail(t, err, "o/m: cut", "unexpected EOF")
	if files, _ := os.ReadDir(filepath.Join(folder, "snapshots", commit)); len(files) != 1 {
		t.Errorf("got the files %v, want only config.json", files)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	serve(t)
	_, err := hub.Open("./no/such/folder")
	must.Fail(t, err, "owner/model")
	_, err = open(t, "o/gated").Path(t.Context(), "config.json")
	must.Fail(t, err, "HF_TOKEN")
	_, err = open(t, "o/m").Path(t.Context(), "../x")
	must.Fail(t, err, "outside")
	if _, err = open(t, "o/m").Path(t.Context(), "absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want ErrNotExist", err)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err = open(t, "o/m").Path(t.Context(), "config.json")
	must.Fail(t, err, "HF_HUB_OFFLINE")
}

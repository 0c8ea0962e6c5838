package process

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
)

const (
	maxLineBytes  = 64 << 10
	tailLines     = 16
	tailLineBytes = 1 << 10
)

// DefaultLogger returns a logger to standard error, at the level of TENON_LOG or else for warnings.
func DefaultLogger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "tenon", Level: logLevel()})
}

func logLevel() hclog.Level { return cmp.Or(hclog.LevelFromString(os.Getenv(envLog)), hclog.Warn) }

// A lineWriter calls emit on each line that is written to it, and cuts one that grows too long.
type lineWriter struct {
	emit    func(line string)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(w.partial) > maxLineBytes {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if line := bytes.TrimRight(w.partial, "\r\n"); len(line) > 0 {
		w.emit(string(line))
	}
	w.partial = w.partial[:0]
}

// A transcript passes a child's output to a logger, and keeps the last of it for an error.
// go-plugin can relay logs too, but it panics on a line such as {"@message": 1}.
type transcript struct {
	log hclog.Logger

	mu   sync.Mutex
	tail []string
}

// crashLine starts what the Go runtime prints as it dies.
var crashLine = regexp.MustCompile(`^(panic: |fatal error: |SIG[A-Z]+: |unexpected fault address )`)

func (t *transcript) add(line string) {
	level, message, fields := parseLog(line)
	t.keep(message, fields)
	t.log.Log(level, message, fields...)
}

func (t *transcript) keep(line string, fields []any) {
	for pair := range slices.Chunk(fields, 2) {
		line += fmt.Sprintf(" %v=%v", pair...)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.tail) == tailLines {
		if crashLine.MatchString(t.tail[0]) {
			return // the start of a crash says more than the stacks that end it
		}
		t.tail = slices.Delete(t.tail, 0, 1)
	}
	t.tail = append(t.tail, line[:min(len(line), tailLineBytes)])
}

// lastWords returns text to end an error with.
func (t *transcript) lastWords() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.tail) == 0 {
		return ""
	}
	return "; its last output was:\n\t" + strings.Join(t.tail, "\n\t")
}

// parseLog reads a line in hclog's JSON format. Any other is a message for debugging.
func parseLog(line string) (level hclog.Level, message string, fields []any) {
	var entry map[string]any
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	err := decoder.Decode(&entry)
	message, ok := entry["@message"].(string)
	if err != nil || !ok {
		return hclog.Debug, line, nil
	}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if !strings.HasPrefix(key, "@") {
			fields = append(fields, key, entry[key])
		}
	}
	return cmp.Or(hclog.LevelFromString(fmt.Sprint(entry["@level"])), hclog.Debug), message, fields
}

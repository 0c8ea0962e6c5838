// Package progress draws the examples' progress bars.
package progress

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// On returns a function that starts a bar on log, if that is a terminal.
// The bar counts the bytes written to it, and clears itself at size.
func On(log io.Writer) func(label string, size int64) io.Writer {
	return func(label string, size int64) io.Writer {
		if file, ok := log.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || size == 0 {
			return io.Discard
		}
		return progressbar.NewOptions64(size,
			progressbar.OptionSetWriter(log), progressbar.OptionSetDescription(label), progressbar.OptionShowBytes(true),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
}

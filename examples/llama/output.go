package main

import (
	"cmp"
	"io"
)

// An output prints texts that grow side by side, one after another. The first unfinished one streams.
type output struct {
	to      io.Writer
	pending []string
	done    []bool
	current int
	err     error
}

func newOutput(to io.Writer, texts int) *output {
	return &output{to: to, pending: make([]string, texts), done: make([]bool, texts)}
}

func (o *output) add(i int, text string, done bool) {
	if o.pending[i], o.done[i] = o.pending[i]+text, done; done {
		o.pending[i] += "\n"
	}
	for ; o.current < len(o.done); o.current++ {
		if ready := o.pending[o.current]; ready != "" {
			_, err := io.WriteString(o.to, ready)
			o.pending[o.current], o.err = "", cmp.Or(o.err, err)
		}
		if !o.done[o.current] {
			return
		}
	}
}

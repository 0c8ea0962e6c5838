package driver

import (
	"cmp"

	"github.com/tenon/tenon/sdk"
)

// Record implements [sdk.Recorder] with a graph.
func (s *Stream) Record(queue func() error) (sdk.Recording, error) {
	// The relaxed mode lets a kernel be loaded on its first use, which may be during the capture.
	if err := s.API.Check("starting a graph", s.API.BeginCapture(s.Handle, CaptureRelaxed)); err != nil {
		return nil, err
	}
	var captured Handle
	err := cmp.Or(queue(), s.API.Check("ending a graph", s.API.EndCapture(s.Handle, &captured)))
	if captured != 0 {
		defer s.API.DestroyGraph(captured)
	}
	if err != nil {
		return nil, err
	}
	g := &graph{stream: s}
	if err := s.API.Check("instantiating a graph", s.API.Instantiate(&g.executable, captured, 0)); err != nil {
		return nil, err
	}
	return g, nil
}

type graph struct {
	stream     *Stream
	executable Handle
}

func (g *graph) Replay() error {
	return g.stream.API.Check("launching a graph", g.stream.API.LaunchGraph(g.executable, g.stream.Handle))
}

// Release waits, since only CUDA promises to keep a graph until its launches end.
// A fault that the wait meets stays with the context, and comes out of the next call.
func (g *graph) Release() {
	g.stream.API.SyncStream(g.stream.Handle)
	g.stream.API.DestroyExecutable(g.executable)
}

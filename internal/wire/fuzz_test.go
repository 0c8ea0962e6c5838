package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/core/op"
)

// A script is a carrier whose peer has said all that it will.
type script struct{ io.Reader }

func (script) Write(p []byte) (int, error) { return len(p), nil }
func (script) Close() error                { return nil }

// A sink accepts any handle, so that only the decoder can refuse a command.
type sink struct{ model }

func (*sink) Define(_ PlanID, plan *op.Plan) error  { return plan.Validate() }
func (*sink) Alloc(Handle, int) error               { return nil }
func (*sink) Write(Place, []byte) error             { return nil }
func (*sink) Read([]byte, Place) (*op.Error, error) { return nil, nil }

func encode(frames ...frame) (b []byte) {
	for _, f := range frames {
		b = f.appendTo(b)
	}
	return b
}

// addSeeds adds a stream, and copies of it with seeded damage.
func addSeeds(f *testing.F, stream []byte) {
	f.Helper()
	f.Add(stream)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		damaged := slices.Clone(stream)
		for range 1 + random.IntN(3) {
			damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		}
		f.Add(damaged)
	}
}

func FuzzCommands(f *testing.F) {
	plan, err := newPlanEncoder().encode(everyStep)
	must(f, err)
	addSeeds(f, encode(frame{header: header{kind: kindDefine, id: 1}, data: plan}))
	frames := []frame{{header: header{kind: kindRun}, places: []Place{{1, 2}}}, {header: header{kind: kindWrite}, data: []byte("data")}}
	for _, k := range []kind{kindRestartPlans, kindForget, kindAlloc, kindFree, kindIdle, kindTrace, kindWriteStaged, kindReadStaged, kindRead, kindSync, kindStats} {
		frames = append(frames, frame{header: header{kind: k, slot: slotCount - 1, bytes: 8}})
	}
	addSeeds(f, encode(frames...))
	staging := make([]byte, StagingBytes)
	f.Fuzz(func(t *testing.T, stream []byte) {
		err := Serve(script{bytes.NewReader(stream)}, staging, new(sink))
		if errors.Is(err, io.EOF) {
			t.Errorf("the carrier's end was reported as %v", err)
		}
	})
}

func FuzzReplies(f *testing.F) {
	addSeeds(f, encode(
		frame{header: header{kind: kindDone}, data: []byte("12345678")},
		frame{header: header{kind: kindFailed, slot: 1, id: uint64(op.ErrIndex), offset: 2}, data: []byte("opcause")},
	))
	f.Fuzz(func(t *testing.T, stream []byte) {
		c := newTestClient(script{bytes.NewReader(stream)}, nil)
		defer c.Wait()
		defer c.link.Abort(io.EOF)
		for range 3 {
			err := c.Read(context.Background(), make([]byte, 8), Place{})
			if failure, ok := errors.AsType[*op.Error](err); err != nil && (!ok || failure.Kind.Error() == "") {
				t.Errorf("got an error of no known kind: %v", err)
			}
		}
	})
}

func TestMalformedCommandsAreRefused(t *testing.T) {
	for name, stream := range map[string][]byte{
		"unknown kind":        encode(frame{header: header{kind: 999}}),
		"half a place":        encode(frame{header: header{kind: kindRun}, data: make([]byte, wordBytes)}),
		"negative size":       encode(frame{header: header{kind: kindAlloc, bytes: -1}}),
		"read over a slot":    encode(frame{header: header{kind: kindRead, bytes: slotBytes + 1}}),
		"slot out of range":   encode(frame{header: header{kind: kindSync, slot: slotCount}}),
		"staged without room": encode(frame{header: header{kind: kindWriteStaged, bytes: 1}}),
		"empty plan":          encode(frame{header: header{kind: kindDefine}}),
		"body over the limit": appendWords(nil, uint64(kindWrite)|(MaxBodyBytes+1)<<32, 0, 0, 0),
	} {
		if Serve(script{bytes.NewReader(stream)}, nil, new(sink)) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestMalformedRepliesLoseTheBackend(t *testing.T) {
	for name, reply := range map[string]frame{
		"unknown kind":       {header: header{kind: 999}},
		"another slot":       {header: header{kind: kindDone, slot: 1}, data: make([]byte, 8)},
		"too little data":    {header: header{kind: kindDone}, data: make([]byte, 7)},
		"too much data":      {header: header{kind: kindDone}, data: make([]byte, slotBytes+1)},
		"text past the body": {header: header{kind: kindFailed, offset: 1}},
	} {
		c := newTestClient(script{bytes.NewReader(encode(reply))}, nil)
		if err := c.Read(t.Context(), make([]byte, 8), Place{}); !errors.Is(err, op.ErrBackendLost) {
			t.Errorf("%s gave %v", name, err)
		}
		c.link.Abort(io.EOF)
		c.Wait()
	}
}

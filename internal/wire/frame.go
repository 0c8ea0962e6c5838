package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Version is the protocol's version. It changes with anything that an older peer would
// misread: a frame, the layout of shared memory, or a new step, node or dtype.
// A new operator is none of these, since it crosses as its composition.
const Version = 1

// Limits on what crosses.
const (
	// MaxBodyBytes bounds a command, and so an encoded plan.
	MaxBodyBytes = 256 << 20
	// StagingBytes is the shared memory that a [Client] and [Serve] can pass tensors through.
	StagingBytes = slotCount * slotBytes

	slotCount = 16
	slotBytes = 2 << 20
)

// A kind says what a frame means, and which of its header's fields count.
type kind uint16

// Commands that have no reply.
const (
	kindDefine       kind = iota + 1 // id; the body continues the stream of plans
	kindRestartPlans                 // the stream of plans starts anew
	kindForget                       // id
	kindRun                          // id; the body is places
	kindAlloc                        // id, bytes
	kindFree                         // id
	kindWrite                        // id, offset; the body is the data
	kindIdle
	kindTrace // the body is a path
)

// Commands that have one reply each, in order.
const (
	kindWriteStaged kind = iota + 32 // id, offset, bytes, slot
	kindReadStaged                   // id, offset, bytes, slot
	kindRead                         // id, offset, bytes; the reply's body is the data
	kindSync
	kindStats // the reply's body is three words
)

// Replies.
const (
	kindDone   kind = iota + 64
	kindFailed      // id is the error's kind; the body is its call, in offset bytes, and then its cause
)

// A header starts each frame, in little-endian order with the body's length after slot.
type header struct {
	kind          kind
	slot          uint16
	id            uint64
	offset, bytes int
}

const (
	wordBytes   = 8
	headerBytes = 4 * wordBytes
	placeBytes  = 2 * wordBytes
)

func (h header) place() Place { return Place{Handle(h.id), h.offset} }

// A frame is a header and a body, which is places or data.
type frame struct {
	header
	places []Place
	data   []byte
}

func (f *frame) appendTo(b []byte) []byte {
	length := len(f.places)*placeBytes + len(f.data)
	b = appendWords(b, uint64(f.kind)|uint64(f.slot)<<16|uint64(length)<<32, f.id, uint64(f.offset), uint64(f.bytes))
	for _, place := range f.places {
		b = appendWords(b, uint64(place.Handle), uint64(place.Offset))
	}
	return append(b, f.data...)
}

func appendWords(b []byte, words ...uint64) []byte {
	for _, w := range words {
		b = binary.LittleEndian.AppendUint64(b, w)
	}
	return b
}

func word(b []byte, index int) uint64 { return binary.LittleEndian.Uint64(b[index*wordBytes:]) }

// A frameReader takes frames off a carrier. It reads ahead in batches, into memory that the peer cannot change.
type frameReader struct {
	in      *bufio.Reader
	maxBody int
	large   []byte
}

func newFrameReader(carrier io.Reader, maxBody int) *frameReader {
	return &frameReader{in: bufio.NewReaderSize(carrier, 64<<10), maxBody: maxBody}
}

// next returns a frame's header and its body, which lasts until the next call.
func (r *frameReader) next() (header, []byte, error) {
	b, err := r.take(headerBytes)
	if err != nil {
		return header{}, nil, err
	}
	first := word(b, 0)
	h := header{kind: kind(first), slot: uint16(first >> 16), id: word(b, 1), offset: int(word(b, 2)), bytes: int(word(b, 3))}
	length := bodyBytes(b)
	if length > r.maxBody {
		return header{}, nil, fmt.Errorf("a message of %d bytes is over the limit of %d", length, r.maxBody)
	}
	body, err := r.take(length)
	return h, body, err
}

func bodyBytes(header []byte) int { return int(word(header, 0) >> 32) }

// ready polls the carrier until a whole frame has come, and reports false if next might have to sleep.
func (r *frameReader) ready(carrier poller) bool {
	for {
		have, _ := r.in.Peek(r.in.Buffered())
		if len(have) >= headerBytes && len(have)-headerBytes >= bodyBytes(have) {
			return true
		}
		if !carrier.Poll() {
			return false
		}
		// Asking for one byte more costs one read. An error comes again to next.
		if _, err := r.in.Peek(len(have) + 1); err != nil {
			return false
		}
	}
}

func (r *frameReader) take(n int) ([]byte, error) {
	if n > r.in.Size() {
		return r.takeLarge(n)
	}
	b, err := r.in.Peek(n)
	if err != nil {
		return nil, err
	}
	_, err = r.in.Discard(n)
	return b, err
}

// takeLarge grows its buffer as the bytes come, so a false length costs no memory.
func (r *frameReader) takeLarge(n int) ([]byte, error) {
	b := r.large[:0]
	for len(b) < n {
		have, more := len(b), min(n-len(b), slotBytes)
		b = slices.Grow(b, more)[:have+more]
		if _, err := io.ReadFull(r.in, b[have:]); err != nil {
			return nil, err
		}
	}
	r.large = recycle(b)
	return b, nil
}

// recycle empties a buffer for reuse, unless a rare large frame has made it too costly to keep.
func recycle(b []byte) []byte {
	if cap(b) > 4*slotBytes {
		return nil
	}
	return b[:0]
}

package order

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core"
	"github.com/tenon/tenon/core/op"
	"github.com/tenon/tenon/sdk"
)

// MaxLength is the longest row that this package takes.
const MaxLength = math.MaxInt32

// A sorting is a Sort step.
type sorting struct {
	micro.Machine
	ranking
	in, values, indices micro.Stack
	rows, length, kept  int
}

// Sort returns the kernel for a sort whose rows are at most [MaxLength] long.
func Sort(machine micro.Machine, step *op.Sort) sdk.Kernel {
	s := &sorting{
		Machine: machine, ranking: newRanking(step.In.DType, step.Descending),
		in: micro.LinesOf(step.In), values: micro.LinesOf(step.Values), indices: micro.LinesOf(step.Indices),
		rows: step.In.Elements() / step.In.Length(-1), length: step.In.Length(-1), kept: step.Values.Length(-1),
	}
	var kernel sdk.Kernel
	var run func(scratch micro.Ptr)
	kernel.Launch = machine.Policy.Launch(core.Problem{Kind: core.KernelSort, DType: step.In.DType, Rows: s.rows, Length: s.length})
	// A heap wins while few elements ever enter it.
	if s.kept <= s.length/32 || s.kept <= min(s.length/2, 8) {
		kernel.Name = "select"
		kernel.Scratch, run = s.selecting(newSelector(machine.Level, step.In.DType, step.Descending), kernel.Launch)
	} else {
		kernel.Name, kernel.Launch.Threads = "sort", min(kernel.Launch.Threads, s.rows)
		bytes := micro.RoundUp(2*8*s.length, micro.CacheLine)
		kernel.Scratch, run = kernel.Launch.Threads*bytes, machine.Spread(kernel.Launch.Threads, s.rows, bytes, s.sortRow)
	}
	kernel.Run = func(operands []sdk.Ptr, scratch sdk.Ptr) error {
		s.in.At, s.values.At, s.indices.At = operands[0], operands[1], operands[2]
		run(scratch)
		return nil
	}
	return kernel
}

// sortRow sorts words that hold 32 bits of a key above a place.
func (s *sorting) sortRow(row int, scratch micro.Ptr) {
	in, both := s.in.Nth(row), micro.Slice[uint64](scratch, 2*s.length)
	words, spare := both[:s.length], both[s.length:]
	low := max(8*s.size-32, 0) & 63
	for i := range words {
		words[i] = s.key(s.load(in.From(0, i).At))>>low<<32 | uint64(i)
	}
	sortWords(words, spare, min(s.size, 4))
	if low > 0 {
		s.sortTies(in, words, spare)
	}
	s.store(row, words[:s.kept])
}

// sortTies sorts each run of 64-bit keys that agree in their high halves by their low halves.
func (s *sorting) sortTies(in micro.Matrix, words, spare []uint64) {
	for start, end := 0, 1; start < s.kept; start, end = end, end+1 {
		for end < len(words) && words[end]>>32 == words[start]>>32 {
			end++
		}
		if run := words[start:end]; len(run) > 1 {
			for i, word := range run {
				place := uint32(word)
				run[i] = s.key(s.load(in.From(0, int(place)).At))<<32 | uint64(place)
			}
			sortWords(run, spare, 4)
		}
	}
}

// sortWords sorts words whose low halves are in order already, and whose high halves have the given bytes.
func sortWords(words, spare []uint64, keyBytes int) {
	if len(words) < 12*keyBytes {
		slices.Sort(words)
		return
	}
	var counts [4][256]uint32
	for _, word := range words {
		counts[0][byte(word>>32)]++
		counts[1][byte(word>>40)]++
		if keyBytes > 2 {
			counts[2][byte(word>>48)]++
			counts[3][byte(word>>56)]++
		}
	}
	from, to := words, spare[:len(words)]
	for digit := range keyBytes {
		next, shift := &counts[digit], (32+8*digit)&63
		if int(next[byte(from[0]>>shift)]) == len(words) {
			continue
		}
		start := uint32(0)
		for i, count := range next {
			next[i], start = start, start+count
		}
		for _, word := range from {
			place := &next[byte(word>>shift)]
			to[*place] = word
			*place++
		}
		from, to = to, from
	}
	copy(words, from)
}

// store writes the elements whose places are the low halves of words.
func (s *sorting) store(row int, words []uint64) {
	in, values, indices := s.in.Nth(row), s.values.Nth(row), s.indices.Nth(row)
	for i, word := range words {
		*micro.Element[int64](indices.From(0, i).At) = int64(uint32(word))
	}
	switch s.size {
	case 1:
		permute[uint8](values, in, words)
	case 2:
		permute[uint16](values, in, words)
	case 4:
		permute[uint32](values, in, words)
	default:
		permute[uint64](values, in, words)
	}
}

func permute[T any](dst, src micro.Matrix, words []uint64) {
	for i, word := range words {
		*micro.Element[T](dst.From(0, i).At) = *micro.Element[T](src.From(0, int(uint32(word))).At)
	}
}

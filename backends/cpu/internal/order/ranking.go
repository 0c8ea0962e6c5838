// Package order sorts rows on the CPU, selects their first few elements, and samples from them.
package order

import (
	"math"

	"github.com/tenon/tenon/backends/cpu/internal/isa"
	"github.com/tenon/tenon/backends/cpu/internal/micro"
	"github.com/tenon/tenon/core/dtype"
)

// MaxLength is the longest row that this package takes.
const MaxLength = 1<<placeBits - 1

// A word holds an element's place in its row, and above that up to 32 bits of its key. Its sign bit is clear.
type word uint64

const placeBits = 31

func (w word) place() int { return int(w & MaxLength) }

// A ranking orders elements by unsigned keys of their own width, which are smaller the earlier they sort.
type ranking struct {
	floats     *micro.Floats
	size       int
	sign, flip uint64
	// largest is the bits of the largest magnitude that is not NaN, or zero for an integer.
	largest uint64
}

var largestMagnitudes = map[dtype.DType]uint64{
	dtype.F8E4M3: 0x7e, dtype.F8E5M2: 0x7c, dtype.F16: 0x7c00, dtype.BF16: 0x7f80, dtype.F32: 0x7f8 << 20, dtype.F64: 0x7ff << 52,
}

func newRanking(level isa.Level, t dtype.DType, descending bool) ranking {
	bits := 8 * t.Size()
	r := ranking{floats: micro.FloatsFor(level), size: t.Size(), sign: 1 << (bits - 1), largest: largestMagnitudes[t]}
	if descending {
		r.flip = math.MaxUint64 >> (64 - bits)
	}
	if t.In(dtype.Signed) {
		r.flip ^= r.sign
	}
	return r
}

func (r *ranking) load(p micro.Ptr) uint64 {
	switch r.size {
	case 4:
		return uint64(*micro.Element[uint32](p))
	case 2:
		return uint64(*micro.Element[uint16](p))
	case 8:
		return *micro.Element[uint64](p)
	default:
		return uint64(*micro.Element[uint8](p))
	}
}

// key counts a float's magnitude up or down from the middle, so the zeros are equal.
func (r *ranking) key(bits uint64) uint64 {
	if r.largest != 0 {
		// A branch on the sign would be mispredicted half the time.
		magnitude, negative := bits&^r.sign, uint64(int64(r.sign-1-bits)>>63)
		if bits = r.sign + (magnitude ^ negative) - negative; magnitude > r.largest {
			bits = 2*r.sign - 1
		}
	}
	return bits ^ r.flip
}

// sort orders words by the elements at their places. Those of equal elements must be in order already.
// Spare has room for as many, and for a strip more.
func (r *ranking) sort(row micro.Matrix, words, spare []word) {
	if r.size < 8 {
		r.sortBy(row, words, spare, 0)
		return
	}
	r.sortBy(row, words, spare, 32)
	for start, end := 0, 1; start < len(words); start, end = end, end+1 {
		for end < len(words) && words[end]>>placeBits == words[start]>>placeBits {
			end++
		}
		if end-start > 1 {
			r.sortBy(row, words[start:end], spare, 0)
		}
	}
}

// sortBy is sort, by the 32 bits of each key from the given one.
func (r *ranking) sortBy(row micro.Matrix, words, spare []word, lowest uint) {
	for i, w := range words {
		key := r.key(r.load(row.From(0, w.place()).At))
		words[i] = word(uint32(key>>(lowest&63)))<<placeBits | w&MaxLength
	}
	spare, digits := spare[:len(words)], min(r.size, 4)
	// Comparing every pair of a few takes less time than adding up the digits' counts.
	if len(words) > 32*digits {
		sortByDigits(words, spare, digits)
		return
	}
	var unsorted [128]word
	copy(unsorted[:], words)
	r.floats.Rank(micro.Address(spare), micro.Address(words), len(words))
	for i, rank := range spare {
		words[rank] = unsorted[i]
	}
}

// sortByDigits is a stable radix sort by the low bytes of the keys.
func sortByDigits(words, spare []word, digits int) {
	var counts [4][256]uint32
	for _, w := range words {
		counts[0][byte(w>>placeBits)]++
		counts[1][byte(w>>(placeBits+8))]++
		if digits > 2 {
			counts[2][byte(w>>(placeBits+16))]++
			counts[3][byte(w>>(placeBits+24))]++
		}
	}
	from, to := words, spare
	for digit := range digits {
		next, shift := &counts[digit], (placeBits+8*digit)&63
		if int(next[byte(from[0]>>shift)]) == len(words) {
			continue
		}
		start := uint32(0)
		for i, count := range next {
			next[i], start = start, start+count
		}
		for _, w := range from {
			place := &next[byte(w>>shift)]
			to[*place] = w
			*place++
		}
		from, to = to, from
	}
	copy(words, from)
}

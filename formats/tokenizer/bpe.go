package tokenizer

import (
	"cmp"
	"container/heap"
	"fmt"
)

// A vocabulary gives each token's id.
type vocabulary map[string]int64

// bpe is byte-pair encoding: it starts from a word's characters, and keeps
// merging the adjacent pair of the lowest rank.
type bpe struct {
	vocabulary   vocabulary
	merges       map[[2]int64]merge
	wholeWords   bool    // a word in the vocabulary is one token, whatever the merges say
	byteFallback bool    // an unknown character becomes its bytes
	unknown      []int64 // or else this id, if there is one
	fuseUnknown  bool    // which then stands for a whole run of them
}

type merge struct {
	rank float64
	id   int64
}

// rankMerges ranks pairs by their place in the list.
func (b *bpe) rankMerges(pairs []tokenPair) error {
	b.merges = make(map[[2]int64]merge, len(pairs))
	for rank, pair := range pairs {
		if !b.addMerge(pair[0], pair[1], float64(rank)) {
			return fmt.Errorf("the merge %q needs a token that the vocabulary lacks", pair)
		}
	}
	return nil
}

// addMerge reports whether the vocabulary has both tokens, and what they make.
func (b *bpe) addMerge(left, right string, rank float64) bool {
	leftID, hasLeft := b.vocabulary[left]
	rightID, hasRight := b.vocabulary[right]
	id, hasBoth := b.vocabulary[left+right]
	if !hasLeft || !hasRight || !hasBoth {
		return false
	}
	b.merges[[2]int64{leftID, rightID}] = merge{rank, id}
	return true
}

func (b *bpe) encode(ids []int64, word string) []int64 {
	if id, ok := b.vocabulary[word]; ok && b.wholeWords {
		return append(ids, id)
	}
	return b.merge(ids, b.characters(word))
}

func (b *bpe) characters(word string) []int64 {
	var ids []int64
	afterUnknown := false
	for _, r := range word {
		known := b.character(string(r))
		ids = append(ids, known...)
		if known == nil && (!afterUnknown || !b.fuseUnknown) {
			ids = append(ids, b.unknown...)
		}
		afterUnknown = known == nil
	}
	return ids
}

func (b *bpe) character(c string) []int64 {
	if id, ok := b.vocabulary[c]; ok {
		return []int64{id}
	}
	var ids []int64
	for _, part := range []byte(c) {
		id, ok := b.vocabulary[byteToken(part)]
		if !ok || !b.byteFallback {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}

// merge appends what the symbols merge into. A SentencePiece "word" is a whole
// text, so the symbols form a linked list and the pairs wait in a heap.
func (b *bpe) merge(ids, symbols []int64) []int64 {
	const absorbed = -1
	n := len(symbols)
	next, previous := make([]int, n), make([]int, n+1)
	for i := range n {
		next[i], previous[i] = i+1, i-1
	}
	mergeAt := func(left int) (merge, bool) {
		if left < 0 || next[left] == n {
			return merge{}, false
		}
		m, ok := b.merges[[2]int64{symbols[left], symbols[next[left]]}]
		return m, ok
	}
	var queue candidates
	offer := func(left int) {
		if m, ok := mergeAt(left); ok {
			heap.Push(&queue, candidate{m, left})
		}
	}

	for left := range n {
		offer(left)
	}
	for len(queue) > 0 {
		c := queue[0]
		heap.Pop(&queue)
		if current, ok := mergeAt(c.left); !ok || current != c.merge {
			continue // an earlier merge took one of the pair
		}
		right := next[c.left]
		symbols[c.left], symbols[right] = c.id, absorbed
		next[c.left], previous[next[right]] = next[right], c.left
		offer(previous[c.left])
		offer(c.left)
	}
	for i := 0; i < n; i = next[i] {
		ids = append(ids, symbols[i])
	}
	return ids
}

// A candidate is a merge of the symbol at left with the next.
type candidate struct {
	merge
	left int
}

// candidates is a heap, ordered by rank and then from the left.
type candidates []candidate

func (q candidates) Len() int      { return len(q) }
func (q candidates) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q candidates) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[i].rank, q[j].rank), cmp.Compare(q[i].left, q[j].left)) < 0
}

func (q *candidates) Push(x any) { *q = append(*q, x.(candidate)) }

func (q *candidates) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

package fourier

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A recipe's tables take several times a row's memory, so kernels share those last used, and hold none.
var recipes = newCache(64 << 20)

type cache struct {
	mu          sync.Mutex
	recipes     *simplelru.LRU[problem, *recipe]
	bytes, most int
}

func newCache(mostBytes int) *cache {
	c := &cache{most: mostBytes}
	// This fails only for a size below 1.
	c.recipes, _ = simplelru.NewLRU(math.MaxInt, func(_ problem, r *recipe) { c.bytes -= r.tableBytes })
	return c
}

func (c *cache) get(p problem) *recipe {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, ok := c.recipes.Get(p)
	if !ok {
		r = newRecipe(p)
		for c.bytes += r.tableBytes; c.bytes > c.most && c.recipes.Len() > 0; {
			c.recipes.RemoveOldest()
		}
		c.recipes.Add(p, r)
	}
	return r
}

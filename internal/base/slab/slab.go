// Package slab hands out values that all live as long as one batch. They lie next to one another in the order
// in which they were made, so that a pass over them seldom waits for memory, and later batches reuse them.
package slab

import (
	"iter"
	"sync"
)

const valuesPerBlock = 128

// Pool has the blocks that no [Slab] uses. The zero value is empty, and is safe for concurrent use.
type Pool[T any] struct{ blocks sync.Pool }

// Slab is the values of one batch. The zero value has none.
type Slab[T any] struct {
	blocks []*[valuesPerBlock]T
	count  int
}

// New returns a zero value, which is valid until [Slab.Release].
func (s *Slab[T]) New(pool *Pool[T]) *T {
	if s.count == len(s.blocks)*valuesPerBlock {
		block, ok := pool.blocks.Get().(*[valuesPerBlock]T)
		if !ok {
			block = new([valuesPerBlock]T)
		}
		s.blocks = append(s.blocks, block)
	}
	s.count++
	return s.at(s.count - 1)
}

func (s *Slab[T]) at(i int) *T { return &s.blocks[i/valuesPerBlock][i%valuesPerBlock] }

// All yields the values in the order in which they were made, also those that are made meanwhile.
func (s *Slab[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := 0; i < s.count; i++ { //nolint:intrange // The count can grow.
			if !yield(s.at(i)) {
				return
			}
		}
	}
}

// Release ends the life of all the values, and leaves the slab empty.
func (s *Slab[T]) Release(pool *Pool[T]) {
	for i, block := range s.blocks {
		clear(block[:min(s.count-i*valuesPerBlock, valuesPerBlock)])
		pool.blocks.Put(block)
	}
	*s = Slab[T]{}
}

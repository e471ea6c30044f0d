// Package reloadable holds a value that is built from the configuration, and builds it again after
// the configuration has been reloaded.
package reloadable

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ringonce/ringonce/config"
	"github.com/ringonce/ringonce/internal/base/timeutil"
)

// Value is a T that follows the current configuration. It is safe for concurrent use.
type Value[T any] struct {
	cfg   *config.Config
	build func(*config.Config) T
	// building lets only one goroutine call build after a reload.
	building sync.Mutex
	last     atomic.Pointer[built[T]]
}

// built is a value together with the configuration that it was built from.
type built[T any] struct {
	from  *config.Config
	value T
}

// New builds the value at once. [Value.Get] builds it again at its first use after each reload.
func New[T any](cfg *config.Config, build func(*config.Config) T) *Value[T] {
	v := &Value[T]{cfg: cfg, build: build}
	v.rebuild(cfg.Current())
	return v
}

// Get returns the value for the current configuration. It takes no lock unless there has been a
// reload, so it is cheap enough to call for every event.
func (v *Value[T]) Get() T {
	if last := v.last.Load(); last.from == v.cfg.Current() {
		return last.value
	}
	v.building.Lock()
	defer v.building.Unlock()
	// Another goroutine may have built the value while this one waited for the lock.
	if current := v.cfg.Current(); v.last.Load().from != current {
		v.rebuild(current)
	}
	return v.last.Load().value
}

// Follow builds the value within a second of each reload, even if nothing uses the value, until stop
// is called. It is for a build function that has side effects.
func (v *Value[T]) Follow() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for timeutil.Sleep(ctx, time.Second) {
			v.Get()
		}
	}()
	return stop
}

func (v *Value[T]) rebuild(cfg *config.Config) {
	v.last.Store(&built[T]{from: cfg, value: v.build(cfg)})
}

package main

// The standard library has no weighted semaphore and no error group. These two use the same
// mechanisms as the usual ones from golang.org/x/sync, so that nothing has to be downloaded.

import (
	"container/list"
	"context"
	"sync"
)

type request struct {
	weight  int64
	granted chan struct{}
}

// A semaphore serves its requests first come, first served.
type semaphore struct {
	mu      sync.Mutex
	free    int64
	waiting list.List
}

// acquire leaves out cancellation, which the C twin does not ask for either.
func (s *semaphore) acquire(weight int64) {
	s.mu.Lock()
	if s.free >= weight && s.waiting.Len() == 0 {
		s.free -= weight
		s.mu.Unlock()
		return
	}
	granted := make(chan struct{})
	s.waiting.PushBack(request{weight, granted})
	s.mu.Unlock()
	<-granted
}

func (s *semaphore) release(weight int64) {
	s.mu.Lock()
	s.free += weight
	for first := s.waiting.Front(); first != nil; first = s.waiting.Front() {
		r := first.Value.(request)
		if r.weight > s.free {
			break
		}
		s.free -= r.weight
		s.waiting.Remove(first)
		close(r.granted)
	}
	s.mu.Unlock()
}

// A group keeps the first error of its tasks, and cancels its context with it.
type group struct {
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup
	slots  chan struct{} // nil without a limit
	failed sync.Once
	err    error
}

func newGroup(parent context.Context, limit int) (*group, context.Context) {
	ctx, cancel := context.WithCancelCause(parent)
	g := &group{cancel: cancel}
	if limit > 0 {
		g.slots = make(chan struct{}, limit)
	}
	return g, ctx
}

func (g *group) start(task func() error) {
	if g.slots != nil {
		g.slots <- struct{}{}
	}
	g.tasks.Add(1)
	go func() {
		defer g.finish()
		if err := task(); err != nil {
			g.failed.Do(func() { g.err = err; g.cancel(err) })
		}
	}()
}

func (g *group) finish() {
	if g.slots != nil {
		<-g.slots
	}
	g.tasks.Done()
}

func (g *group) wait() error {
	g.tasks.Wait()
	g.cancel(g.err)
	return g.err
}

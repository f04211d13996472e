package main

import (
	. "bench/harness"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

type call struct {
	argument uint64
	reply    chan uint64
}

type service struct {
	calls   chan call
	servers sync.WaitGroup
}

func startService(servers int) *service {
	s := &service{calls: make(chan call, 16)}
	for range servers {
		s.servers.Go(func() {
			for c := range s.calls {
				c.reply <- Work(c.argument, 20)
			}
		})
	}
	return s
}

func (s *service) stop() {
	close(s.calls)
	s.servers.Wait()
}

func (s *service) call(argument uint64) uint64 {
	c := call{argument, make(chan uint64, 1)}
	s.calls <- c
	return <-c.reply
}

// clients shares n requests among k goroutines, and adds up the digests of their results.
func clients(k, n int, request func(id uint64) uint64) int64 {
	var total atomic.Int64
	Together(k, func(client int) { total.Add(repeat(client, n/k, request)) })
	return total.Load()
}

func repeat(client, n int, request func(id uint64) uint64) (sum int64) {
	for i := 1; i <= n; i++ {
		sum += digest(request(uint64(client*n + i)))
	}
	return sum
}

func rpc(n int) int64 {
	s := startService(1)
	defer s.stop()
	return clients(50, n, s.call)
}

type requestKey struct{}

func handle(ctx context.Context, response chan uint64) {
	id := ctx.Value(requestKey{}).(uint64)
	var result uint64
	if ctx.Err() == nil {
		result = Work(id, 30)
	}
	response <- result
}

func requests(n int) int64 {
	server, stop := context.WithCancel(context.Background())
	defer stop()
	return clients(100, n, func(id uint64) uint64 {
		limited, cancel := context.WithTimeout(server, time.Minute)
		defer cancel()
		ctx := context.WithValue(limited, requestKey{}, id)
		response := make(chan uint64, 1)
		go handle(ctx, response)
		select {
		case result := <-response:
			return result
		case <-ctx.Done():
			panic("request timed out")
		}
	})
}

func replica(ctx context.Context, query uint64, answers chan uint64) {
	select {
	case answers <- Work(query, 20):
	case <-ctx.Done():
	}
}

func hedge(n int) int64 {
	return clients(20, n, func(id uint64) uint64 {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		answers := make(chan uint64)
		for range 3 {
			go replica(ctx, id, answers)
		}
		return <-answers
	})
}

type connection struct{ queries, rows chan uint64 }

func connectionPool(n int) int64 {
	connections := make([]connection, 10)
	idle := make(chan *connection, len(connections))
	var databases sync.WaitGroup
	for i := range connections {
		c := &connections[i]
		*c = connection{make(chan uint64), make(chan uint64)}
		databases.Go(func() {
			for query := range c.queries {
				c.rows <- Work(query, 20)
			}
		})
		idle <- c
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	total := clients(200, n, func(id uint64) uint64 {
		select {
		case c := <-idle:
			c.queries <- id
			row := <-c.rows
			idle <- c
			return row
		case <-ctx.Done():
			return 0
		}
	})
	for _, c := range connections {
		close(c.queries)
	}
	databases.Wait()
	return total
}

const threads = 2

// runThreads is the nearest that Go has to plain threads.
func runThreads(body func(index int)) {
	Together(threads, func(index int) {
		runtime.LockOSThread()
		body(index)
	})
}

func threadFeed(n int) int64 {
	events := make(chan uint64, 256)
	var handlers sync.WaitGroup
	var total atomic.Int64
	for range 4 {
		handlers.Go(func() {
			var sum int64
			for event := range events {
				sum += digest(Work(event, 20))
			}
			total.Add(sum)
		})
	}
	each := n / threads
	runThreads(func(index int) {
		for i := 1; i <= each; i++ {
			events <- uint64(index*each + i)
		}
	})
	close(events)
	handlers.Wait()
	return total.Load()
}

func threadCall(n int) int64 {
	s := startService(4)
	defer s.stop()
	var total atomic.Int64
	runThreads(func(index int) { total.Add(repeat(index, n/threads, s.call)) })
	return total.Load()
}

// The twin of sync.c, which describes each workload.
package main

import (
	. "bench/harness"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

func mutexAlone(n int) int64 {
	var mu sync.Mutex
	var count int64
	for range n {
		mu.Lock()
		count++
		mu.Unlock()
	}
	return count
}

func useTable(n, writeMask int) int64 {
	var lock sync.RWMutex
	var added, removed [64]int64
	var total atomic.Int64
	Together(8, func(int) {
		var consistent int64
		for i := 1; i <= n/8; i++ {
			slot := i >> 8 & 63
			if i&writeMask == 0 {
				lock.Lock()
				added[slot]++
				removed[slot]++
				lock.Unlock()
				continue
			}
			lock.RLock()
			consistent += 1 + added[slot] - removed[slot]
			lock.RUnlock()
		}
		total.Add(consistent)
	})
	for _, v := range added {
		total.Add(2 * v)
	}
	return total.Load()
}

func rwmutexRead(n int) int64  { return useTable(n, -1) }
func rwmutexMixed(n int) int64 { return useTable(n, 63) }

func condQueue(n int) int64 {
	var mu sync.Mutex
	notEmpty, notFull := sync.NewCond(&mu), sync.NewCond(&mu)
	var items [8]int64
	var head, tail, sum int64
	Together(8, func(member int) {
		for i := range n / 4 {
			mu.Lock()
			if member%2 == 0 {
				for tail-head == 8 {
					notFull.Wait()
				}
				items[tail%8] = int64(i)
				tail++
				notEmpty.Signal()
			} else {
				for tail == head {
					notEmpty.Wait()
				}
				sum += items[head%8]
				head++
				notFull.Signal()
			}
			mu.Unlock()
		}
	})
	return sum
}

func condBarrier(n int) int64 {
	var mu sync.Mutex
	opened := sync.NewCond(&mu)
	var arrived, round int
	Together(100, func(int) {
		for i := range n / 100 {
			mu.Lock()
			if arrived++; arrived == 100 {
				arrived = 0
				round++
				opened.Broadcast()
			}
			for round == i {
				opened.Wait()
			}
			mu.Unlock()
		}
	})
	return int64(round)
}

func semaAlone(n int) int64 {
	s := &semaphore{free: 4}
	var sum int64
	for i := range int64(n) {
		s.acquire(1 + i&3)
		sum += 1 + i&3
		s.release(1 + i&3)
	}
	return sum
}

func semaContended(n int) int64 {
	s := &semaphore{free: 8}
	var total atomic.Int64
	Together(50, func(member int) {
		var sum int64
		for i := range n / 50 {
			weight := int64(1 + (member+i)&3)
			s.acquire(weight)
			runtime.Gosched()
			sum += weight
			s.release(weight)
		}
		total.Add(sum)
	})
	return total.Load()
}

var errTask = errors.New("task failed")

func runGroup(first, tasks, limit, failing int) int64 {
	out := make([]int32, tasks)
	g, _ := newGroup(context.Background(), limit)
	for i := range tasks {
		g.start(func() error {
			out[i] = int32(Work(uint64(first+i+1), 10) & 0xff)
			if i == failing {
				return errTask
			}
			return nil
		})
	}
	var sum int64
	if g.wait() != nil {
		sum++
	}
	for _, v := range out {
		sum += int64(v)
	}
	return sum
}

func groupLimit(n int) int64 { return runGroup(0, n, 16, -1) }

func groupSmall(n int) int64 {
	var sum int64
	for i := range n / 4 {
		sum += runGroup(4*i, 4, 0, i&15)
	}
	return sum
}

type lazy struct {
	once  sync.Once
	value int64
}

func readLazily(cells []lazy, passes int) int64 {
	var total atomic.Int64
	Together(8, func(int) {
		var sum int64
		for range passes {
			for i := range cells {
				cell := &cells[i]
				cell.once.Do(func() { cell.value += int64(i) })
				sum += cell.value
			}
		}
		total.Add(sum)
	})
	return total.Load()
}

func onceDone(n int) int64  { return readLazily(make([]lazy, 16), n/8) }
func onceFirst(n int) int64 { return readLazily(make([]lazy, n), 1) }

func main() {
	Main(
		Timed("mutex-alone", 30_000_000, mutexAlone),
		Timed("rwmutex-read", 24_000_000, rwmutexRead),
		Timed("rwmutex-mixed", 24_000_000, rwmutexMixed),
		Timed("cond-queue", 3_000_000, condQueue),
		Timed("cond-barrier", 2_000_000, condBarrier),
		Timed("sema-alone", 12_000_000, semaAlone),
		Timed("sema-contended", 600_000, semaContended),
		Timed("group-limit", 600_000, groupLimit),
		Timed("group-small", 600_000, groupSmall),
		Timed("once-done", 12_000_000, onceDone),
		Timed("once-first", 4_000_000, onceFirst),
	)
}

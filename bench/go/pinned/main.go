// The twin of pinned.c, which describes each workload.
package main

import (
	"log"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "bench/harness"
)

const ringSize, yielders, sleepers = 200, 2, 100

func returnBall(pinned bool, in, out chan int64) {
	if pinned {
		runtime.LockOSThread()
	}
	for v := range in {
		out <- v + 1
	}
	close(out)
	runtime.UnlockOSThread()
}

func play(laps, others int, pinned bool) int64 {
	var players sync.WaitGroup
	links := make([]chan int64, others+1)
	for i := range links {
		links[i] = make(chan int64)
	}
	for i := range others {
		players.Go(func() { returnBall(pinned, links[i], links[i+1]) })
	}
	runtime.LockOSThread()
	var v int64
	for range laps {
		links[0] <- v
		v = <-links[others]
	}
	runtime.UnlockOSThread()
	close(links[0])
	players.Wait()
	return v
}

func besideLoops(n int) int64 {
	var loops sync.WaitGroup
	var stop atomic.Bool
	var sink atomic.Uint64
	for range runtime.GOMAXPROCS(0) {
		loops.Go(func() {
			state := uint64(1)
			for !stop.Load() {
				state = Work(state, 1000)
			}
			sink.Store(state)
		})
	}
	sum := play(n, 1, true)
	stop.Store(true)
	loops.Wait()
	return sum
}

func crowd(n, members int, step func()) int64 {
	var total atomic.Int64
	Together(members, func(int) {
		runtime.LockOSThread()
		for range n / members {
			step()
		}
		runtime.UnlockOSThread()
		total.Add(int64(n / members))
	})
	return total.Load()
}

func doze() { time.Sleep(time.Millisecond) }

func sockets(n int) int64 {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		log.Fatal(err)
	}
	var total atomic.Int64
	Together(2, func(side int) {
		end := os.NewFile(uintptr(ends[side]), "socket")
		defer end.Close()
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		calls := [2]func([]byte) (int, error){end.Write, end.Read}
		buffer := make([]byte, 1)
		for step := side; step < 2*n+side; step++ {
			count, _ := calls[step%2](buffer)
			total.Add(int64(count))
		}
	})
	return total.Load()
}

func main() {
	Main(
		Timed("pinned-one", 20_000, func(n int) int64 { return play(n, 1, false) }),
		Timed("pinned-both", 20_000, func(n int) int64 { return play(n, 1, true) }),
		Timed("pinned-ring", 20_000, func(n int) int64 { return play(n/ringSize, ringSize-1, true) }),
		Timed("pinned-busy", 10_000, besideLoops),
		Timed("pinned-yield", 20_000, func(n int) int64 { return crowd(n, yielders, runtime.Gosched) }),
		Timed("pinned-sleep", 200, func(n int) int64 { return crowd(n, 1, doze) }),
		Timed("pinned-sleepers", 10_000, func(n int) int64 { return crowd(n, sleepers, doze) }),
		Timed("pinned-socket", 5000, sockets),
	)
}

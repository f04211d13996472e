package main

import (
	"encoding/binary"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	. "bench/harness"
)

type probes struct {
	epoch  time.Time // what the stamps in the pipe count from
	stamps chan time.Time
	stop   atomic.Bool
	worst  worst
}

func (p *probes) timer() {
	for !p.stop.Load() {
		due := time.Now().Add(time.Millisecond)
		time.Sleep(time.Millisecond)
		p.worst.keep(time.Since(due))
		p.stamps <- time.Now()
	}
	close(p.stamps)
}

func (p *probes) channel() {
	for sent := range p.stamps {
		p.worst.keep(time.Since(sent))
	}
}

func (p *probes) writeStamps(pipe *os.File) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer pipe.Close()
	for ; !p.stop.Load(); blockFor(time.Millisecond) {
		check(binary.Write(pipe, binary.NativeEndian, int64(time.Since(p.epoch))))
	}
}

func (p *probes) descriptor(pipe *os.File) {
	defer pipe.Close()
	for {
		var sent int64
		err := binary.Read(pipe, binary.NativeEndian, &sent)
		if err == io.EOF {
			return
		}
		check(err)
		p.worst.keep(time.Since(p.epoch) - time.Duration(sent))
	}
}

func measureRoundsPerMs() int {
	const rounds = 200_000
	best := time.Second
	for range 10 {
		start := time.Now()
		burn(rounds)
		best = min(best, time.Since(start))
	}
	return int(rounds * time.Millisecond / best)
}

type load struct {
	roundsPerMs int
	end         time.Time
	finished    atomic.Int64
}

func besideProbes(n int, run func(l *load)) Measurement {
	l := load{roundsPerMs: measureRoundsPerMs()}
	p := probes{epoch: time.Now(), stamps: make(chan time.Time, 1)}
	from, to, err := os.Pipe()
	check(err)
	var probing sync.WaitGroup
	probing.Go(p.timer)
	probing.Go(p.channel)
	probing.Go(func() { p.descriptor(from) })
	probing.Go(func() { p.writeStamps(to) })
	time.Sleep(5 * time.Millisecond)

	l.end = time.Now().Add(time.Duration(n) * 7500 * time.Microsecond)
	run(&l)

	p.stop.Store(true)
	probing.Wait()
	return Measurement{Checksum: l.finished.Load(), Value: p.worst.ms()}
}

func backlog(n int) Measurement {
	return besideProbes(n, func(l *load) {
		Together(n, func(int) {
			burn(8 * l.roundsPerMs)
			l.finished.Add(1)
		})
	})
}

func endlessLoops(n int) Measurement {
	return besideProbes(n, func(l *load) {
		Together(n, func(int) {
			for time.Until(l.end) > 0 {
				burn(l.roundsPerMs / 10)
			}
			l.finished.Add(1)
		})
	})
}

func workerBacklog(n int) Measurement {
	return besideProbes(n, func(l *load) {
		jobs := make(chan int)
		var workers sync.WaitGroup
		for range n {
			workers.Go(func() {
				for rounds := range jobs {
					burn(rounds)
				}
				l.finished.Add(1)
			})
		}
		for time.Until(l.end) > 0 {
			jobs <- 2 * l.roundsPerMs
		}
		close(jobs)
		workers.Wait()
	})
}

func wakeCalling(n int) Measurement {
	ch, ack := make(chan time.Time, 1), make(chan time.Duration, 1)
	go func() {
		for sent := range ch {
			ack <- time.Since(sent)
		}
	}()
	var mutex sync.Mutex
	samples := make([]time.Duration, n)
	for i := range samples {
		start := time.Now()
		ch <- start
		for time.Since(start) < time.Millisecond {
			mutex.Lock()
			mutex.Unlock()
		}
		samples[i] = <-ack
	}
	close(ch)
	slices.Sort(samples)
	return Measurement{Checksum: int64(n), Value: float64(samples[n/2])}
}

// Package harness gives the Go twins the command line and the output of workloads.go.
package harness

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

// A Measurement is the result of a workload. Note names a second figure, or is empty.
type Measurement struct {
	Checksum  int64
	Value     float64
	Note      string
	NoteValue float64
}

// A Workload is a row of a program's table.
type Workload struct {
	name  string
	count int
	run   func(n int) Measurement
	unit  string
}

// Timed describes a workload that does n operations, count at scale 1, and returns a checksum.
func Timed(name string, count int, run func(n int) int64) Workload {
	return Measured(name, count, func(n int) Measurement {
		start := time.Now()
		sum := run(n)
		return Measurement{Checksum: sum, Value: float64(time.Since(start)) / float64(n)}
	}, "ns/op")
}

// Measured describes a workload that takes its own measurement.
func Measured(name string, count int, run func(n int) Measurement, unit string) Workload {
	return Workload{name, count, run, unit}
}

// Work stands for a job: about a nanosecond a round, which no compiler can skip.
func Work(x uint64, rounds int) uint64 {
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

// Together runs f(0) .. f(k-1), a goroutine each, and waits for them.
func Together(k int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range k {
		wg.Add(1)
		go func() { f(i); wg.Done() }()
	}
	wg.Wait()
}

// Main runs the workload that the command line names, or lists them all.
func Main(table ...Workload) {
	if len(os.Args) < 2 {
		for _, w := range table {
			fmt.Println(w.name)
		}
		return
	}
	name, scale := os.Args[1], 1.0
	if len(os.Args) > 2 {
		var err error
		if scale, err = strconv.ParseFloat(os.Args[2], 64); err != nil {
			refuse("bad scale:", err)
		}
	}
	for _, w := range table {
		if w.name == name {
			result := w.run(int(float64(w.count) * scale))
			fmt.Printf("%s %d %.1f %s", name, result.Checksum, result.Value, w.unit)
			if result.Note != "" {
				fmt.Printf(" %s=%.6g", result.Note, result.NoteValue)
			}
			fmt.Println()
			return
		}
	}
	refuse("no workload named", name)
}

func refuse(message ...any) {
	fmt.Fprintln(os.Stderr, message...)
	os.Exit(2)
}

package main

import (
	. "bench/harness"
	"sync"
	"sync/atomic"
	"time"
)

func generate(out chan uint64, n int) {
	for i := 1; i <= n; i++ {
		out <- uint64(i)
	}
	close(out)
}

func transform(in, out chan uint64) {
	for item := range in {
		out <- Work(item, 5)
	}
	close(out)
}

func pipeline(n int) int64 {
	tail := make(chan uint64)
	go generate(tail, n)
	for stage := range 200 {
		next := make(chan uint64, 4*(stage&1))
		go transform(tail, next)
		tail = next
	}
	var sum int64
	for item := range tail {
		sum += digest(item)
	}
	return sum
}

type record struct {
	id     uint64
	fields [127]uint64
}

func readRecords(out chan record, n int) {
	var r record
	for i := 1; i <= n; i++ {
		r.id = uint64(i)
		r.fields[i%127] = uint64(i)
		out <- r
	}
	close(out)
}

func enrich(in, out chan record) {
	for r := range in {
		r.fields[r.id%127] = Work(r.fields[r.id%127], 5)
		out <- r
	}
	close(out)
}

func records(n int) int64 {
	tail := make(chan record, 16)
	go readRecords(tail, n)
	for range 2 {
		next := make(chan record, 16)
		go enrich(tail, next)
		tail = next
	}
	var sum int64
	for r := range tail {
		sum += digest(r.fields[r.id%127] + r.fields[126])
	}
	return sum
}

func broadcast(n int) int64 {
	inboxes := make([]chan uint64, 2000)
	var subscribers sync.WaitGroup
	var total atomic.Int64
	for id := range inboxes {
		inboxes[id] = make(chan uint64, 2)
		subscribers.Go(func() {
			var sum int64
			for message := range inboxes[id] {
				sum += digest(Work(message+uint64(id), 5))
			}
			total.Add(sum)
		})
	}
	for message := range n / len(inboxes) {
		for _, inbox := range inboxes {
			inbox <- uint64(message + 1)
		}
	}
	for _, inbox := range inboxes {
		close(inbox)
	}
	subscribers.Wait()
	return total.Load()
}

const batchSize = 64

type batch struct {
	length  int
	entries [batchSize]uint64
}

func gather(entries chan uint64, batches chan *batch) {
	ticker := time.NewTicker(time.Millisecond)
	b := new(batch)
	for open := true; open; {
		var entry uint64
		select {
		case entry, open = <-entries:
			if open {
				b.entries[b.length] = entry
				if b.length++; b.length < batchSize {
					continue
				}
			}
		case <-ticker.C:
		}
		batches <- b
		b = new(batch)
	}
	ticker.Stop()
	close(batches)
}

func batcher(n int) int64 {
	entries, batches := make(chan uint64, 256), make(chan *batch, 4)
	go func() {
		each := n / 20
		Together(20, func(source int) {
			for i := 1; i <= each; i++ {
				entries <- Work(uint64(source*each+i), 5)
			}
		})
		close(entries)
	}()
	go gather(entries, batches)
	var sum int64
	for b := range batches {
		for _, entry := range b.entries[:b.length] {
			sum += digest(entry)
		}
	}
	return sum
}

type pair struct {
	key   uint64
	value int64
}

func reduce(partition chan pair) (sum int64) {
	const keys = 256
	var counts [keys]int64
	for p := range partition {
		counts[p.key%keys] += p.value
	}
	for key := range keys {
		sum += int64(key) * counts[key]
	}
	return sum
}

func shuffle(n int) int64 {
	const mappers, reducers = 8, 16
	var partitions [reducers]chan pair
	var reducing sync.WaitGroup
	var total atomic.Int64
	for i := range partitions {
		partitions[i] = make(chan pair, 32)
		reducing.Go(func() { total.Add(reduce(partitions[i])) })
	}
	each := n / mappers
	Together(mappers, func(mapper int) {
		for i := 1; i <= each; i++ {
			key := Work(uint64(mapper*each+i), 5) >> 8
			partitions[key%reducers] <- pair{key / reducers, int64(i & 7)}
		}
	})
	for _, partition := range partitions {
		close(partition)
	}
	reducing.Wait()
	return total.Load()
}

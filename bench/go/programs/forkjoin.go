package main

import (
	. "bench/harness"
	"sync"
)

func sumRange(low, high int) int64 {
	if high-low == 1 {
		return digest(Work(uint64(high), 20))
	}
	middle := low + (high-low)/2
	var left, right int64
	var halves sync.WaitGroup
	halves.Add(2)
	go func() { left = sumRange(low, middle); halves.Done() }()
	go func() { right = sumRange(middle, high); halves.Done() }()
	halves.Wait()
	return left + right
}

func divide(n int) int64 { return sumRange(0, n) }

func insertionSort(items []uint32) {
	for i := 1; i < len(items); i++ {
		item, k := items[i], i
		for ; k > 0 && items[k-1] > item; k-- {
			items[k] = items[k-1]
		}
		items[k] = item
	}
}

func sort(items, spare []uint32) {
	n := len(items)
	if n <= 4 {
		insertionSort(items)
		return
	}
	half := n / 2
	var other sync.WaitGroup
	other.Add(1)
	go func() { sort(items[:half], spare[:half]); other.Done() }()
	sort(items[half:], spare[half:])
	other.Wait()

	copy(spare, items[:half])
	for left, right, out := 0, half, 0; left < half; out++ {
		if right == n || spare[left] <= items[right] {
			items[out] = spare[left]
			left++
		} else {
			items[out] = items[right]
			right++
		}
	}
}

func mergeSort(n int) int64 {
	const size = 1000
	items, spare := make([]uint32, size), make([]uint32, size)
	random := uint64(1)
	var sum int64
	for range n / size {
		for i := range items {
			random = Work(random, 1)
			items[i] = uint32(digest(random))
		}
		sort(items, spare)
		for i, item := range items {
			sum += int64(i) * int64(item)
		}
	}
	return sum
}

func phases(n int) int64 {
	const parts, partSize = 8, 16
	var cells [parts * partSize]uint64
	input := uint64(1)
	advance := func(part int) {
		for i := part * partSize; i < (part+1)*partSize; i++ {
			cells[i] = Work(cells[i]+input+uint64(i), 4)
		}
	}
	for range n {
		Together(parts, advance)
		for part := range parts {
			input += cells[part*partSize]
		}
	}
	return digest(input)
}

func scatter(n int) int64 {
	const shards = 4000
	var sum int64
	for query := range n / shards {
		answers := make(chan uint64)
		for shard := range shards {
			go func() { answers <- Work(uint64(query*shards+shard+1), 30) }()
		}
		for range shards {
			sum += digest(<-answers)
		}
	}
	return sum
}

//go:noinline
func descend(depth int, seed uint64, input chan uint64) uint64 {
	var buffer [256]uint64
	buffer[seed%256] = seed
	var below uint64
	if depth > 1 {
		below = descend(depth-1, Work(seed, 1), input)
	} else {
		below = <-input
	}
	return below + seed + buffer[below%256]
}

func bigStacks(n int) int64 {
	const size = 500
	input := make(chan uint64)
	var out [size]int64
	var sum int64
	for batch := range n / size {
		var handlers sync.WaitGroup
		for i := range size {
			handlers.Add(1)
			go func() { out[i] = digest(descend(8, uint64(batch*size+i+1), input)); handlers.Done() }()
		}
		for range size {
			input <- uint64(batch)
		}
		handlers.Wait()
		for i := range size {
			sum += out[i]
		}
	}
	return sum
}

type crawler struct {
	pages  int
	visits sync.WaitGroup
	slots  chan struct{}
	mu     sync.Mutex // guards what follows
	seen   []bool
	sum    int64
}

func (c *crawler) visit(page int) {
	c.slots <- struct{}{}
	content := Work(uint64(page+1), 30)
	<-c.slots

	links := [...]int{2*page + 1, 2*page + 2, int(content % uint64(c.pages))}
	c.mu.Lock()
	c.sum += digest(content)
	for _, link := range links {
		if link < c.pages && !c.seen[link] {
			c.seen[link] = true
			c.visits.Add(1)
			go c.visit(link)
		}
	}
	c.mu.Unlock()
	c.visits.Done()
}

func crawl(n int) int64 {
	c := &crawler{pages: n, slots: make(chan struct{}, 20), seen: make([]bool, n)}
	c.seen[0] = true
	c.visits.Add(1)
	go c.visit(0)
	c.visits.Wait()
	return c.sum
}

// The twin of programs/, whose files describe each workload.
package main

import . "bench/harness"

// digest is the part of a result that goes into a checksum.
func digest(result uint64) int64 { return int64(result & 0xffff) }

func main() {
	Main(
		Timed("divide", 150_000, divide),
		Timed("merge-sort", 1_000_000, mergeSort),
		Timed("phases", 80_000, phases),
		Timed("scatter", 400_000, scatter),
		Timed("big-stacks", 70_000, bigStacks),
		Timed("crawl", 200_000, crawl),
		Timed("pipeline", 12_000, pipeline),
		Timed("records", 500_000, records),
		Timed("broadcast", 2_000_000, broadcast),
		Timed("batcher", 1_500_000, batcher),
		Timed("shuffle", 3_000_000, shuffle),
		Timed("rpc", 600_000, rpc),
		Timed("requests", 150_000, requests),
		Timed("hedge", 50_000, hedge),
		Timed("connection-pool", 400_000, connectionPool),
		Timed("thread-feed", 1_000_000, threadFeed),
		Timed("thread-call", 10_000, threadCall),
	)
}

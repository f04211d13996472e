// Programs that split a job over goroutines and wait for them.
#include "programs/programs.h"

#include <stdlib.h>
#include <string.h>

static void sum_range(long low, long high, int64_t *sum) {
    if (high - low == 1) {
        *sum = digest(work(high, 20));
        return;
    }
    long middle = low + (high - low) / 2;
    int64_t left, right;
    go_waitgroup halves = {0};
    go_wg_go(&halves, sum_range, low, middle, &left);
    go_wg_go(&halves, sum_range, middle, high, &right);
    go_wg_wait(&halves);
    *sum = left + right;
}

// Divide and conquer with a goroutine for each half, down to single items.
int64_t divide(long n) {
    int64_t sum;
    sum_range(0, n, &sum);
    return sum;
}

static void insertion_sort(uint32_t *items, long n) {
    for (long i = 1; i < n; i++) {
        uint32_t item = items[i];
        long k = i;
        for (; k > 0 && items[k - 1] > item; k--)
            items[k] = items[k - 1];
        items[k] = item;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void sort(uint32_t *items, uint32_t *spare, long n) {
    if (n <= 4) {
        insertion_sort(items, n);
        return;
    }
    long half = n / 2;
    go_waitgroup other = {0};
    go_wg_go(&other, sort, items, spare, half);
    sort(items + half, spare + half, n - half);
    go_wg_wait(&other);

    memcpy(spare, items, half * sizeof *items);
    for (long left = 0, right = half, out = 0; left < half; out++)
        items[out] = right == n || spare[left] <= items[right] ? spare[left++] : items[right++];
}

// Sorts lists of 1,000 numbers: one half in a new goroutine, the other in place.
int64_t merge_sort(long n) {
    enum { SIZE = 1000 };
    uint32_t items[SIZE], spare[SIZE];
    uint64_t random = 1;
    int64_t sum = 0;
    for (long list = 0; list < n / SIZE; list++) {
        for (long i = 0; i < SIZE; i++) {
            random = work(random, 1);
            items[i] = (uint32_t)digest(random);
        }
        sort(items, spare, SIZE);
        for (long i = 0; i < SIZE; i++)
            sum += i * items[i];
    }
    return sum;
}

enum { PARTS = 8, PART_SIZE = 16 };

static void advance(long part, uint64_t *cells, uint64_t input) {
    for (long i = part * PART_SIZE; i < (part + 1) * PART_SIZE; i++)
        cells[i] = work(cells[i] + input + i, 4);
}

// A simulation: each step is eight short parallel parts, and needs the result of the last step.
int64_t phases(long n) {
    uint64_t cells[PARTS * PART_SIZE] = {0}, input = 1;
    for (long step = 0; step < n; step++) {
        TOGETHER(PARTS, advance, cells, input);
        for (long part = 0; part < PARTS; part++)
            input += cells[part * PART_SIZE];
    }
    return digest(input);
}

static void search_shard(uint64_t key, go_chan(uint64_t) answers) {
    go_send(answers, work(key, 30));
}

// Each query fans out to 4,000 shards, whose answers come back on one unbuffered channel.
int64_t scatter(long n) {
    enum { SHARDS = 4000 };
    int64_t sum = 0;
    for (long query = 0; query < n / SHARDS; query++) {
        go_chan(uint64_t) answers = go_chan_make(uint64_t, 0);
        for (long shard = 1; shard <= SHARDS; shard++)
            go(search_shard, query * SHARDS + shard, answers);
        for (long i = 0; i < SHARDS; i++) {
            uint64_t answer;
            go_recv(answers, &answer);
            sum += digest(answer);
        }
        go_chan_release(answers);
    }
    return sum;
}

// Not inlined, so that each level has a frame of its own in both languages.
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static uint64_t descend(int depth, uint64_t seed, go_chan(uint64_t) input) {
    uint64_t buffer[256] = {0};
    buffer[seed % 256] = seed;
    uint64_t below;
    if (depth > 1)
        below = descend(depth - 1, work(seed, 1), input);
    else
        go_recv(input, &below);
    return below + seed + buffer[below % 256];
}

static void deep_handler(uint64_t seed, go_chan(uint64_t) input, int64_t *out) {
    *out = digest(descend(8, seed, input));
}

// Handlers in batches of 500, each of which waits for input under 16 KiB of buffers.
int64_t big_stacks(long n) {
    enum { BATCH = 500 };
    go_chan(uint64_t) input = go_chan_make(uint64_t, 0);
    int64_t out[BATCH], sum = 0;
    for (long batch = 0; batch < n / BATCH; batch++) {
        go_waitgroup handlers = {0};
        for (long i = 0; i < BATCH; i++)
            go_wg_go(&handlers, deep_handler, batch * BATCH + i + 1, input, &out[i]);
        for (long i = 0; i < BATCH; i++)
            go_send(input, batch);
        go_wg_wait(&handlers);
        for (long i = 0; i < BATCH; i++)
            sum += out[i];
    }
    go_chan_release(input);
    return sum;
}

struct crawler {
    long pages;
    go_waitgroup visits;
    go_chan(char) slots;
    go_mutex mu; // guards what follows
    bool *seen;
    int64_t sum;
};

static void visit(struct crawler *crawler, long page) {
    go_send(crawler->slots, 0);
    uint64_t content = work(page + 1, 30);
    go_recv(crawler->slots, NULL);

    long links[] = {2 * page + 1, 2 * page + 2, (long)(content % crawler->pages)};
    go_mutex_lock(&crawler->mu);
    crawler->sum += digest(content);
    for (size_t i = 0; i < LENGTH(links); i++) {
        if (links[i] < crawler->pages && !crawler->seen[links[i]]) {
            crawler->seen[links[i]] = true;
            go_wg_go(&crawler->visits, visit, crawler, links[i]);
        }
    }
    go_mutex_unlock(&crawler->mu);
}

// A goroutine per page, a channel that limits the fetches, and a lock round the set of pages seen.
int64_t crawl(long n) {
    struct crawler crawler = {.pages = n, .slots = go_chan_make(char, 20), .seen = allocate(n, sizeof(bool))};
    crawler.seen[0] = true;
    go_wg_go(&crawler.visits, visit, &crawler, 0);
    go_wg_wait(&crawler.visits);
    go_chan_release(crawler.slots);
    free(crawler.seen);
    return crawler.sum;
}

// Programs in which items flow through long-lived goroutines. A channel's receiver releases it once it
// is closed and drained.
#include "programs/programs.h"

#include <stdatomic.h>
#include <stdlib.h>

static void generate(go_chan(uint64_t) out, long n) {
    for (long i = 1; i <= n; i++)
        go_send(out, i);
    go_close(out);
}

static void transform(go_chan(uint64_t) in, go_chan(uint64_t) out) {
    go_range (item, in)
        go_send(out, work(item, 5));
    go_chan_release(in);
    go_close(out);
}

// An operation is an item that passes 200 stages, joined by small buffers and by none.
int64_t pipeline(long n) {
    go_chan(uint64_t) tail = go_chan_make(uint64_t, 0);
    go(generate, tail, n);
    for (long stage = 0; stage < 200; stage++) {
        go_chan(uint64_t) next = go_chan_make(uint64_t, 4 * (stage & 1));
        go(transform, tail, next);
        tail = next;
    }
    int64_t sum = 0;
    go_range (item, tail)
        sum += digest(item);
    go_chan_release(tail);
    return sum;
}

struct record {
    uint64_t id, fields[127];
};

static void read_records(go_chan(struct record) out, long n) {
    struct record record = {0};
    for (long i = 1; i <= n; i++) {
        record.id = i;
        record.fields[i % 127] = i;
        go_send(out, record);
    }
    go_close(out);
}

static void enrich(go_chan(struct record) in, go_chan(struct record) out) {
    go_range (record, in) {
        record.fields[record.id % 127] = work(record.fields[record.id % 127], 5);
        go_send(out, record);
    }
    go_chan_release(in);
    go_close(out);
}

// Records of 1 KiB pass by value through three channels.
int64_t records(long n) {
    go_chan(struct record) tail = go_chan_make(struct record, 16);
    go(read_records, tail, n);
    for (int stage = 0; stage < 2; stage++) {
        go_chan(struct record) next = go_chan_make(struct record, 16);
        go(enrich, tail, next);
        tail = next;
    }
    int64_t sum = 0;
    go_range (record, tail)
        sum += digest(record.fields[record.id % 127] + record.fields[126]);
    go_chan_release(tail);
    return sum;
}

static void subscribe(long id, go_chan(uint64_t) inbox, atomic_llong *total) {
    int64_t sum = 0;
    go_range (message, inbox)
        sum += digest(work(message + id, 5));
    go_chan_release(inbox);
    *total += sum;
}

// One publisher and 2,000 subscribers with small inboxes. An operation is a delivery.
int64_t broadcast(long n) {
    enum { SUBSCRIBERS = 2000 };
    go_chan(uint64_t) inboxes[SUBSCRIBERS];
    go_waitgroup subscribers = {0};
    atomic_llong total = 0;
    for (long id = 0; id < SUBSCRIBERS; id++) {
        inboxes[id] = go_chan_make(uint64_t, 2);
        go_wg_go(&subscribers, subscribe, id, inboxes[id], &total);
    }
    for (long message = 1; message <= n / SUBSCRIBERS; message++)
        for (long id = 0; id < SUBSCRIBERS; id++)
            go_send(inboxes[id], message);
    for (long id = 0; id < SUBSCRIBERS; id++)
        go_close(inboxes[id]);
    go_wg_wait(&subscribers);
    return total;
}

enum { BATCH_SIZE = 64 };

struct batch {
    long length;
    uint64_t entries[BATCH_SIZE];
};

static void log_entries(long source, go_chan(uint64_t) entries, long n) {
    for (long i = 1; i <= n; i++)
        go_send(entries, work(source * n + i, 5));
}

static void run_sources(go_chan(uint64_t) entries, long n) {
    TOGETHER(20, log_entries, entries, n / 20);
    go_close(entries);
}

static void gather(go_chan(uint64_t) entries, go_chan(struct batch *) batches) {
    go_timer *ticker = go_ticker_new(GO_MS);
    go_chan(go_time) ticks = go_timer_chan(ticker);
    struct batch *batch = allocate(1, sizeof *batch);
    for (bool open = true; open;) {
        uint64_t entry = 0;
        go_time tick;
        if (go_select(go_on_recv(entries, &entry, &open), go_on_recv(ticks, &tick)) == 0 && open) {
            batch->entries[batch->length++] = entry;
            if (batch->length < BATCH_SIZE)
                continue;
        }
        go_send(batches, batch);
        batch = allocate(1, sizeof *batch);
    }
    free(batch);
    go_timer_free(ticker);
    go_chan_release(entries);
    go_close(batches);
}

// A log writer: twenty sources, and a batch that goes out when it is full or a ticker fires.
int64_t batcher(long n) {
    go_chan(uint64_t) entries = go_chan_make(uint64_t, 256);
    go_chan(struct batch *) batches = go_chan_make(struct batch *, 4);
    go(run_sources, entries, n);
    go(gather, entries, batches);
    int64_t sum = 0;
    go_range (batch, batches) {
        for (long i = 0; i < batch->length; i++)
            sum += digest(batch->entries[i]);
        free(batch);
    }
    go_chan_release(batches);
    return sum;
}

enum { MAPPERS = 8, REDUCERS = 16, KEYS = 256 };

struct pair {
    uint64_t key;
    int64_t value;
};

static void map(long mapper, go_chan(struct pair) *partitions, long n) {
    for (long i = 1; i <= n; i++) {
        uint64_t key = work(mapper * n + i, 5) >> 8;
        go_send(partitions[key % REDUCERS], ((struct pair){key / REDUCERS, i & 7}));
    }
}

static void reduce(go_chan(struct pair) partition, atomic_llong *total) {
    int64_t counts[KEYS] = {0}, sum = 0;
    go_range (pair, partition)
        counts[pair.key % KEYS] += pair.value;
    go_chan_release(partition);
    for (long key = 0; key < KEYS; key++)
        sum += key * counts[key];
    *total += sum;
}

// Map and reduce: eight mappers send each pair to the one of sixteen reducers that owns its key.
int64_t shuffle(long n) {
    go_chan(struct pair) partitions[REDUCERS];
    go_waitgroup reducers = {0};
    atomic_llong total = 0;
    for (long i = 0; i < REDUCERS; i++) {
        partitions[i] = go_chan_make(struct pair, 32);
        go_wg_go(&reducers, reduce, partitions[i], &total);
    }
    TOGETHER(MAPPERS, map, partitions, n / MAPPERS);
    for (long i = 0; i < REDUCERS; i++)
        go_close(partitions[i]);
    go_wg_wait(&reducers);
    return total;
}

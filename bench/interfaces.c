// The same small operations by each route: macro and plain function, goroutine and plain thread, small
// and large elements. run.py adds the static library beside the shared one.
#include "harness/suite.h"

#include <pthread.h>
#include <stdlib.h>

// Defines queue_NAME: a send and a receive that never block, of an element of COUNT values of T.
#define QUEUE_OF(name, T, count)                                                    \
    struct element_##name {                                                         \
        T parts[count];                                                             \
    };                                                                              \
    static int64_t queue_##name(long n) {                                           \
        go_chan(struct element_##name) ch = go_chan_make(struct element_##name, 4); \
        struct element_##name in = {0}, out;                                        \
        int64_t sum = 0;                                                            \
        for (long i = 0; i < n; i++) {                                              \
            in.parts[(count) - 1] = (T)(i & 7);                                     \
            go_send(ch, in);                                                        \
            go_recv(ch, &out);                                                      \
            sum += out.parts[(count) - 1];                                          \
        }                                                                           \
        go_chan_release(ch);                                                        \
        return sum;                                                                 \
    }

QUEUE_OF(1, uint8_t, 1)
QUEUE_OF(4, int32_t, 1)
QUEUE_OF(8, int64_t, 1)
QUEUE_OF(16, int64_t, 2)
QUEUE_OF(256, int64_t, 32)
QUEUE_OF(4096, int64_t, 512)

static int64_t queue_function(long n) {
    void *ch = go_channel_make(sizeof(int64_t), 4, NULL);
    int64_t sum = 0;
    for (long i = 0; i < n; i++) {
        int64_t in = i & 7, out;
        go_channel_send(ch, &in);
        go_channel_recv(ch, &out);
        sum += out;
    }
    go_chan_release(ch);
    return sum;
}

static int64_t queue_try(long n) {
    go_chan(int64_t) ch = go_chan_make(int64_t, 4);
    int64_t sum = 0, out;
    for (long i = 0; i < n; i++)
        if (go_try_send(ch, i & 7) && go_try_recv(ch, &out) == 0)
            sum += out;
    go_chan_release(ch);
    return sum;
}

// A send, and a select over two channels that finds it.
static int64_t select_between(long n, bool prebuilt) {
    go_chan(int64_t) ch[] = {go_chan_make(int64_t, 1), go_chan_make(int64_t, 1)};
    int64_t sum = 0, out = 0;
    go_case cases[] = {go_case_recv(ch[0], &out, NULL), go_case_recv(ch[1], &out, NULL)};
    for (long i = 0; i < n; i++) {
        go_send(ch[i & 1], i & 7);
        if (prebuilt)
            go_select_array(cases, LENGTH(cases));
        else
            go_select(go_on_recv(ch[0], &out), go_on_recv(ch[1], &out));
        sum += out;
    }
    go_chan_release(ch[0]);
    go_chan_release(ch[1]);
    return sum;
}

static int64_t select_macro(long n) {
    return select_between(n, false);
}

static int64_t select_function(long n) {
    return select_between(n, true);
}

struct job {
    go_waitgroup *batch;
    int64_t input, output;
};

static void do_job(void *argument) {
    struct job *job = argument;
    job->output = job->input & 7;
    go_wg_done(job->batch);
}

// Goroutines start and finish a hundred at a time.
static int64_t start_batches(long n, bool plain) {
    enum { BATCH = 100 };
    struct job jobs[BATCH];
    int64_t sum = 0;
    for (long first = 0; first + BATCH <= n; first += BATCH) {
        go_waitgroup batch = {0};
        go_wg_add(&batch, BATCH);
        for (long i = 0; i < BATCH; i++) {
            jobs[i] = (struct job){.batch = &batch, .input = first + i};
            if (plain) {
                int error = go_spawn(do_job, &jobs[i], NULL);
                if (error)
                    fail("go_spawn", -error);
            } else {
                go(do_job, &jobs[i]);
            }
        }
        go_wg_wait(&batch);
        for (long i = 0; i < BATCH; i++)
            sum += jobs[i].output;
    }
    return sum;
}

static int64_t start_macro(long n) {
    return start_batches(n, false);
}

static int64_t start_function(long n) {
    return start_batches(n, true);
}

static int64_t unlock_plain(long n) {
    go_mutex mu = {0};
    int64_t sum = 0;
    for (long i = 0; i < n; i++) {
        go_mutex_lock(&mu);
        sum += i & 7;
        go_mutex_unlock(&mu);
    }
    return sum;
}

static int64_t unlock_deferred(long n) {
    go_mutex mu = {0};
    int64_t sum = 0;
    for (long i = 0; i < n; i++) {
        go_mutex_lock(&mu);
        go_defer(go_mutex_unlock, &mu);
        sum += i & 7;
    }
    return sum;
}

static void send_all(go_chan(int64_t) ch, long n) {
    for (long i = 0; i < n; i++)
        go_send(ch, i & 7);
}

enum limit { NO_LIMIT, TIMEOUT_CASE, RESET_TIMER, CONTEXT };

// Receives from a goroutine on an unbuffered channel, under a limit that never ends the wait.
static int64_t receive_all(long n, enum limit limit) {
    go_chan(int64_t) ch = go_chan_make(int64_t, 0);
    go_timer *timer = go_timer_new(GO_HOUR);
    go_ctx *ctx = go_ctx_with_timeout(go_background(), GO_HOUR);
    go(send_all, ch, n);
    int64_t sum = 0, out = 0;
    for (long i = 0; i < n; i++) {
        switch (limit) {
        case NO_LIMIT:
            go_recv(ch, &out);
            break;
        case TIMEOUT_CASE:
            go_select(go_on_recv(ch, &out), go_on_timeout(GO_HOUR));
            break;
        case RESET_TIMER:
            go_timer_reset(timer, GO_HOUR);
            go_select(go_on_recv(ch, &out), go_on_recv(go_timer_chan(timer), NULL));
            break;
        case CONTEXT:
            go_recv_ctx(ch, ctx, &out);
            break;
        }
        sum += out;
    }
    go_ctx_release(ctx);
    go_timer_free(timer);
    go_chan_release(ch);
    return sum;
}

static int64_t receive_plain(long n) {
    return receive_all(n, NO_LIMIT);
}

static int64_t receive_timeout(long n) {
    return receive_all(n, TIMEOUT_CASE);
}

static int64_t receive_timer(long n) {
    return receive_all(n, RESET_TIMER);
}

static int64_t receive_context(long n) {
    return receive_all(n, CONTEXT);
}

// Each wait looks at the frames above it, and one in a library's callback keeps its thread.
static __attribute__((noinline)) int64_t receive_beneath(long n, int frames) {
    int64_t sum = frames ? receive_beneath(n, frames - 1) : receive_plain(n);
    __asm__ volatile("" : "+r"(sum)); // Or the calls would become a loop.
    return sum;
}

static int64_t receive_10_deep(long n) {
    return receive_beneath(n, 10);
}

static int64_t receive_100_deep(long n) {
    return receive_beneath(n, 100);
}

static int receive_to_compare(const void *one, const void *other, void *count_then_sum) {
    (void)one, (void)other;
    *(int64_t *)count_then_sum = receive_plain(*(int64_t *)count_then_sum);
    return 0;
}

static int64_t receive_in_callback(long n) {
    int64_t count_then_sum = n;
    qsort_r((char[2]){}, 2, 1, receive_to_compare, &count_then_sum);
    return count_then_sum;
}

struct request {
    int64_t (*run)(long n);
    long n;
    go_chan(int64_t) result;
};

static void *serve_request(void *argument) {
    struct request *request = argument;
    go_send(request->result, request->run(request->n));
    return NULL;
}

static int64_t on_plain_thread(int64_t (*run)(long n), long n) {
    struct request request = {run, n, go_chan_make(int64_t, 1)};
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve_request, &request);
    if (error)
        fail("pthread_create", error);
    int64_t checksum;
    go_recv(request.result, &checksum);
    pthread_join(thread, NULL);
    go_chan_release(request.result);
    return checksum;
}

static int64_t queue_thread(long n) {
    return on_plain_thread(queue_8, n);
}

static int64_t select_thread(long n) {
    return on_plain_thread(select_macro, n);
}

static int64_t start_thread(long n) {
    return on_plain_thread(start_macro, n);
}

static int64_t unlock_thread(long n) {
    return on_plain_thread(unlock_plain, n);
}

static int64_t receive_thread(long n) {
    return on_plain_thread(receive_plain, n);
}

static const struct workload workloads[] = {
    TIMED("queue-1", 4000000, queue_1),
    TIMED("queue-4", 4000000, queue_4),
    TIMED("queue-8", 4000000, queue_8),
    TIMED("queue-16", 4000000, queue_16),
    TIMED("queue-256", 4000000, queue_256),
    TIMED("queue-4096", 400000, queue_4096),
    TIMED("queue-8-function", 4000000, queue_function),
    TIMED("queue-8-try", 4000000, queue_try),
    TIMED("queue-8-thread", 4000000, queue_thread),
    TIMED("select-macro", 2000000, select_macro),
    TIMED("select-function", 2000000, select_function),
    TIMED("select-thread", 2000000, select_thread),
    TIMED("start-macro", 1000000, start_macro),
    TIMED("start-function", 1000000, start_function),
    TIMED("start-thread", 200000, start_thread),
    TIMED("unlock-plain", 8000000, unlock_plain),
    TIMED("unlock-deferred", 8000000, unlock_deferred),
    TIMED("unlock-thread", 8000000, unlock_thread),
    TIMED("receive-plain", 2000000, receive_plain),
    TIMED("receive-10-deep", 2000000, receive_10_deep),
    TIMED("receive-100-deep", 2000000, receive_100_deep),
    TIMED("receive-callback", 2000000, receive_in_callback),
    TIMED("receive-timeout", 2000000, receive_timeout),
    TIMED("receive-timer", 2000000, receive_timer),
    TIMED("receive-context", 2000000, receive_context),
    TIMED("receive-thread", 20000, receive_thread),
};

SUITE_MAIN(workloads)

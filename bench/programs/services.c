// Programs that answer requests. An operation is one request.
#include "programs/programs.h"

#include <pthread.h>
#include <stdatomic.h>

// A service is a few goroutines that answer calls from one queue.
struct call {
    uint64_t argument;
    go_chan(uint64_t) reply;
};

struct service {
    go_chan(struct call) calls;
    go_waitgroup servers;
};

static void answer_calls(go_chan(struct call) calls) {
    go_range (call, calls)
        go_send(call.reply, work(call.argument, 20));
}

static void service_start(struct service *service, int servers) {
    *service = (struct service){.calls = go_chan_make(struct call, 16)};
    for (int i = 0; i < servers; i++)
        go_wg_go(&service->servers, answer_calls, service->calls);
}

static void service_stop(struct service *service) {
    go_close(service->calls);
    go_wg_wait(&service->servers);
    go_chan_release(service->calls);
}

static uint64_t service_call(struct service *service, uint64_t argument) {
    struct call call = {argument, go_chan_make(uint64_t, 1)};
    go_send(service->calls, call);
    uint64_t result;
    go_recv(call.reply, &result);
    go_chan_release(call.reply);
    return result;
}

static void call_repeatedly(long client, struct service *service, long n, atomic_llong *total) {
    int64_t sum = 0;
    for (long i = 1; i <= n; i++)
        sum += digest(service_call(service, client * n + i));
    *total += sum;
}

// Fifty clients call one server, with a new reply channel for each call.
int64_t rpc(long n) {
    struct service service;
    service_start(&service, 1);
    atomic_llong total = 0;
    TOGETHER(50, call_repeatedly, &service, n / 50, &total);
    service_stop(&service);
    return total;
}

static const char request_key;

static void handle(go_ctx *ctx, go_chan(uint64_t) response) {
    const uint64_t *id = go_ctx_value(ctx, &request_key);
    go_send(response, go_ctx_err(ctx) ? 0 : work(*id, 30));
}

static void serve_connection(long connection, go_ctx *server, long n, atomic_llong *total) {
    int64_t sum = 0;
    for (long i = 1; i <= n; i++) {
        uint64_t id = connection * n + i, result = 0;
        go_ctx *limited = go_ctx_with_timeout(server, GO_MINUTE);
        go_ctx *ctx = go_ctx_with_value(limited, &request_key, &id);
        go_chan(uint64_t) response = go_chan_make(uint64_t, 1);
        go(handle, ctx, response);
        if (go_select(go_on_recv(response, &result), go_on_done(ctx)) != 0)
            go_panic("request timed out");
        sum += digest(result);
        go_chan_release(response);
        go_ctx_release(ctx);
        go_ctx_release(limited);
    }
    *total += sum;
}

// A server's inner loop: each request has a deadline, a value, a handler goroutine and a channel.
int64_t requests(long n) {
    go_ctx *server = go_ctx_with_cancel(go_background());
    atomic_llong total = 0;
    TOGETHER(100, serve_connection, server, n / 100, &total);
    go_ctx_release(server);
    return total;
}

static void replica(go_ctx *ctx, uint64_t query, go_chan(uint64_t) answers) {
    go_select(go_on_send(answers, work(query, 20)), go_on_done(ctx));
    go_chan_release(answers);
    go_ctx_release(ctx);
}

static void ask_replicas(long client, long n, atomic_llong *total) {
    int64_t sum = 0;
    for (long i = 1; i <= n; i++) {
        go_ctx *ctx = go_ctx_with_cancel(go_background());
        go_chan(uint64_t) answers = go_chan_make(uint64_t, 0);
        for (int k = 0; k < 3; k++)
            go(replica, go_ctx_retain(ctx), client * n + i, go_chan_retain(answers));
        uint64_t first;
        go_recv(answers, &first);
        sum += digest(first);
        go_ctx_cancel(ctx);
        go_ctx_release(ctx);
        go_chan_release(answers);
    }
    *total += sum;
}

// Each request goes to three replicas; the first answer cancels the other two.
int64_t hedge(long n) {
    atomic_llong total = 0;
    TOGETHER(20, ask_replicas, n / 20, &total);
    return total;
}

struct connection {
    go_chan(uint64_t) queries;
    go_chan(uint64_t) rows;
};

static void database(struct connection *connection) {
    go_range (query, connection->queries)
        go_send(connection->rows, work(query, 20));
}

static void run_queries(long client, go_ctx *ctx, go_chan(struct connection *) idle, long n,
                        atomic_llong *total) {
    int64_t sum = 0;
    for (long i = 1; i <= n; i++) {
        struct connection *connection = NULL;
        if (go_select(go_on_recv(idle, &connection), go_on_done(ctx)) != 0 || !connection)
            break;
        uint64_t row;
        go_send(connection->queries, client * n + i);
        go_recv(connection->rows, &row);
        go_send(idle, connection);
        sum += digest(row);
    }
    *total += sum;
}

// Two hundred clients borrow ten connections, and would give up if their shared context ended.
int64_t connection_pool(long n) {
    enum { CONNECTIONS = 10 };
    struct connection connections[CONNECTIONS];
    go_chan(struct connection *) idle = go_chan_make(struct connection *, CONNECTIONS);
    go_waitgroup databases = {0};
    for (int i = 0; i < CONNECTIONS; i++) {
        connections[i] = (struct connection){go_chan_make(uint64_t, 0), go_chan_make(uint64_t, 0)};
        go_wg_go(&databases, database, &connections[i]);
        go_send(idle, &connections[i]);
    }
    go_ctx *ctx = go_ctx_with_cancel(go_background());
    atomic_llong total = 0;
    TOGETHER(200, run_queries, ctx, idle, n / 200, &total);
    go_ctx_release(ctx);

    for (int i = 0; i < CONNECTIONS; i++)
        go_close(connections[i].queries);
    go_wg_wait(&databases);
    for (int i = 0; i < CONNECTIONS; i++) {
        go_chan_release(connections[i].queries);
        go_chan_release(connections[i].rows);
    }
    go_chan_release(idle);
    return total;
}

// Go has no plain threads: its twins use goroutines under LockOSThread.
enum { THREADS = 2 };

struct thread {
    pthread_t handle;
    long index, n;
    go_chan(uint64_t) events;
    struct service *service;
    atomic_llong *total;
    go_waitgroup *running;
};

// Runs THREADS plain threads, each on its own copy of the model, and waits for them.
static void run_threads(void *(*body)(void *), struct thread model) {
    struct thread threads[THREADS];
    go_waitgroup running = {0};
    go_wg_add(&running, THREADS);
    for (long i = 0; i < THREADS; i++) {
        threads[i] = model;
        threads[i].index = i;
        threads[i].running = &running;
        int error = pthread_create(&threads[i].handle, NULL, body, &threads[i]);
        if (error)
            fail("pthread_create", error);
    }
    go_wg_wait(&running);
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i].handle, NULL);
}

static void *feed_events(void *argument) {
    struct thread *self = argument;
    for (long i = 1; i <= self->n; i++)
        go_send(self->events, self->index * self->n + i);
    go_wg_done(self->running);
    return NULL;
}

static void handle_events(go_chan(uint64_t) events, atomic_llong *total) {
    int64_t sum = 0;
    go_range (event, events)
        sum += digest(work(event, 20));
    *total += sum;
}

// Plain threads, such as another library's, feed events to four goroutines.
int64_t thread_feed(long n) {
    go_chan(uint64_t) events = go_chan_make(uint64_t, 256);
    go_waitgroup handlers = {0};
    atomic_llong total = 0;
    for (int i = 0; i < 4; i++)
        go_wg_go(&handlers, handle_events, events, &total);
    run_threads(feed_events, (struct thread){.n = n / THREADS, .events = events});
    go_close(events);
    go_wg_wait(&handlers);
    go_chan_release(events);
    return total;
}

static void *call_from_thread(void *argument) {
    struct thread *self = argument;
    call_repeatedly(self->index, self->service, self->n, self->total);
    go_wg_done(self->running);
    return NULL;
}

// Plain threads call a service of goroutines, and wait for each answer.
int64_t thread_call(long n) {
    struct service service;
    service_start(&service, 4);
    atomic_llong total = 0;
    run_threads(call_from_thread, (struct thread){.n = n / THREADS, .service = &service, .total = &total});
    service_stop(&service);
    return total;
}

#include "scaling/scaling.h"

static go_chan(long) channel;
static long dropped;

static void make_channel(ANY_SIZE) {
    channel = go_chan_make(long, 0);
}

static int receive(ANY_MEMBER, go_ctx *ctx) {
    return ctx ? go_recv_ctx(channel, ctx, NULL) : !go_recv(channel, NULL);
}

static int receive_the_end(ANY_MEMBER, go_ctx *ctx) {
    return go_recv_ctx(channel, ctx, NULL) != -EPIPE;
}

static int send_number(long member, go_ctx *ctx) {
    if (ctx)
        return go_send_ctx(channel, ctx, member);
    go_send(channel, member);
    return 0;
}

static void send_to_each(long n) {
    for (long i = 0; i < n; i++)
        go_send(channel, i);
}

static void receive_from_each(long n) {
    for (long i = 0; i < n; i++)
        go_recv(channel, NULL);
}

static void close_channel(ANY_SIZE) {
    go_close(channel);
}

static int64_t many_channels(long n) {
    go_chan(long) *channels = allocate(n, sizeof *channels);
    for (long i = 0; i < n; i++) {
        channels[i] = go_chan_retain(go_chan_make(long, 1));
        go_try_send(channels[i], i);
        go_chan_release(channels[i]);
    }
    int64_t right = 0;
    for (long i = 0; i < n; i++) {
        go_close(channels[i]);
        right += go_len(channels[i]) == go_cap(channels[i]) && go_try_recv(channels[i], NULL) == 0;
        go_chan_release(channels[i]);
    }
    free(channels);
    return right;
}

static void drop(void *element) {
    (void)element;
    dropped++;
}

// A full buffer goes round once, and is then dropped.
static int64_t long_buffer(long n) {
    channel = go_chan_make_with(long, n, drop);
    send_to_each(n);
    for (long i = 0; i < n; i++) {
        go_recv(channel, NULL);
        go_send(channel, i);
    }
    go_chan_release(channel);
    return dropped;
}

const struct job channel_jobs[] = {
    RELEASED("receivers", CROWD, make_channel, receive, send_to_each),
    RELEASED("receivers-contexts", CROWD, make_channel, receive, send_to_each, .with_contexts = true),
    CANCELLED("receivers-leaving", CROWD, make_channel, receive),
    RELEASED("receivers-closed", CROWD, make_channel, receive_the_end, close_channel),
    RELEASED("senders", CROWD, make_channel, send_number, receive_from_each),
    CANCELLED("senders-leaving", CROWD, make_channel, send_number),
    {"many-channels", 200000, .run = many_channels},
    {"long-buffer", 1000000, .run = long_buffer},
    {0},
};

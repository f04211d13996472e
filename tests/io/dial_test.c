// This program has its own getaddrinfo, so no name leaves the process. The name "a+b+c" has the numeric
// addresses a, b and c; "slow" hangs until it is let go; any other is unknown.
#include "support.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <semaphore.h>
#include <stdatomic.h>

static atomic_int hanging;
static sem_t gate; // Each that passes lets the next one through.

__attribute__((constructor)) static void shut_gate(void) {
    sem_init(&gate, 0, 0);
}

struct entry {
    struct addrinfo info;
    struct sockaddr_in address;
};

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    (void)service;
    (void)hints;
    if (strcmp(name, "slow") == 0) {
        for (hanging++; sem_wait(&gate) != 0;)
            continue;
        sem_post(&gate);
        name = "127.0.0.1";
    }
    *found = NULL;
    char copy[256], *rest = copy;
    snprintf(copy, sizeof copy, "%s", name);
    for (struct addrinfo **last = found; rest; last = &(*last)->ai_next) {
        struct sockaddr_in address = {.sin_family = AF_INET};
        if (inet_pton(AF_INET, strsep(&rest, "+"), &address.sin_addr) != 1)
            return strcmp(name, "broken") == 0 ? EAI_AGAIN : EAI_NONAME;
        struct entry *entry = malloc(sizeof *entry);
        *entry = (struct entry){{.ai_family = AF_INET,
                                 .ai_addrlen = sizeof address,
                                 .ai_addr = (struct sockaddr *)&entry->address},
                                address};
        *last = &entry->info;
    }
    return 0;
}

void freeaddrinfo(struct addrinfo *info) {
    for (struct addrinfo *next; info; info = next) {
        next = info->ai_next;
        free(info);
    }
}

static int dial_name(go_fd **out, go_ctx *ctx, const char *name, const struct server *server) {
    char address[300];
    snprintf(address, sizeof address, "%s%s", name, strrchr(server->address, ':'));
    return go_dial(out, ctx, "tcp", address);
}

// A listener whose queue is full, so that the kernel ignores further attempts.
static struct pair stall(struct server *server) {
    assert_ok(listen(go_fd_raw(server->listener), 0));
    struct pair held = {.far = server->listener};
    assert_ok(go_dial(&held.near, NULL, "tcp", server->address));
    settle(server->listener, POLLIN);
    return held;
}

static void expect_peer(go_fd *fd, const struct server *server) {
    char peer[GO_ADDR_MAX];
    assert_ok(go_remote_addr(fd, peer, sizeof peer));
    assert_string_equal(peer, server->address);
    go_fd_release(fd);
}

TEST(each_address_of_a_name_is_tried) {
    struct server server = listen_on("tcp", "127.0.0.81:0");
    go_fd *fd;
    assert_ok(dial_name(&fd, NULL, "127.0.0.82+127.0.0.83+127.0.0.81", &server));
    expect_peer(fd, &server);
    assert_int_equal(dial_name(&fd, NULL, "127.0.0.82+127.0.0.83", &server), -ECONNREFUSED);
    assert_null(fd);
    assert_string_equal(go_strerror(dial_name(&fd, NULL, "absent", &server)), "No such host");
    assert_int_equal(dial_name(&fd, NULL, "broken", &server), -GO_ELOOKUP);
    go_fd_release(server.listener);
}

TEST(an_address_that_stays_silent_does_not_hold_up_the_next, RUN_ONCE) {
    struct server silent = listen_on("tcp", "127.0.0.84:0");
    char address[GO_ADDR_MAX];
    snprintf(address, sizeof address, "127.0.0.85%s", strrchr(silent.address, ':'));
    struct server live = listen_on("tcp", address);
    struct pair held = stall(&silent);
    go_fd *fd;
    assert_ok(dial_name(&fd, NULL, "127.0.0.84+127.0.0.85", &live));
    expect_peer(fd, &live);
    release_pair(held);
    go_fd_release(live.listener);
}

static void dial_gives(go_ctx *ctx, const char *name, const struct server *server, int expected) {
    go_fd *fd;
    assert_int_equal(dial_name(&fd, ctx, name, server), expected);
    go_fd_release(fd);
}

TEST(a_dial_honours_its_context) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    go_ctx *huge = go_ctx_with_timeout(NULL, INT64_MAX);
    dial_gives(huge, "127.0.0.1", &server, 0);
    accept_gives(server.listener, 0);

    struct pair held = stall(&server);
    go_time deadline = go_now() + 5 * GO_MS;
    go_ctx *brief = go_ctx_with_deadline(NULL, deadline);
    dial_gives(brief, "127.0.0.1", &server, -ETIMEDOUT);
    assert_true(go_now() >= deadline);

    go_waitgroup dialler = {0};
    go_wg_go(&dialler, dial_gives, huge, "127.0.0.1", &server, -ECANCELED);
    assert_blocked(&dialler);
    go_ctx_cancel(huge);
    go_wg_wait(&dialler);
    go_ctx_release(huge);
    go_ctx_release(brief);
    release_pair(held);
}

TEST(the_last_release_of_its_context_cancels_a_dial, RUN_ONCE) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    struct pair held = stall(&server);
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_waitgroup diallers = {0};
    go_wg_go(&diallers, dial_gives, ctx, "127.0.0.1", &server, -ECANCELED);
    await_waiting(GORO_WAIT_SELECT, 1);
    go_wg_go(&diallers, dial_gives, ctx, "slow", &server, -ECANCELED);
    assert_eventually(hanging == 1);
    go_ctx_release(ctx);
    go_wg_wait(&diallers);
    sem_post(&gate);
    assert_eventually(go_count() == 1);
    release_pair(held);
}

TEST(a_slow_handshake_ends_in_a_connection_or_a_refusal, RUN_ONCE) {
    struct server kept = listen_on("tcp", "127.0.0.86:0"), closed = listen_on("tcp", "127.0.0.86:0");
    struct pair held[] = {stall(&kept), stall(&closed)};
    go_waitgroup diallers = {0};
    go_wg_go(&diallers, dial_gives, NULL, "127.0.0.86", &kept, 0);
    go_wg_go(&diallers, dial_gives, NULL, "127.0.0.86", &closed, -ECONNREFUSED);
    assert_blocked(&diallers);
    accept_gives(kept.listener, 0);
    go_fd_close(closed.listener);
    go_wg_wait(&diallers); // The kernel tries again after a second.
    release_pair(held[0]);
    release_pair(held[1]);
}

TEST(hanging_lookups_hold_few_threads_and_no_cancelled_dial) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_waitgroup diallers = {0};
    for (int i = 0; i < 200; i++)
        go_wg_go(&diallers, dial_gives, ctx, "slow", &server, -ECANCELED);
    assert_eventually(hanging == 64);
    assert_stays(hanging == 64);
    dial_gives(NULL, "127.0.0.1", &server, 0);
    go_ctx_cancel(ctx);
    go_wg_wait(&diallers);

    sem_post(&gate);
    dial_gives(NULL, "slow", &server, 0);
    assert_eventually(go_count() == 1);
    go_ctx_release(ctx);
    go_fd_release(server.listener);
}

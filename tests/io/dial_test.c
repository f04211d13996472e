// This program has its own getaddrinfo, so no name leaves the process. The name "a_b_c" has the addresses a,
// b and c, each of which is IPv4, "six" for ::1, or "mapped" for ::ffff:127.0.0.1. "slow" hangs until it is
// let go, and any other is unknown. The one service is "listed".
#include "network.h"

#include "io/resolve.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { SERVICE_PORT = 4242 };

// What the next call gives, and what it leaves in errno.
static struct {
    atomic_int error, cause;
} failure;

static atomic_int hanging;
static sem_t gate; // Each that passes lets the next one through.

__attribute__((constructor)) static void shut_gate(void) {
    sem_init(&gate, 0, 0);
}

struct entry {
    struct addrinfo info;
    union goro_any_address address;
};

static bool parse_part(struct entry *entry, const char *part) {
    const char *six = strcmp(part, "six") == 0      ? "::1"
                      : strcmp(part, "mapped") == 0 ? "::ffff:127.0.0.1"
                                                    : NULL;
    *entry = (struct entry){.info = {.ai_family = six ? AF_INET6 : AF_INET,
                                     .ai_addrlen = six ? sizeof entry->address.v6 : sizeof entry->address.v4,
                                     .ai_addr = (struct sockaddr *)&entry->address}};
    entry->address.storage.ss_family = (sa_family_t)entry->info.ai_family;
    entry->address.v4.sin_port = htons(SERVICE_PORT);
    return six ? inet_pton(AF_INET6, six, &entry->address.v6.sin6_addr)
               : inet_pton(AF_INET, part, &entry->address.v4.sin_addr);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    if (failure.error) {
        errno = failure.cause;
        return atomic_exchange(&failure.error, 0);
    }
    if (service && strcmp(service, "listed") != 0)
        return EAI_SERVICE;
    if (name && strcmp(name, "slow") == 0) {
        for (hanging++; sem_wait(&gate) != 0;)
            continue;
        sem_post(&gate);
        name = "127.0.0.1";
    }
    *found = NULL;
    char copy[256], *rest = copy;
    snprintf(copy, sizeof copy, "%s", name ? name : "127.0.0.1_six");
    for (struct addrinfo **last = found; rest;) {
        struct entry *entry = malloc(sizeof *entry);
        if (parse_part(entry, strsep(&rest, "_")) &&
            (hints->ai_family == AF_UNSPEC || hints->ai_family == entry->info.ai_family)) {
            *last = &entry->info;
            last = &entry->info.ai_next;
        } else {
            free(entry);
        }
    }
    return *found ? 0 : EAI_NONAME;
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
    assert_ok(dial_name(&fd, NULL, "127.0.0.82_127.0.0.83_127.0.0.81", &server));
    expect_peer(fd, &server);
    assert_int_equal(dial_name(&fd, NULL, "127.0.0.82_127.0.0.83", &server), -ECONNREFUSED);
    assert_null(fd);
    assert_string_equal(go_strerror(dial_name(&fd, NULL, "absent", &server)), "No such host");
    go_fd_release(server.listener);
}

TEST(an_address_that_stays_silent_does_not_hold_up_the_next, RUN_ONCE) {
    struct server silent = listen_on("tcp", "127.0.0.84:0");
    char address[GO_ADDR_MAX];
    snprintf(address, sizeof address, "127.0.0.85%s", strrchr(silent.address, ':'));
    struct server live = listen_on("tcp", address);
    struct pair held = stall(&silent);
    go_fd *fd;
    assert_ok(dial_name(&fd, NULL, "127.0.0.84_127.0.0.85", &live));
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

// The addresses of `text`, in the order in which a dial tries them, each with a space after it.
static void resolves_to(const char *network, const char *text, const char *expected) {
    struct goro_network parsed;
    struct goro_addresses addresses;
    assert_ok(goro_parse_network(&parsed, network));
    assert_ok(goro_resolve(&addresses, NULL, parsed, text));
    char one[GO_ADDR_MAX], all[8 * GO_ADDR_MAX] = "";
    for (size_t i = 0, used = 0; i < addresses.count; i++) {
        assert_ok(go_addr_format(&addresses.all[i], one, sizeof one));
        used += (size_t)snprintf(all + used, sizeof all - used, "%s ", one);
    }
    assert_string_equal(all, expected);
    goro_addresses_free(&addresses);
}

TEST(the_ip_versions_alternate_and_a_mapped_address_counts_as_ipv4, RUN_ONCE) {
    resolves_to("tcp", "127.0.0.2_mapped_127.0.0.3_six_six:1",
                "127.0.0.2:1 [::1]:1 127.0.0.1:1 [::1]:1 127.0.0.3:1 ");
    resolves_to("tcp6", "mapped_six:1", "[::1]:1 ");
}

TEST(a_service_name_does_not_change_what_the_host_means, RUN_ONCE) {
    resolves_to("tcp", "six:Listed", "[::1]:4242 ");
    resolves_to("tcp4", "[::ffff:127.0.0.9]:listed", "127.0.0.9:4242 ");
    resolves_to("udp6", ":listed", "[::]:4242 ");
    resolves_to("tcp", ":imaps", "0.0.0.0:993 ");
    assert_int_equal(go_resolve(&(go_addr){0}, NULL, "udp", ":ssh"), -GO_ESERVICE);
}

TEST(a_host_of_the_other_ip_version_is_not_called_unknown, RUN_ONCE) {
    go_addr address;
    assert_int_equal(go_resolve(&address, NULL, "tcp4", "six:1"), -GO_EFAMILY);
    assert_int_equal(go_resolve(&address, NULL, "tcp6", "mapped:1"), -GO_EFAMILY);
    assert_int_equal(go_resolve(&address, NULL, "tcp4", "absent:1"), -GO_ENOHOST);
}

TEST(each_failure_of_the_resolver_has_its_own_name, RUN_ONCE) {
    static const struct {
        int error, cause, expected;
    } failures[] = {
        {EAI_NONAME, EMFILE, -EMFILE},    {EAI_SERVICE, ENFILE, -ENFILE},
        {EAI_AGAIN, ENOBUFS, -ENOBUFS},   {EAI_SYSTEM, ENOMEM, -ENOMEM},
        {EAI_MEMORY, 0, -ENOMEM},         {EAI_NONAME, ENOENT, -GO_ENOHOST},
        {EAI_AGAIN, EAGAIN, -GO_ELOOKUP}, {EAI_FAIL, 0, -GO_ELOOKUP},
        {EAI_SYSTEM, 0, -GO_ELOOKUP},     {EAI_SYSTEM, ECONNREFUSED, -GO_ELOOKUP},
        {EAI_SYSTEM, EINTR, 0},
    };
    for (size_t i = 0; i < sizeof failures / sizeof *failures; i++) {
        failure.error = failures[i].error;
        failure.cause = failures[i].cause;
        assert_int_equal(go_resolve(&(go_addr){0}, NULL, "tcp", "six:1"), failures[i].expected);
    }
}

// Unless it is 0, each IPv6 socket fails with this error.
static atomic_int ipv6_error, refused_sockets;

int socket(int family, int type, int protocol) {
    int error = family == AF_INET6 ? ipv6_error : 0;
    if (!error)
        return (int)syscall(SYS_socket, family, type, protocol);
    refused_sockets++;
    errno = error;
    return -1;
}

TEST(a_failed_dial_gives_the_error_that_says_the_most, RUN_ONCE) {
    struct server closed = listen_on("tcp", private_address());
    go_fd_release(closed.listener);
    int length = (int)strcspn(closed.address, ":");
    char six_first[64], six_last[64];
    snprintf(six_first, sizeof six_first, "six_%.*s", length, closed.address);
    snprintf(six_last, sizeof six_last, "%.*s_six", length, closed.address);
    ipv6_error = EAFNOSUPPORT;
    dial_gives(NULL, six_first, &closed, -ECONNREFUSED);
    dial_gives(NULL, "six", &closed, -EAFNOSUPPORT);
    ipv6_error = EMFILE;
    dial_gives(NULL, six_last, &closed, -EMFILE);
}

TEST(an_address_is_not_given_up_while_an_earlier_one_has_the_last_descriptor, RUN_ONCE) {
    require_ipv6();
    struct server silent = listen_on("tcp", private_address());
    char text[GO_ADDR_MAX];
    snprintf(text, sizeof text, "[::1]%s", strrchr(silent.address, ':'));
    go_fd *live;
    if (go_listen(&live, "tcp", text))
        skip_test("the port is taken on ::1");
    struct pair held = stall(&silent);
    snprintf(text, sizeof text, "%.*s_six", (int)strcspn(silent.address, ":"), silent.address);
    ipv6_error = EMFILE;
    go_waitgroup dialler = {0};
    go_wg_go(&dialler, dial_gives, NULL, (const char *)text, &silent, 0);
    assert_eventually(refused_sockets > 0);
    ipv6_error = 0;
    go_wg_wait(&dialler);
    release_pair(held);
    go_fd_release(live);
}

TEST(a_listener_falls_back_to_ipv4_only_where_there_is_no_ipv6, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    enter_private_network();
    go_fd *fd;
    ipv6_error = EMFILE;
    assert_int_equal(go_listen(&fd, "tcp", ":80"), -EMFILE);
    ipv6_error = EAFNOSUPPORT;
    struct server server = listen_on("tcp", ":80");
    assert_string_equal(server.address, "0.0.0.0:80");
    go_fd_release(server.listener);
}

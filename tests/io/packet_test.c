#include "network.h"

#include <arpa/inet.h>

static struct server listen_packet(const char *network, const char *address) {
    struct server server;
    assert_ok(go_listen_packet(&server.listener, network, address));
    assert_ok(go_local_addr(server.listener, server.address, sizeof server.address));
    return server;
}

static struct pair udp_pair(void) {
    struct server server = listen_packet("udp", "127.0.0.1:0");
    struct pair pair = {.near = server.listener};
    assert_ok(go_dial(&pair.far, NULL, "udp", server.address));
    return pair;
}

TEST(a_reply_goes_to_the_sender) {
    struct pair pair = udp_pair();
    char buffer[8], sender[GO_ADDR_MAX], own[GO_ADDR_MAX];
    go_addr from;
    write_text(pair.far, "ping");
    assert_int_equal(go_read_from(pair.near, buffer, sizeof buffer, &from), 4);
    assert_ok(go_addr_format(&from, sender, sizeof sender));
    assert_ok(go_local_addr(pair.far, own, sizeof own));
    assert_string_equal(sender, own);
    assert_int_equal(go_write_to(pair.near, "pong", 4, &from), 4);
    expect_text(pair.far, "pong");
    release_pair(pair);
}

static go_addr resolve(const char *text) {
    go_addr address;
    assert_ok(go_resolve(&address, NULL, "udp", text));
    return address;
}

TEST(an_ipv4_sender_seen_as_ipv6_can_be_answered_from_either_kind_of_socket, RUN_ONCE) {
    require_ipv6();
    go_fd *both = adopt(socket(AF_INET6, SOCK_DGRAM, 0)); // As ":0" would be, but on loopback only.
    struct sockaddr_in6 mapped = {.sin6_family = AF_INET6};
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &mapped.sin6_addr);
    assert_ok(setsockopt(go_fd_raw(both), IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)));
    assert_ok(bind(go_fd_raw(both), (struct sockaddr *)&mapped, sizeof mapped));
    char text[GO_ADDR_MAX];
    assert_ok(go_local_addr(both, text, sizeof text));
    struct server client = listen_packet("udp4", "127.0.0.1:0"), other = listen_packet("udp4", "127.0.0.1:0");
    go_addr to = resolve(text), from, plain = resolve(client.address);
    assert_int_equal(go_write_to(client.listener, "?", 1, &to), 1);
    assert_int_equal(go_read_from(both, text, sizeof text, &from), 1);

    go_fd *senders[] = {both, other.listener};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(go_write_to(senders[i / 2], "!", 1, i % 2 ? &from : &plain), 1);
        expect_text(client.listener, "!");
    }
    release_pair((struct pair){client.listener, other.listener});
    go_fd_release(both);
}

TEST(an_empty_host_is_this_machine_to_an_ipv6_socket_too, RUN_ONCE) {
    require_ipv6();
    struct server server = listen_packet("udp6", "[::1]:0");
    go_addr to = resolve(strrchr(server.address, ':'));
    assert_int_equal(go_write_to(server.listener, "here", 4, &to), 4);
    expect_text(server.listener, "here");
    go_fd_release(server.listener);
}

TEST(datagrams_that_share_an_edge_are_all_seen_with_their_bounds) {
    struct pair pair = udp_pair();
    go_set_deadline(pair.near, go_now() + GO_MS);
    read_gives(pair.near, -ETIMEDOUT);
    const char *datagrams[] = {"one", "", "far too long", "four"};
    for (int i = 0; i < 4; i++)
        write_text(pair.far, datagrams[i]);
    go_sleep(5 * GO_MS);
    read_gives(pair.near, -ETIMEDOUT);
    go_set_deadline(pair.near, 0);

    char buffer[4];
    expect_text(pair.near, "one");
    assert_int_equal(go_read_from(pair.near, buffer, sizeof buffer, NULL), 0);
    assert_int_equal(go_read_from(pair.near, buffer, sizeof buffer, NULL), -EMSGSIZE);
    assert_memory_equal(buffer, "far ", 4);
    assert_int_equal(go_read_from(pair.near, buffer, sizeof buffer, NULL), 4);
    release_pair(pair);
}

TEST(a_refusal_is_reported_once) {
    struct server server = listen_packet("udp", private_address());
    go_fd *client;
    assert_ok(go_dial(&client, NULL, "udp", server.address));
    go_fd_release(server.listener);
    write_text(client, "anyone?");
    read_gives(client, -ECONNREFUSED);
    server = listen_packet("udp", server.address);
    write_text(client, "again");
    expect_text(server.listener, "again");
    release_pair((struct pair){client, server.listener});
}

enum { DATAGRAMS = 1000 }; // More than a Unix socket queues.

static void send_numbers(const char *name) {
    go_addr to;
    go_fd *fd = adopt(socket(AF_UNIX, SOCK_DGRAM, 0));
    assert_ok(go_resolve(&to, NULL, "unixgram", name));
    for (int i = 0; i < DATAGRAMS; i++)
        assert_int_equal(go_write_to(fd, &i, sizeof i, &to), sizeof i);
    go_fd_release(fd);
}

TEST(unix_senders_wait_for_room_at_the_receiver) {
    char name[32];
    snprintf(name, sizeof name, "@goro-test-%d", getpid());
    struct server server = listen_packet("unix", name);
    go_waitgroup senders = {0};
    go_wg_go(&senders, send_numbers, name);
    go_wg_go(&senders, send_numbers, name);
    assert_blocked(&senders);
    int sum = 0;
    for (int i = 0, number; i < 2 * DATAGRAMS; i++, sum += number)
        assert_int_equal(go_read(server.listener, &number, sizeof number), sizeof number);
    assert_int_equal(sum, DATAGRAMS * (DATAGRAMS - 1));
    go_wg_wait(&senders);
    go_fd_release(server.listener);
}

TEST(a_unixpacket_connection_keeps_bounds) {
    char name[32];
    snprintf(name, sizeof name, "@goro-test-%d", getpid());
    struct server server = listen_on("unixpacket", name);
    struct pair pair = connect_to(&server, "unixpacket");
    write_text(pair.near, "first");
    write_text(pair.near, "second");
    expect_text(pair.far, "first");
    expect_text(pair.far, "second");
    release_pair(pair);
    go_fd_release(server.listener);
}

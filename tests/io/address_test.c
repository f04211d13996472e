#include "network.h"

#include "io/parse.h"

static void resolves_to(const char *network, const char *text, const char *expected) {
    go_addr address;
    char formatted[GO_ADDR_MAX];
    assert_ok(go_resolve(&address, NULL, network, text));
    assert_ok(go_addr_format(&address, formatted, sizeof formatted));
    assert_string_equal(formatted, expected);
}

TEST(addresses_are_read_as_people_type_them, RUN_ONCE) {
    resolves_to("tcp", "127.0.0.1:8080", "127.0.0.1:8080");
    resolves_to("tcp", "127.0.0.1:000080", "127.0.0.1:80");
    resolves_to("tcp", "127.0.0.1:HTTPS", "127.0.0.1:443");
    resolves_to("tcp", "127.0.0.1:", "127.0.0.1:0");
    resolves_to("udp", ":65535", "0.0.0.0:65535");
    resolves_to("udp6", ":53", "[::]:53");
    resolves_to("udp", "", "0.0.0.0:0");
    resolves_to("tcp4", "[::]:+80", "0.0.0.0:80");
    resolves_to("udp", ":Domain", "0.0.0.0:53");
    resolves_to("tcp", "[0:0::1]:http", "[::1]:80");
    resolves_to("tcp4", "[::ffff:127.0.0.1]:1", "127.0.0.1:1");
    resolves_to("tcp", "[fe80::1%lo]:22", "[fe80::1%lo]:22");
    resolves_to("tcp", "localhost:http", "127.0.0.1:80");
    resolves_to("unix", "/run/a b:c.sock", "/run/a b:c.sock");
    resolves_to("unix", "@abstract", "@abstract");
}

TEST(each_mistake_in_an_address_has_its_own_error, RUN_ONCE) {
    static const struct {
        const char *text;
        int error;
    } mistakes[] = {
        {"8080", GO_ENOPORT},
        {"127.0.0.1", GO_ENOPORT},
        {"[::1]", GO_ENOPORT},
        {"::1:80", GO_EADDRESS},
        {"[::1:80", GO_EADDRESS},
        {"[::1]80", GO_EADDRESS},
        {"[[::1]]:80", GO_EADDRESS},
        {"local]host:80", GO_EADDRESS},
        {" localhost:80", GO_EADDRESS},
        {"http://localhost", GO_EADDRESS},
        {"http://localhost:80", GO_EADDRESS},
        {"*:80", GO_EADDRESS},
        {"user@localhost:22", GO_EADDRESS},
        {"a..b:80", GO_EADDRESS},
        {"127.0.0.1 x:80", GO_EADDRESS},
        {NULL, GO_EADDRESS},
        {"127.0.0.010:80", GO_EIP},
        {"0177.0.0.1:80", GO_EIP},
        {"127.1:80", GO_EIP},
        {"[127.1]:80", GO_EIP},
        {"0x7f.1:80", GO_EIP},
        {"0X7F000001:80", GO_EIP},
        {"2130706433:80", GO_EIP},
        {"0:80", GO_EIP},
        {"127.0.0.256:80", GO_EIP},
        {"127.0.0.1.:80", GO_EIP},
        {"127.0.0.1%lo:80", GO_EIP},
        {"[::ffff:127.0.0.01]:80", GO_EIP},
        {"[1::2::3]:80", GO_EIP},
        {"[fe80::1%]:80", GO_EZONE},
        {"[fe80::1%longer-than-any-name]:80", GO_EZONE},
        {":65536", GO_EPORT},
        {":-1", GO_EPORT},
        {":4294967376", GO_EPORT},
        {":*", GO_ESERVICE},
        {": 65616", GO_ESERVICE},
        {":a-name-far-longer-than-any-service-has", GO_ESERVICE},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        assert_int_equal(goro_parse_endpoint(&(struct goro_endpoint){0}, mistakes[i].text),
                         -mistakes[i].error);

    char text[400];
    snprintf(text, sizeof text, "%0300d:80", 0);
    assert_int_equal(goro_parse_endpoint(&(struct goro_endpoint){0}, text), -GO_EADDRESS);
    assert_int_equal(goro_parse_path(&(go_addr){0}, text), -ENAMETOOLONG);
}

TEST(a_name_may_look_partly_like_a_number, RUN_ONCE) {
    const char *texts[] = {"web.1:80", "1password.example.:80", "0xygen:80", "cafe.0x1:80", "_db-1:80"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct goro_endpoint endpoint;
        assert_ok(goro_parse_endpoint(&endpoint, texts[i]));
        assert_int_equal(strlen(endpoint.name), strcspn(texts[i], ":"));
    }
}

TEST(ipv6_has_one_spelling_under_any_libc, RUN_ONCE) {
    resolves_to("tcp", "[::1:2]:1", "[::1:2]:1");
    resolves_to("tcp", "[0:0:1:0:0:1:1:1]:1", "[::1:0:0:1:1:1]:1");
    resolves_to("tcp", "[1:0:0:1:0:0:0:1]:1", "[1:0:0:1::1]:1");
    resolves_to("tcp", "[1::00AB:1:1:1:1:1]:1", "[1:0:ab:1:1:1:1:1]:1");
    resolves_to("tcp", "[1:0:0:0:0:0:0:0]:1", "[1::]:1");
}

TEST(a_zone_is_an_interface_by_name_or_index, RUN_ONCE) {
    resolves_to("tcp", "[fe80::1%1]:22", "[fe80::1%lo]:22");
    resolves_to("tcp", "[::1%lo]:22", "[::1%lo]:22");
    resolves_to("tcp", "[fe80::1%4000000]:22", "[fe80::1%4000000]:22");
    resolves_to("tcp", "[::ffff:127.0.0.1%lo]:22", "127.0.0.1:22");
    assert_int_equal(go_resolve(&(go_addr){0}, NULL, "tcp", "[fe80::1%absent]:22"), -GO_EZONE);
}

TEST(listen_and_dial_explain_what_they_refuse, RUN_ONCE) {
    go_fd *fd = (go_fd *)&fd;
    assert_contains(go_strerror(go_listen(&fd, "sctp", "127.0.0.1:0")), "Unknown network");
    assert_null(fd);
    assert_contains(go_strerror(go_listen(&fd, "udp", "127.0.0.1:0")), "wrong one");
    assert_contains(go_strerror(go_listen_packet(&fd, "tcp", "127.0.0.1:0")), "wrong one");
    assert_contains(go_strerror(go_dial(&fd, NULL, NULL, "127.0.0.1:1")), "Unknown network");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "127.0.0.1")), "Missing port");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "::1:80")), "Malformed address");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "127.0.0.1:70000")), "out of range");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "127.0.0.1:no-such-port")), "Unknown port");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp4", "[::1]:1")), "IP version");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "127.0.0.010:1")), "leading zeros");
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "")), "Missing port");
    assert_contains(go_strerror(go_dial(&fd, NULL, "unix", "")), "Malformed address");
}

TEST(the_text_of_an_error_outlasts_the_next_call, RUN_ONCE) {
    assert_string_equal(go_strerror(-ECONNRESET), strerror(ECONNRESET));
    assert_string_equal(go_strerror(INT32_MIN), "Unknown error");
    for (int cause = 1; cause < 200;
         cause++) // glibc's text for an unknown number is in a buffer, and has it.
        assert_null(strstr(go_strerror(-cause), "Unknown error "));
}

TEST(both_ends_agree_on_their_addresses) {
    struct pair pair = tcp_pair();
    char local[GO_ADDR_MAX], remote[GO_ADDR_MAX];
    assert_ok(go_local_addr(pair.near, local, sizeof local));
    reset(pair.near);
    read_gives(pair.far, -ECONNRESET);
    assert_ok(go_remote_addr(pair.far, remote, strlen(local) + 1));
    assert_string_equal(local, remote);
    assert_int_equal(go_remote_addr(pair.far, remote, strlen(local)), -ERANGE);
    assert_string_equal(remote, "");
    assert_int_equal(go_local_addr(pair.near, local, sizeof local), -EBADF);
    release_pair(pair);
}

TEST(ipv6_connects_and_prints_in_brackets, RUN_ONCE) {
    require_ipv6();
    struct server server = listen_on("tcp", "[::1]:0");
    assert_contains(server.address, "[::1]:");
    release_pair(connect_to(&server, "tcp6"));
    go_fd_release(server.listener);
}

TEST(an_empty_host_takes_ipv4_and_its_address_can_be_dialled, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    enter_private_network();
    struct server server = listen_on("tcp", ":8080");
    const char *forms[] = {server.address, "127.0.0.1:8080", ":8080", "localhost:8080"};
    for (int i = 0; i < 4; i++) {
        struct pair pair;
        char local[GO_ADDR_MAX], remote[GO_ADDR_MAX];
        assert_ok(go_dial(&pair.near, NULL, "tcp", forms[i]));
        assert_ok(go_accept(&pair.far, server.listener));
        assert_ok(go_local_addr(pair.near, local, sizeof local));
        assert_ok(go_remote_addr(pair.far, remote, sizeof remote));
        assert_string_equal(local, remote);
        release_pair(pair);
    }
    go_fd_release(server.listener);
}

TEST(a_unix_listener_removes_its_own_path_and_no_other, RUN_ONCE) {
    char directory[] = "/tmp/goro-XXXXXX", path[64];
    snprintf(path, sizeof path, "%s/socket", mkdtemp(directory));
    struct server first = listen_on("unix", path);
    assert_string_equal(first.address, path);
    release_pair(connect_to(&first, "unix"));
    go_fd *refused;
    assert_int_equal(go_listen(&refused, "unix", path), -EADDRINUSE);

    assert_ok(unlink(path));
    struct server second = listen_on("unix", path);
    go_fd_release(first.listener);
    release_pair(connect_to(&second, "unix"));
    go_fd_release(second.listener);
    assert_ok(rmdir(directory));
}

TEST(an_empty_unix_address_gets_a_free_abstract_name, RUN_ONCE) {
    struct server first = listen_on("unix", ""), second = listen_on("unix", "");
    assert_int_equal(first.address[0], '@');
    assert_string_not_equal(first.address, second.address);
    release_pair(connect_to(&first, "unix"));
    release_pair((struct pair){first.listener, second.listener});
}

TEST(the_longest_unix_address_is_kept_whole, RUN_ONCE) {
    char text[GO_ADDR_MAX];
    for (const char *start = "/@"; *start; start++) {
        int longest = *start == '@' ? 108 : 107;
        snprintf(text, sizeof text, "%c%0*d", *start, longest - 1, 0);
        resolves_to("unix", text, text);
        snprintf(text, sizeof text, "%c%0*d", *start, longest, 0);
        assert_int_equal(go_resolve(&(go_addr){0}, NULL, "unix", text), -ENAMETOOLONG);
    }
}

TEST(a_link_local_address_without_a_zone_says_so, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    enter_private_network();
    require_ipv6();
    go_fd *fd;
    assert_contains(go_strerror(go_dial(&fd, NULL, "tcp", "[fe80::1]:1")), "network interface");
    assert_int_equal(go_listen(&fd, "tcp", "[fe80::1]:0"), -GO_EZONE);
}

TEST(multicast_listeners_share_a_port_on_every_interface, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    enter_private_network();
    struct pair pair;
    assert_ok(go_listen_packet(&pair.near, "udp", "224.0.0.251:5353"));
    assert_ok(go_listen_packet(&pair.far, "udp", "224.0.0.251:5353"));
    char own[GO_ADDR_MAX];
    assert_ok(go_local_addr(pair.far, own, sizeof own));
    assert_string_equal(own, "0.0.0.0:5353");
    release_pair(pair);
}

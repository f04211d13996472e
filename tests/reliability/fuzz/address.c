// Whatever is accepted prints as text that parses to the same address, and fits GO_ADDR_MAX.
#include "io/address.h"
#include "fuzz.h"

#include <goro.h>

static bool parse_literal(go_addr *address, const char *text) {
    struct goro_endpoint endpoint;
    int error = goro_parse_endpoint(&endpoint, text);
    assert(error <= 0);
    if (error)
        return false;
    assert(memchr(endpoint.host, 0, sizeof endpoint.host) && strstr(text, endpoint.host));
    assert(memchr(endpoint.service, 0, sizeof endpoint.service));
    return goro_parse_ip(address, endpoint.host, endpoint.port);
}

static void print(const go_addr *address, char text[GO_ADDR_MAX]) {
    assert(go_addr_format(address, text, GO_ADDR_MAX) == 0);
    char *too_short = malloc(strlen(text));
    assert(go_addr_format(address, too_short, strlen(text)) == -ERANGE);
    free(too_short);
}

static void check(const char *text) {
    struct goro_network network;
    assert(goro_parse_network(&network, text) <= 0);

    go_addr address, again;
    char printed[GO_ADDR_MAX];
    if (parse_literal(&address, text)) {
        print(&address, printed);
        assert(parse_literal(&again, printed));
        assert(again.length == address.length && memcmp(&again.storage, &address.storage, again.length) == 0);
    }
    if (goro_parse_path(&address, text) == 0) {
        print(&address, printed);
        assert(strcmp(printed, text) == 0);
    }
}

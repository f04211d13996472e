// Whatever is accepted prints as text that parses to the same address, and fits GO_ADDR_MAX. No host
// that libc would read as a number passes for a name.
#include "fuzz.h"
#include "io/parse.h"

#include <goro.h>

#include <arpa/inet.h>

static bool parse_literal(go_addr *address, const char *text) {
    struct goro_endpoint endpoint;
    int error = goro_parse_endpoint(&endpoint, text);
    assert(error <= 0);
    if (error)
        return false;
    assert(memchr(endpoint.name, 0, sizeof endpoint.name) && strstr(text, endpoint.name));
    assert(!inet_aton(endpoint.name, &(struct in_addr){0}));
    assert(memchr(endpoint.zone, 0, sizeof endpoint.zone) && strstr(text, endpoint.zone));
    assert(memchr(endpoint.service, 0, sizeof endpoint.service));
    *address = endpoint.ip;
    goro_address_set_port(address, endpoint.port);
    return address->length > 0;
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
        assert(goro_address_equal(&again, &address));
    }
    if (goro_parse_path(&address, text) == 0) {
        print(&address, printed);
        assert(strcmp(printed, text) == 0);
    }
}

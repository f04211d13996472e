#include "io/parse.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>

#define DIGITS "0123456789"

int goro_parse_network(struct goro_network *out, const char *name) {
    static const struct {
        char name[12];
        struct goro_network network;
    } networks[] = {
        {"tcp", {AF_UNSPEC, SOCK_STREAM}},         {"tcp4", {AF_INET, SOCK_STREAM}},
        {"tcp6", {AF_INET6, SOCK_STREAM}},         {"udp", {AF_UNSPEC, SOCK_DGRAM}},
        {"udp4", {AF_INET, SOCK_DGRAM}},           {"udp6", {AF_INET6, SOCK_DGRAM}},
        {"unix", {AF_UNIX, SOCK_STREAM}},          {"unixgram", {AF_UNIX, SOCK_DGRAM}},
        {"unixpacket", {AF_UNIX, SOCK_SEQPACKET}},
    };
    for (size_t i = 0; name && i < sizeof networks / sizeof *networks; i++) {
        if (strcmp(name, networks[i].name) == 0) {
            *out = networks[i].network;
            return 0;
        }
    }
    return -GO_ENETWORK;
}

bool goro_parse_decimal(uint32_t *out, const char *text, uint32_t limit) {
    uint64_t value = 0;
    for (; *text; text++)
        if (*text < '0' || *text > '9' || (value = value * 10 + (unsigned)(*text - '0')) > limit)
            return false;
    *out = (uint32_t)value;
    return true;
}

static char lower_case(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static int parse_service(struct goro_endpoint *out, const char *text) {
    if (strchr(text, '/'))
        return -GO_EADDRESS; // A URL.
    // getaddrinfo would read "*" as port 0, and " 70000" as a number, which it wraps.
    if (strlen(text) >= sizeof out->service || *text == '*' || (unsigned char)*text <= ' ')
        return -GO_ESERVICE;
    for (size_t i = 0; text[i]; i++)
        out->service[i] = lower_case(text[i]);
    return 0;
}

static int parse_port(struct goro_endpoint *out, const char *text) {
    const char *digits = text + (*text == '+' || *text == '-');
    if (digits[strspn(digits, DIGITS)] != '\0')
        return parse_service(out, text);
    uint32_t port;
    if (!goro_parse_decimal(&port, digits, *text == '-' ? 0 : UINT16_MAX))
        return -GO_EPORT;
    out->port = (uint16_t)port;
    return 0;
}

// Whether all that lies between the dots is decimal or hexadecimal numbers. getaddrinfo reads such a host by
// the rules of inet_aton, in which 010 is 8 and 10.1 is 10.0.0.1, so it must never be passed on as a name.
static bool is_numeric(const char *host, size_t length) {
    for (const char *part = host; part < host + length; part++) {
        bool hexadecimal = part[0] == '0' && lower_case(part[1]) == 'x';
        part += hexadecimal ? 2 + strspn(part + 2, DIGITS "abcdefABCDEF") : strspn(part, DIGITS);
        if (part < host + length && *part != '.')
            return false;
    }
    return true;
}

// It leaves bytes above ASCII to the resolver, since /etc/hosts may have them.
static bool is_name(const char *host) {
    for (const char *next = host; *next; next++) {
        char letter = lower_case(*next);
        bool ends_label = letter == '.' && next > host && next[-1] != '.';
        if (!ends_label && (letter < 'a' || letter > 'z') && !strchr(DIGITS "-_", letter) &&
            (unsigned char)letter < 0x80)
            return false;
    }
    return true;
}

static int parse_ipv4(struct goro_endpoint *out, const char *host) {
    union goro_any_address address = {.v4.sin_family = AF_INET};
    if (inet_pton(AF_INET, host, &address.v4.sin_addr) != 1)
        return -GO_EIP;
    out->ip = (go_addr){address.storage, sizeof address.v4};
    return 0;
}

static int parse_ipv6(struct goro_endpoint *out, char *host) {
    union goro_any_address address = {.v6.sin6_family = AF_INET6};
    char *zone = host;
    if (inet_pton(AF_INET6, strsep(&zone, "%"), &address.v6.sin6_addr) != 1)
        return -GO_EIP;
    out->ip = (go_addr){address.storage, sizeof address.v6};
    goro_address_unmap(&out->ip);
    if (!zone)
        return 0;
    size_t length = strlen(zone);
    if (length == 0 || length >= sizeof out->zone)
        return -GO_EZONE;
    if (goro_address_family(&out->ip) == AF_INET6)
        memcpy(out->zone, zone, length + 1);
    return 0;
}

static int parse_host(struct goro_endpoint *out, const char *text, size_t length) {
    char host[sizeof out->name] = "";
    if (length >= sizeof host)
        return -GO_EADDRESS;
    if (length == 0)
        return 0;
    memcpy(host, text, length);
    if (strchr(host, ':'))
        return parse_ipv6(out, host);
    if (is_numeric(host, strcspn(host, "%")))
        return parse_ipv4(out, host);
    if (!is_name(host))
        return -GO_EADDRESS;
    memcpy(out->name, host, sizeof host);
    return 0;
}

int goro_parse_endpoint(struct goro_endpoint *out, const char *text) {
    *out = (struct goro_endpoint){0};
    if (!text)
        return -GO_EADDRESS;
    if (!*text)
        return 0;
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "[]" : "[]:");
    if (bracketed && host[length] != ']')
        return -GO_EADDRESS;
    const char *rest = host + length + bracketed;
    if (*rest == '\0')
        return -GO_ENOPORT;
    if (*rest != ':' || strpbrk(rest + 1, "[]:"))
        return -GO_EADDRESS;
    int error = parse_host(out, host, length);
    return error ? error : parse_port(out, rest + 1);
}

int goro_parse_path(go_addr *out, const char *text) {
    if (!text)
        return -GO_EADDRESS;
    union goro_any_address address = {.local.sun_family = AF_UNIX};
    bool abstract = *text == '@';
    size_t length = strlen(text) + (*text && !abstract); // Only a path has a terminator.
    if (length > sizeof address.local.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.local.sun_path + abstract, text + abstract, length - abstract);
    *out = (go_addr){address.storage, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)};
    return 0;
}

#include "os/errors.h"

#include <goro/io.h>

#include <limits.h>
#include <string.h>

// Linux's numbers have two gaps, where EWOULDBLOCK and EDEADLOCK would have been.
static bool is_errno(int cause) {
    return cause >= 0 && cause <= EHWPOISON && cause != ELOOP + 1 && cause != EBADSLT + 1;
}

const char *go_strerror(int error) {
    GORO_KEEP_ERRNO;
    int cause = error < 0 && error != INT_MIN ? -error : error;
    switch (cause) {
    case GO_ENETWORK:
        return "Unknown network, or the wrong one for this call";
    case GO_EADDRESS:
        return "Malformed address: expected host:port, [IPv6]:port or a socket's path";
    case GO_ENOPORT:
        return "Missing port in address: expected host:port or :port";
    case GO_EPORT:
        return "Port out of range: expected 0 to 65535";
    case GO_ESERVICE:
        return "Unknown port name";
    case GO_ENOHOST:
        return "No such host";
    case GO_EFAMILY:
        return "Host has no address of the network's IP version";
    case GO_ELOOKUP:
        return "Host name lookup failed";
    case GO_EIP:
        return "Malformed IP address: expected four numbers from 0 to 255 without leading zeros, or [IPv6]";
    case GO_EZONE:
        return "Missing or unknown network interface in address: expected [IPv6%interface]:port";
    default:
        // For a number that it does not know, strerror writes to a buffer that belongs to the thread.
        return is_errno(cause) ? strerror(cause) : "Unknown error";
    }
}

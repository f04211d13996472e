#include "os/errors.h"

#include <goro/io.h>

#include <limits.h>
#include <string.h>

const char *go_strerror(int error) {
    GORO_KEEP_ERRNO;
    int cause = error < 0 && error != INT_MIN ? -error : error;
    switch (cause) {
    case GO_ENETWORK:
        return "Unknown network, or the wrong one for this call";
    case GO_EADDRESS:
        return "Malformed address: expected host:port, [IPv6]:port or a socket's path";
    case GO_ENOPORT:
        return "Missing port in address";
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
    default:
        // For a number that it does not know, strerror writes to a buffer that belongs to the thread.
        return cause >= 0 && cause <= EHWPOISON ? strerror(cause) : "Unknown error";
    }
}

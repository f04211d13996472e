// Panics through a C++ runtime that the program was not linked with; see plugin_host.c.
#include <goro.h>

#include <cstdio>
#include <cstring>
#include <exception>
#include <string>

namespace {

std::string trail;

struct noted {
    char step;
    ~noted() {
        go_sleep(10 * GO_US);
        trail += step;
    }
};

[[gnu::always_inline]] inline void panic_guarded() {
    noted guard{'a'};
    go_panic("text");
}

[[gnu::noinline]] void panic_without_exceptions() noexcept {
    panic_guarded();
}

void (*volatile unknown_function)() = panic_without_exceptions;

void through_noexcept() {
    noted guard{'b'};
    unknown_function();
}

void through_catch() {
    noted guard{'c'};
    try {
        panic_guarded();
    } catch (...) {
        trail += 'b';
    }
    trail += '!';
}

bool leaves(void (*body)(), const char *expected) {
    trail.clear();
    bool panicked = go_recover(nullptr, body);
    if (panicked && trail.ends_with(expected) && !trail.contains('!') && std::uncaught_exceptions() == 0 &&
        !std::current_exception())
        return true;
    std::fprintf(stderr, "the trail is \"%s\", which should end in \"%s\"\n", trail.c_str(), expected);
    return false;
}

} // namespace

extern "C" int check(int /*argc*/, char **argv) {
    bool is_hidden = std::strcmp(argv[2], "hidden") == 0;
    return !(leaves([] { panic_guarded(); }, "a") && leaves(through_noexcept, "b") &&
             leaves(through_catch, is_hidden ? "" : "abc"));
}

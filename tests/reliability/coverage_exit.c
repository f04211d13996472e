// For the coverage build. A fatal error ends in _exit, which would lose the counts.
#include "injection.h"

#pragma weak stop_injecting

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler and the linker choose the names.
void __gcov_dump(void);
[[noreturn]] void __real__exit(int status);

[[noreturn]] void __wrap__exit(int status) {
    if (stop_injecting)
        stop_injecting();
    __gcov_dump();
    __real__exit(status);
}
// NOLINTEND(bugprone-reserved-identifier)

// Linkers place an archive's members side by side. So whatever lies between two of libc's functions is
// libc's, unless goro does too: then the command named libc twice.
#include "frames/static_libc.h"

#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

typedef void function(void);

extern function libc_start __asm__("__libc_start_main");

// These are in the program only if it uses them.
extern function libc_fopencookie __asm__("fopencookie") __attribute__((weak));
extern function libc_nftw __asm__("nftw") __attribute__((weak));
extern function libc_scandir __asm__("scandir") __attribute__((weak));
extern function libc_qsort __asm__("qsort") __attribute__((weak));

static bool is_fully_static(void) {
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR); // NOLINT(performance-no-int-to-ptr)
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        if (segments[i].p_type == PT_INTERP)
            return false;
    return true;
}

bool goro_is_static_libc(uintptr_t address) {
    function *const callers[] = {
        libc_fopencookie,     libc_nftw,
        libc_scandir,         libc_qsort,
        (function *)exit,     (function *)dl_iterate_phdr,
        (function *)vfprintf, (function *)pthread_once,
    };
    uintptr_t start = (uintptr_t)libc_start, own = (uintptr_t)goro_is_static_libc;
    bool has_below = address >= start && (address < own) == (start < own), has_above = false;
    for (size_t i = 0; i < sizeof callers / sizeof *callers; i++) {
        uintptr_t caller = (uintptr_t)callers[i];
        if (caller >= start && (caller < own) == (address < own)) {
            has_below |= caller <= address;
            has_above |= caller >= address;
        }
    }
    return has_below && has_above && is_fully_static();
}

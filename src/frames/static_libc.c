// Linkers place an archive's members side by side. So whatever lies between two of libc's functions is
// libc's, unless goro does too: then the command named libc twice.
#include "frames/static_libc.h"

#include <dirent.h>
#include <ftw.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

extern void libc_start(void) __asm__("__libc_start_main");

// These are in the program only if it uses them.
extern typeof(fopencookie) libc_fopencookie __asm__("fopencookie") __attribute__((weak));
extern typeof(nftw) libc_nftw __asm__("nftw") __attribute__((weak));
extern typeof(scandir) libc_scandir __asm__("scandir") __attribute__((weak));
extern typeof(qsort) libc_qsort __asm__("qsort") __attribute__((weak));

static bool is_fully_static(void) {
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR); // NOLINT(performance-no-int-to-ptr)
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
        if (segments[i].p_type == PT_INTERP)
            return false;
    return true;
}

bool goro_is_static_libc(uintptr_t address) {
    const uintptr_t landmarks[] = {
        (uintptr_t)libc_start,      (uintptr_t)libc_fopencookie, (uintptr_t)libc_nftw,
        (uintptr_t)libc_scandir,    (uintptr_t)libc_qsort,       (uintptr_t)exit,
        (uintptr_t)dl_iterate_phdr, (uintptr_t)vfprintf,         (uintptr_t)pthread_once,
        (uintptr_t)pthread_create,
    };
    uintptr_t own = (uintptr_t)goro_is_static_libc;
    bool has_below = false, has_above = false;
    for (size_t i = 0; i < sizeof landmarks / sizeof *landmarks; i++)
        if (landmarks[i] && (landmarks[i] < own) == (address < own)) {
            has_below |= landmarks[i] <= address;
            has_above |= landmarks[i] >= address;
        }
    return has_below && has_above && is_fully_static();
}

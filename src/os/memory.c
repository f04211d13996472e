#include "os/memory.h"

#include "os/file.h"
#include "os/filter.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

// Newer than most libc headers. The numbers are the same on every architecture that goro runs on.
enum {
    POPULATE_WRITE = 23,
    GUARD_INSTALL = 102,
    GUARD_REMOVE = 103,
    PROCESS_MADVISE = 440,
    THIS_THREAD_PIDFD = -10000,
};

enum { USUAL_MAPPING_LIMIT = 65530 };

size_t goro_page_size(void) {
    return (size_t)getpagesize();
}

static void *map(size_t size) {
    void *address =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address == MAP_FAILED ? NULL : address;
}

void *goro_map(size_t size) {
    GORO_KEEP_ERRNO;
    void *address = map(size);
    if (address)
        madvise(address, size, MADV_NOHUGEPAGE);
    return address;
}

void *goro_map_aligned(size_t size, bool huge) {
    GORO_KEEP_ERRNO;
    char *start = map(2 * size);
    if (!start)
        return NULL;
    size_t before = goro_round_up((uintptr_t)start, size) - (uintptr_t)start;
    if (before)
        munmap(start, before);
    munmap(start + before + size, size - before);
    madvise(start + before, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return start + before;
}

void goro_unmap(void *address, size_t size) {
    GORO_KEEP_ERRNO;
    if (munmap(address, size) != 0) // It can fail if it would split a mapping, at the limit on their number.
        goro_discard(address, size);
}

bool goro_discard(void *address, size_t size) {
    GORO_KEEP_ERRNO;
    return madvise(address, size, MADV_DONTNEED) == 0;
}

static bool avoiding_new_advice;

void goro_avoid_new_advice(void) {
    avoiding_new_advice = true;
}

static bool advise_together(char *first, size_t stride, size_t count, size_t size, int advice) {
    static _Atomic(bool) unsupported;
    if (count == 1 || avoiding_new_advice || load_relaxed(&unsupported))
        return false;
    struct iovec regions[GORO_MAX_GUARD_BATCH];
    for (size_t i = 0; i < count; i++)
        regions[i] = (struct iovec){first + i * stride, size};
    if (goro_calls_are_filtered())
        return false;
    long done = syscall(PROCESS_MADVISE, THIS_THREAD_PIDFD, regions, count, advice, 0);
    if (done < 0 && errno != ENOMEM)
        store_relaxed(&unsupported, true);
    return done == (long)(count * size);
}

bool goro_mark_guards(char *first, size_t stride, size_t count, size_t size) {
    static _Atomic(bool) proven;
    if (avoiding_new_advice)
        return false;
    GORO_KEEP_ERRNO;
    size_t marked = advise_together(first, stride, count, size, GUARD_INSTALL) ? count : 0;
    while (marked < count && madvise(first + marked * stride, size, GUARD_INSTALL) == 0)
        marked++;
    // An emulator may ignore the advice and report success. The kernel cannot fault in a real guard.
    if (marked == count && (load_relaxed(&proven) ||
                            (madvise(first, goro_page_size(), POPULATE_WRITE) != 0 && errno == EFAULT))) {
        store_relaxed(&proven, true);
        return true;
    }
    madvise(first, count * stride, GUARD_REMOVE);
    return false;
}

void goro_prefault(char *first, size_t stride, size_t count) {
    GORO_KEEP_ERRNO;
    advise_together(first, stride, count, goro_page_size(), POPULATE_WRITE);
}

bool goro_protect(void *address, size_t size, bool guard) {
    GORO_KEEP_ERRNO;
    return mprotect(address, size, guard ? PROT_NONE : PROT_READ | PROT_WRITE) == 0;
}

long goro_mapping_limit(void) {
    char text[32];
    return goro_read_small_file("/proc/sys/vm/max_map_count", text, sizeof text) ? strtol(text, NULL, 10)
                                                                                 : USUAL_MAPPING_LIMIT;
}

void *goro_malloc(size_t size) {
    GORO_KEEP_ERRNO;
    return malloc(size);
}

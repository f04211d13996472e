// ThreadSanitizer. Each goroutine is a fiber, and no switch orders anything: the only edges are those that
// the runtime announces, which are the memory model's.
//
// The sanitizer cannot see the library's atomics, but does see its calls to malloc, memcpy and mmap. Where
// those touch what goroutines share, they are made between goro_races_ignore_begin and goro_races_ignore_end.
// A compiler may add such calls anywhere, so the scheduler's own memory is exempt as a whole.
//
// A thread's own fiber runs the scheduler, and serves everybody, so it must pass nothing on. It announces no
// release, and a timer that carries an edge from whoever set it is fired on a new fiber.
#include "base/fork.h"
#include "core/scheduler.h"
#include "debug/shadow.h"
#include "events/timer.h"
#include "os/errors.h"
#include "sched/worker.h"

#include <link.h>
#include <stdio.h>
#include <sys/mman.h>

#define WEAK(name) __asm__(#name) __attribute__((weak))
void tsan_acquire(const void *object) WEAK(__tsan_acquire);
void tsan_release(const void *object) WEAK(__tsan_release);
void tsan_read(const void *address, size_t size) WEAK(__tsan_read_range);
void tsan_write(const void *address, size_t size) WEAK(__tsan_write_range);
void tsan_store(int *address, int value, int order) WEAK(__tsan_atomic32_store);
void tsan_push_caller(const void *return_address) WEAK(__tsan_func_entry);
void tsan_pop_caller(void) WEAK(__tsan_func_exit);
void *tsan_current_fiber(void) WEAK(__tsan_get_current_fiber);
void *tsan_create_fiber(unsigned flags) WEAK(__tsan_create_fiber);
void tsan_destroy_fiber(void *fiber) WEAK(__tsan_destroy_fiber);
void tsan_switch_to_fiber(void *fiber, unsigned flags) WEAK(__tsan_switch_to_fiber);
void tsan_name_fiber(void *fiber, const char *name) WEAK(__tsan_set_fiber_name);
void tsan_ignore_begin(const char *file, int line) WEAK(AnnotateIgnoreWritesBegin); // Reads too.
void tsan_ignore_end(const char *file, int line) WEAK(AnnotateIgnoreWritesEnd);
void tsan_ignore_edges_begin(const char *file, int line) WEAK(AnnotateIgnoreSyncBegin);
void tsan_ignore_edges_end(const char *file, int line) WEAK(AnnotateIgnoreSyncEnd);
void tsan_allow_races(const char *file, int line, const void *address, size_t size, const char *why)
    WEAK(AnnotateBenignRaceSized);

enum { WITH_EDGE, WITHOUT_EDGE };

static thread_local struct {
    void *own_fiber, *timer_fiber;
    bool firing;
} thread;

void goro_races_exempt(const void *start, size_t size) {
    tsan_allow_races(__FILE__, __LINE__, start, size, "goro");
}

bool goro_races_initialize(void) {
    if (!tsan_switch_to_fiber)
        return false;
    goro_races_exempt(goro_processors, sizeof goro_processors);
    goro_races_exempt(&goro_outside, sizeof goro_outside);
    goro_count_passive_threads(1); // The sanitizer starts it along with the process's second thread.
    return true;
}

// A thread that has ended and is not joined yet would be reported as a leak.
__attribute__((destructor(101))) static void before_thread_leak_check(void) {
    if (goro_observing(GORO_OBSERVE_RACES) && !goro_scheduler.forked)
        goro_workers_end_no_more();
}

void goro_races_ignore_begin(void) {
    if (goro_observing(GORO_OBSERVE_RACES))
        tsan_ignore_begin(__FILE__, __LINE__);
}

void goro_races_ignore_end(void) {
    if (goro_observing(GORO_OBSERVE_RACES))
        tsan_ignore_end(__FILE__, __LINE__);
}

static bool on_scheduler(void) {
    struct goro_machine *m = goro_machine();
    return m && !m->current && !thread.timer_fiber;
}

GORO_NOINLINE void goro_races_access(const void *address, size_t size, bool write) {
    if (!on_scheduler())
        (write ? tsan_write : tsan_read)(address, size);
}

// A report shows `site`, which may be NULL, as where the fiber was created.
static void *make_fiber(const char *name, const void *site) {
    if (site)
        tsan_push_caller(site);
    tsan_ignore_edges_begin(__FILE__, __LINE__);
    void *fiber = tsan_create_fiber(0);
    tsan_ignore_edges_end(__FILE__, __LINE__);
    if (site)
        tsan_pop_caller();
    tsan_name_fiber(fiber, name);
    return fiber;
}

GORO_NOINLINE void goro_hook_release(const void *object) {
    if (!on_scheduler())
        tsan_release(object);
}

GORO_NOINLINE void goro_hook_acquire(const void *object) {
    if (thread.firing && !thread.timer_fiber) {
        GORO_KEEP_ERRNO;
        thread.timer_fiber = make_fiber("timer", NULL);
        tsan_switch_to_fiber(thread.timer_fiber, WITHOUT_EDGE);
        goro_races_ignore_begin(); // It borrows a stack, on which libc calls such as clock_gettime write.
    }
    tsan_acquire(object);
}

GORO_NOINLINE void goro_hook_fire(struct goro_machine *m, const struct goro_timer_kind *kind,
                                  struct goro_timer *timer, int64_t when) {
    void *fiber = tsan_current_fiber();
    thread.firing = true;
    kind->fire(m, timer, when);
    thread.firing = false;
    if (thread.timer_fiber) {
        goro_races_ignore_end();
        tsan_switch_to_fiber(fiber, WITHOUT_EDGE);
        tsan_destroy_fiber(thread.timer_fiber);
        thread.timer_fiber = NULL;
    }
}

// Mapping it afresh is the one way to make the sanitizer forget the last goroutine's accesses.
void goro_races_forget_stack(struct goro_stack *stack) {
    goro_races_ignore_begin();
    if (mmap(stack->bottom, stack->chunk->stack_size, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
        madvise(stack->bottom, stack->chunk->stack_size, MADV_NOHUGEPAGE); // Lets it merge with the rest.
    goro_races_ignore_end();
}

// The goroutines that share these take turns on the thread.
static int exempt_thread_locals(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS && object->dlpi_tls_data)
            goro_races_exempt(object->dlpi_tls_data, object->dlpi_phdr[i].p_memsz);
    return 0;
}

static void start_goroutine(struct goro_goroutine *g, struct goro_shadow *shadow) {
    char name[GORO_NAME_SIZE + 32];
    tsan_switch_to_fiber(thread.own_fiber, WITHOUT_EDGE);
    goro_races_ignore_begin();
    (void)snprintf(name, sizeof name, "goroutine %llu%s%s", (unsigned long long)load_relaxed(&g->id),
                   g->name ? " " : "", g->name ? g->name : "");
    goro_races_ignore_end();
    shadow->fiber = make_fiber(name, g->start_site);
    tsan_switch_to_fiber(shadow->fiber, WITHOUT_EDGE);
    tsan_acquire(shadow);
}

void goro_races_switch(struct goro_machine *m, struct goro_goroutine *next) {
    if (!thread.own_fiber) {
        thread.own_fiber = tsan_current_fiber();
        dl_iterate_phdr(exempt_thread_locals, NULL);
    }
    struct goro_shadow *shadow = next ? next->observer : NULL;
    if (shadow && !shadow->fiber)
        start_goroutine(next, shadow);
    else if (shadow)
        tsan_switch_to_fiber(shadow->fiber, WITHOUT_EDGE);
    else // A thread that ends with its goroutine goes on to destroy what that left in thread-locals.
        tsan_switch_to_fiber(thread.own_fiber, m->ending ? WITH_EDGE : WITHOUT_EDGE);
    // goro.h may make errno atomic, and then a goroutine that reads it would be ordered after the last one on
    // this thread that wrote it. This store makes the goroutine itself the last writer.
    if (shadow)
        tsan_store(m->errno_location, next->saved_errno, __ATOMIC_RELEASE);
}

void goro_races_end(struct goro_shadow *shadow) {
    tsan_destroy_fiber(shadow->fiber);
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    if (goro_observing(GORO_OBSERVE_RACES))
        goro_count_passive_threads(1);
}

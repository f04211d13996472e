#include "os/thread.h"

#include "base/cancellation.h"
#include "base/fork.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filter.h"
#include "os/memory.h"
#include "os/signal.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

// A thread's mapping is a guard, its signal stack and, if we made the thread, its own stack.
enum { SIGNAL_STACK_SIZE = 256 << 10, STACK_SIZE = 256 << 10 };

// The fields of /proc/PID/stat, counted from the one after the name.
enum { STAT_STATE = 0, STAT_THREADS = 17 };

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *total) {
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

static size_t stack_size;
static char program_name[16];

// libc cuts the thread-locals from the stack. Later, a preempted thread might hold the loader's lock.
static void choose_stack_size(void) {
    stack_size = STACK_SIZE;
    dl_iterate_phdr(add_thread_locals, &stack_size);
    stack_size = goro_round_up(stack_size, goro_page_size());
}

static void prepare_for_threads(void) {
    choose_stack_size();
    prctl(PR_GET_NAME, program_name);
}

// libc and the sanitizers have a least size, to which it raises the program's part. The thread's record and
// its first frames come on top.
static size_t stack_size_for_program(struct goro_thread *thread) {
    enum { LEAST = 128 << 10, ON_TOP = 32 << 10 };
    thread->program_stack_size = (size_t)goro_max((int64_t)thread->program_stack_size, LEAST);
    return goro_round_up(thread->program_stack_size + ON_TOP + stack_size - STACK_SIZE, goro_page_size());
}

static bool guard(char *start, size_t size) {
    return goro_mark_guards(start, size, 1, size) || goro_protect(start, size, true);
}

static bool map_stacks(struct goro_thread *thread, size_t own_size) {
    thread->mapping_size = goro_page_size() + SIGNAL_STACK_SIZE + own_size;
    thread->mapping = goro_map(thread->mapping_size);
    if (thread->mapping)
        guard(thread->mapping, goro_page_size());
    return thread->mapping != NULL;
}

// glibc allocates a table of each thread's thread-locals, and points only at its second entry. Valgrind would
// call that possibly lost for every thread that is alive at exit.
static void *find_locals_table(pthread_t handle) {
#ifdef __GLIBC__
#if defined(__x86_64__)
    uintptr_t slot = handle + sizeof(void *);
#else
    uintptr_t slot = handle + ((uintptr_t)__builtin_thread_pointer() - pthread_self());
#endif
    return *(char **)slot - 2 * sizeof(void *); // NOLINT(performance-no-int-to-ptr)
#else
    (void)handle;
    return NULL;
#endif
}

static int create(struct goro_thread *thread, const sigset_t *mask, void *(*run)(void *), void *argument) {
    GORO_KEEP_ERRNO;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_threads);
    size_t size = thread->program_stack_size ? stack_size_for_program(thread) : stack_size;
    size_t guard_size = thread->program_stack_size ? GORO_GUARD_SIZE : 0;
    if (!map_stacks(thread, guard_size + size))
        return -ENOMEM;
    char *bottom = (char *)thread->mapping + thread->mapping_size - size;
    if (guard_size && !guard(bottom - guard_size, guard_size)) {
        goro_unmap(thread->mapping, thread->mapping_size);
        return -ENOMEM;
    }

    thread->stack_bottom = bottom;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, bottom, size);
    sigset_t own_mask;
    pthread_sigmask(SIG_SETMASK, mask, &own_mask);
    int error = pthread_create(&thread->handle, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &own_mask, NULL);
    pthread_attr_destroy(&attributes);
    if (error)
        goro_unmap(thread->mapping, thread->mapping_size);
    else
        thread->locals_table = find_locals_table(thread->handle);
    return -error;
}

static _Atomic(int) creations;
static _Atomic(bool) creation_ended;

int goro_thread_create(struct goro_thread *thread, const sigset_t *mask, void *(*run)(void *),
                       void *argument) {
    atomic_fetch_add(&creations, 1);
    int error = atomic_load(&creation_ended) ? -EAGAIN : create(thread, mask, run, argument);
    atomic_fetch_sub(&creations, 1);
    return error;
}

void goro_thread_end_creation(void) {
    GORO_FORBID_CANCELLATION;
    atomic_store(&creation_ended, true);
    while (atomic_load(&creations))
        usleep(100);
}

void goro_thread_join(struct goro_thread *thread) {
    GORO_FORBID_CANCELLATION;
    pthread_join(thread->handle, NULL);
    goro_unmap(thread->mapping, thread->mapping_size);
}

bool goro_thread_try_join(struct goro_thread *thread) {
    if (pthread_tryjoin_np(thread->handle, NULL) != 0)
        return false;
    goro_unmap(thread->mapping, thread->mapping_size);
    return true;
}

// The first thread's stack grows to its limit, and the program's name lies at its top. musl reports only what
// has been used so far, and glibc needs /proc.
static bool find_first_stack(struct goro_thread *thread) {
    const char *name = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    struct rlimit limit;
    if (syscall(SYS_gettid) != getpid() || !name || getrlimit(RLIMIT_STACK, &limit) != 0)
        return false;
    uintptr_t top = goro_round_up((uintptr_t)name + strlen(name), goro_page_size());
    if (limit.rlim_cur >= top || top - (uintptr_t)__builtin_frame_address(0) >= limit.rlim_cur)
        return false;
    thread->program_stack_size = limit.rlim_cur;
    thread->stack_bottom = (char *)(top - limit.rlim_cur); // NOLINT(performance-no-int-to-ptr)
    return true;
}

bool goro_thread_find_stack(struct goro_thread *thread) {
    GORO_KEEP_ERRNO;
    if (find_first_stack(thread))
        return true;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *bottom;
    pthread_attr_getstack(&attributes, &bottom, &thread->program_stack_size);
    pthread_attr_destroy(&attributes);
    thread->stack_bottom = bottom;
    return true;
}

void goro_thread_attach(struct goro_thread *thread) {
    GORO_KEEP_ERRNO;
    thread->id = (int)syscall(SYS_gettid);
    pthread_getcpuclockid(pthread_self(), &thread->cpu_clock);
    sigset_t faults, mask;
    goro_fault_signals(&faults);
    pthread_sigmask(SIG_UNBLOCK, &faults, &mask);

    stack_t present;
    sigaltstack(NULL, &present);
    if (present.ss_flags & SS_DISABLE && (thread->mapping || map_stacks(thread, 0)))
        sigaltstack(
            &(stack_t){.ss_sp = (char *)thread->mapping + goro_page_size(), .ss_size = SIGNAL_STACK_SIZE},
            NULL);

    goro_alarm_create(&thread->alarm, thread->id, sigismember(&mask, GORO_PREEMPT_SIGNAL));
}

void goro_thread_detach(struct goro_thread *thread) {
    goro_alarm_destroy(&thread->alarm);
    stack_t present;
    sigaltstack(NULL, &present);
    if (present.ss_sp == (char *)thread->mapping + goro_page_size())
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

void goro_thread_set_name(const char *name) {
    prctl(PR_SET_NAME, name ? name : program_name);
}

// The kernel may end a sleep as late as the thread's timer slack, which is 50 µs by default.
long goro_thread_begin_exact_sleeps(void) {
    GORO_KEEP_ERRNO;
    long slack = syscall(SYS_prctl, PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L); // libc's result is only an int.
    return slack > 1 && prctl(PR_SET_TIMERSLACK, 1L, 0L, 0L, 0L) == 0 ? slack : 0;
}

void goro_thread_end_exact_sleeps(long slack) {
    GORO_KEEP_ERRNO;
    if (slack)
        prctl(PR_SET_TIMERSLACK, slack, 0L, 0L, 0L);
}

// Linux makes a thread's CPU clock of its id, which libc gives out in no other way.
static int id_of(pthread_t handle) {
    clockid_t clock;
    return pthread_getcpuclockid(handle, &clock) == 0 ? ~(clock >> 3) : -1;
}

void goro_thread_hurry(struct goro_thread *thread) {
    GORO_KEEP_ERRNO;
    int id = id_of(thread->handle);
    // From Linux 6.12, a thread that asks for a short slice preempts those with longer ones when it wakes.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (!goro_calls_are_filtered() &&
        syscall(SYS_sched_getattr, id, &attributes, sizeof attributes, 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime = 100 * GORO_MICROSECOND;
        syscall(SYS_sched_setattr, id, &attributes, 0);
    }
}

// The name comes in parentheses and may hold anything, so fields are counted from the last parenthesis.
static const char *stat_field(const char *path, char *text, size_t size, int field) {
    const char *at = goro_read_small_file(path, text, size) ? strrchr(text, ')') : NULL;
    for (; at && field >= 0; field--)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

enum goro_thread_state goro_thread_state(int id) {
    char path[48], text[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    switch (*stat_field(path, text, sizeof text, STAT_STATE)) {
    case '\0':
        return GORO_THREAD_UNKNOWN;
    case 'S':
        return GORO_THREAD_ASLEEP;
    case 'D':
        return GORO_THREAD_ON_DISK;
    default:
        return GORO_THREAD_RUNNING;
    }
}

int goro_thread_count(void) {
    char text[512];
    return (int)strtol(stat_field("/proc/self/stat", text, sizeof text, STAT_THREADS), NULL, 10);
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    atomic_store(&creations, 0);
}

// A setter counts itself and then reads `muted`; the thread sets `muted` and then waits for the setters. So a
// timer that was started is stopped before the mask closes. Likewise a setter sets `owed` and then reads
// `muted`, and the thread clears `muted` and then reads `owed`.
#include "os/alarm.h"

#include "base/spin.h"
#include "os/clock.h"
#include "os/errors.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

// From these versions Linux runs a thread's CPU timers as it returns to user code, and not in the tick's
// interrupt. To see that for oneself would take a system call that computes for several ticks.
#if defined(__x86_64__)
enum { FIRST_MAJOR = 5, FIRST_MINOR = 9 };
#else
enum { FIRST_MAJOR = 5, FIRST_MINOR = 16 };
#endif

static bool kernel_is_recent(void) {
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    char *rest;
    long major = strtol(system.release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    return major > FIRST_MAJOR || (major == FIRST_MAJOR && minor >= FIRST_MINOR);
}

// A clock that stands still while its thread runs is sampled from outside the thread, as in gVisor. Its
// timers then fire from outside too, whatever version the kernel claims.
static bool thread_keeps_its_own_clock(void) {
    enum { READINGS = 16 };
    int64_t last = goro_clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0, advances = 0; i < READINGS; i++) {
        int64_t time = goro_clock_read(CLOCK_THREAD_CPUTIME_ID);
        advances = time != last ? advances + 1 : 0;
        if (advances == 3)
            return true;
        last = time;
    }
    return false;
}

bool goro_alarms_spare_system_calls(void) {
    GORO_KEEP_ERRNO;
    return kernel_is_recent() && thread_keeps_its_own_clock();
}

void goro_alarm_create(struct goro_alarm *alarm, int thread, bool muted) {
    GORO_KEEP_ERRNO;
    *alarm = (struct goro_alarm){.thread = thread, .muted = muted};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = GORO_PREEMPT_SIGNAL};
    event.sigev_notify_thread_id = thread;
    event.sigev_value.sival_ptr = alarm;
    alarm->exists = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &alarm->timer) == 0;
}

void goro_alarm_destroy(struct goro_alarm *alarm) {
    if (alarm->exists)
        timer_delete(alarm->timer);
}

bool goro_alarm_is_callers(const struct goro_alarm *alarm) {
    return syscall(SYS_gettid) == alarm->thread;
}

static bool set_timer(struct goro_alarm *alarm, int64_t cpu_time) {
    GORO_KEEP_ERRNO;
    return timer_settime(alarm->timer, 0, &(struct itimerspec){.it_value = goro_timespec(cpu_time)}, NULL) ==
           0;
}

static bool put_off(struct goro_alarm *alarm) {
    if (!atomic_load(&alarm->muted))
        return false;
    atomic_store(&alarm->owed, true);
    return atomic_load(&alarm->muted);
}

// The thread does not count itself, since a signal's handler that interrupted it here would wait for ever.
bool goro_alarm_set(struct goro_alarm *alarm, int64_t cpu_time, bool own) {
    if (!alarm->exists)
        return false;
    atomic_fetch_add(&alarm->setters, !own);
    bool done = put_off(alarm);
    if (!done) {
        done = set_timer(alarm, cpu_time);
        atomic_store(&alarm->was_set, true);
    }
    atomic_fetch_sub(&alarm->setters, !own);
    return done;
}

void goro_alarm_mute(struct goro_alarm *alarm) {
    atomic_store(&alarm->muted, true);
    if ((!atomic_load(&alarm->setters) && !atomic_load(&alarm->was_set)) || !goro_alarm_is_callers(alarm))
        return;
    for (unsigned step = 0; atomic_load(&alarm->setters);)
        goro_backoff(&step);
    if (atomic_exchange(&alarm->was_set, false)) {
        set_timer(alarm, 0);
        atomic_store(&alarm->owed, true);
    }
}

bool goro_alarm_unmute(struct goro_alarm *alarm) {
    atomic_store(&alarm->muted, false);
    return atomic_exchange(&alarm->owed, false);
}

// A thread's alarm: a timer on its CPU clock, which sends it GORO_PREEMPT_SIGNAL.
//
// A signal that found the thread's mask closed would stay pending, and come out of ppoll or sigsuspend as
// EINTR, or be read by sigwait. So while the thread is known to block the signal, its alarm is muted: setting
// it only notes that it is owed.
#pragma once

#include "base/compiler.h"

#include <signal.h>
#include <time.h>

#define GORO_PREEMPT_SIGNAL SIGURG

struct goro_alarm {
    timer_t timer;
    int thread;
    bool exists;
    _Atomic(bool) muted, owed;
    _Atomic(bool) was_set; // Since it was last muted.
    _Atomic(int) setters;  // Other threads that are in goro_alarm_set.
};

// Whether the kernel sends the signal only on the way back to user code, so that no system call sees EINTR.
bool goro_alarms_spare_system_calls(void);

// For the calling thread, whose id is `thread`.
void goro_alarm_create(struct goro_alarm *alarm, int thread, bool muted);
void goro_alarm_destroy(struct goro_alarm *alarm);

// False in the child of a fork, which has a copy of the record, and no timer.
bool goro_alarm_is_callers(const struct goro_alarm *alarm);

// Sends the signal once the thread has used `cpu_time` more. `own` says that the caller is that thread. False
// if it has no alarm.
bool goro_alarm_set(struct goro_alarm *alarm, int64_t cpu_time, bool own);

// The thread calls the first before it blocks the signal, and the second after it has unblocked it. That
// gives true if the alarm is owed.
void goro_alarm_mute(struct goro_alarm *alarm);
bool goro_alarm_unmute(struct goro_alarm *alarm);

// Whether a signal that the alarm's thread has taken came from it.
static inline bool goro_alarm_sent(const struct goro_alarm *alarm, const siginfo_t *info) {
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == alarm;
}

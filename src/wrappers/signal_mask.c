#include "wrappers/signal_mask.h"

#include "dispatch/preempt.h"
#include "os/signal.h"

int goro_change_signal_mask(goro_mask_function *change, int how, const sigset_t *set, sigset_t *earlier) {
    struct goro_machine *m = goro_machine();
    if (!set || !m || m->role != GORO_MACHINE_WORKER)
        return change(how, set, earlier);
    sigset_t wanted = *set, before;
    if (how != SIG_UNBLOCK)
        goro_remove_fault_signals(&wanted);

    struct goro_alarm *alarm = &m->thread.alarm;
    bool named = sigismember(&wanted, GORO_PREEMPT_SIGNAL), was_muted = load_relaxed(&alarm->muted);
    bool blocks = named && how != SIG_UNBLOCK, unblocks = how == (named ? SIG_UNBLOCK : SIG_SETMASK);
    if (blocks && !was_muted)
        goro_alarm_mute(alarm);
    earlier = earlier ? earlier : &before;
    int result = change(how, &wanted, earlier);
    if (result == 0 && unblocks) {
        if (goro_alarm_unmute(alarm))
            goro_interrupt(m);
    } else if (blocks && !was_muted && (result != 0 || sigismember(earlier, GORO_PREEMPT_SIGNAL))) {
        // Nothing has changed. If the kernel has blocked the signal for a handler, it will unblock it unseen.
        if (goro_alarm_unmute(alarm) && goro_alarm_is_callers(alarm))
            goro_stop_when_computing(m);
    }
    return result;
}

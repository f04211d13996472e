// The handler counts the signal and rings the monitor, so catching costs no thread and no descriptor.
//
// The program may block a signal in all its threads, or have started that way. So the monitor unblocks each
// signal while it is caught. No other thread's mask changes, and so neither does a child process's.
//
// The kernel may have chosen the handler just before a signal is let go. The handler counts itself and then
// reads the caught set; goro_signal_let_go writes the set and then waits for the handlers. So either the
// arrival is counted in time, or the handler sees that it is late, and passes the signal on.
#include "events/signals.h"

#include "base/fork.h"
#include "os/signal.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct goro_scheduler *const scheduler = &goro_scheduler;

static struct {
    _Atomic(uint32_t) arrivals;
    _Atomic(int) handlers; // Those that are running, and calls that collect.
    struct sigaction earlier;
} signals[NSIG];

static _Atomic(uint64_t) arrived; // Set after `arrivals`, and cleared before it.
static _Atomic(uint64_t) ever_caught;
static _Atomic(pid_t) catching_process;
static _Atomic(void (*)(struct goro_machine *)) deliverer;

// What the monitor should unblock, and what it may have unblocked.
static _Atomic(uint64_t) to_unblock, unblocked;

static void handle(int signo, siginfo_t *info, void *context);

static bool is_alarm(const siginfo_t *info) {
    struct goro_machine *m = goro_machine();
    return m && goro_alarm_sent(&m->thread.alarm, info);
}

static bool is_caught(int signo) {
    return atomic_load(&scheduler->caught_signals) & goro_signal_bit(signo) &&
           getpid() == atomic_load(&catching_process);
}

static void count_arrival(int signo) {
    atomic_fetch_add(&signals[signo].arrivals, 1);
    atomic_fetch_or(&arrived, goro_signal_bit(signo));
}

static void remove_handler(int signo) {
    struct sigaction present;
    if (goro_signal_action(signo, NULL, &present) == 0 && present.sa_sigaction == handle)
        goro_signal_action(signo, &signals[signo].earlier, NULL);
}

// An exec would turn the handler into SIG_DFL, though the signal was ignored before. The caught set is no
// guide, since a fork copies the actions and the memory at different moments.
GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    GORO_EACH_SIGNAL(signo, atomic_load(&ever_caught)) {
        remove_handler(signo);
    }
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    GORO_EACH_SIGNAL(signo, atomic_load(&ever_caught)) {
        atomic_store(&signals[signo].arrivals, 0);
        atomic_store(&signals[signo].handlers, 0);
    }
    atomic_store(&arrived, 0);
    atomic_store(&to_unblock, 0);
    atomic_store(&unblocked, 0);
}

// The signal comes again as the handler returns. The handler may still be installed: in a child that has not
// run its fork handlers, or because a call such as system() has put back what it found.
static void pass_on(int signo, siginfo_t *info) {
    remove_handler(signo);
    goro_end_if_immune(signo);
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signo, info);
}

static void handle(int signo, siginfo_t *info, void *context) {
    (void)context;
    if (is_alarm(info))
        return;
    GORO_KEEP_ERRNO;
    atomic_fetch_add(&signals[signo].handlers, 1);
    if (is_caught(signo)) {
        count_arrival(signo);
        goro_monitor_wake();
    } else {
        pass_on(signo, info);
    }
    atomic_fetch_sub(&signals[signo].handlers, 1);
}

static void wait_for_handlers(int signo) {
    for (unsigned step = 0; atomic_load(&signals[signo].handlers);)
        goro_backoff(&step);
}

void goro_signal_catch(int signo, void (*deliver)(struct goro_machine *m)) {
    atomic_fetch_or(&ever_caught, goro_signal_bit(signo));
    atomic_store(&deliverer, deliver);
    atomic_store(&catching_process, getpid());
    atomic_fetch_or(&scheduler->caught_signals, goro_signal_bit(signo));
    wait_for_handlers(signo); // A late one might put the earlier action back.

    struct sigaction present,
        action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask); // Others wait for the handler, so it must not be preempted.
    goro_signal_action(signo, NULL, &present);
    if (present.sa_sigaction != handle)
        signals[signo].earlier = present;
    goro_signal_action(signo, &action, NULL);

    atomic_fetch_or(&to_unblock, goro_signal_bit(signo));
    goro_monitor_wake();
}

void goro_signal_let_go(int signo) {
    uint64_t bit = goro_signal_bit(signo);
    // First, or a signal that the program blocks could have its default effect on the monitor.
    atomic_fetch_and(&to_unblock, ~bit);
    goro_monitor_wake();
    for (unsigned step = 0; atomic_load(&unblocked) & bit;) // Pairs with goro_signals_update_mask.
        goro_backoff(&step);

    goro_signal_action(signo, &signals[signo].earlier, NULL);
    atomic_fetch_and(&scheduler->caught_signals, ~bit);
    wait_for_handlers(signo);
}

void goro_signal_collect(int signo) {
    GORO_KEEP_ERRNO;
    uint64_t set = goro_signal_bit(signo);
    siginfo_t info;
    atomic_fetch_add(&signals[signo].handlers, 1);
    // libc's sigtimedwait is a cancellation point. The kernel's takes the set as a word.
    while (is_caught(signo) &&
           syscall(SYS_rt_sigtimedwait, &set, &info, &(struct timespec){0}, sizeof set) > 0)
        if (!is_alarm(&info))
            count_arrival(signo);
    atomic_fetch_sub(&signals[signo].handlers, 1);
}

uint64_t goro_signals_take(uint32_t counts[NSIG]) {
    uint64_t set = atomic_exchange(&arrived, 0);
    GORO_EACH_SIGNAL(signo, set) {
        counts[signo] = atomic_exchange(&signals[signo].arrivals, 0);
    }
    return set;
}

void goro_signals_deliver(struct goro_machine *m) {
    if (!atomic_load(&arrived))
        return;
    void (*deliver)(struct goro_machine *) = atomic_load(&deliverer);
    deliver(m);
}

static void unblock_only(uint64_t set) {
    sigset_t mask;
    sigfillset(&mask);
    GORO_EACH_SIGNAL(signo, set) {
        sigdelset(&mask, signo);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    atomic_store(&unblocked, set);
}

void goro_signals_update_mask(void) {
    if (atomic_load(&to_unblock) == atomic_load(&unblocked))
        return;
    atomic_store(&unblocked, UINT64_MAX); // Whoever changes `to_unblock` after the load below sees this.
    unblock_only(atomic_load(&to_unblock));
}

void goro_signals_block_all(void) {
    unblock_only(0);
}

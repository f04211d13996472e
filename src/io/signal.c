// Signals on channels. The handler only marks the signal and writes to an eventfd; the poller sees the edge
// and makes the sends, so a subscription costs no thread and no goroutine. While the eventfd is listened to,
// it counts as a descriptor wait, and no deadlock is reported.
//
// `changing` serialises the calls that subscribe and stop. The list is written under `lock` as well, which is
// all that delivery takes. Lock order: the poll record's, `lock`, a channel's.
#include "chan/channel.h"
#include "events/poll_record.h"
#include "io/system.h"
#include "os/errors.h"
#include "runtime/runtime.h"
#include "sched/enter.h"

#include <goro/io.h>
#include <goro/panic.h>

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(NSIG <= 65, "a set of signals fits in a word");

struct subscriber {
    struct subscriber *next;
    void *channel;
    uint64_t signals;
};

static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static struct goro_lock lock;
static struct subscriber *subscribers;
static uint64_t caught; // The signals whose handler is ours.
static struct sigaction earlier[NSIG];
static struct goro_poll_record *record; // The eventfd's.

static _Atomic(int) event = -1;
static _Atomic(uint64_t) arrived;
static _Atomic(int) running_handlers;

static uint64_t bit_of(int signo) {
    return 1ULL << (signo - 1);
}

static void handle(int signo, siginfo_t *info, void *context) {
    (void)context;
    if (signo == GORO_PREEMPT_SIGNAL && info->si_code == SI_TIMER)
        return; // The runtime's own.
    GORO_KEEP_ERRNO;
    atomic_fetch_add(&running_handlers, 1); // Pairs with the wait in stop_everything.
    atomic_fetch_or(&arrived, bit_of(signo));
    syscall(SYS_write, atomic_load(&event), &(uint64_t){1}, sizeof(uint64_t));
    atomic_fetch_sub(&running_handlers, 1);
}

// The eventfd need never be read, since each write brings an edge whatever its count.
static void deliver(struct goro_machine *m, struct goro_listener *listener) {
    (void)listener;
    goro_lock_outer(m, &lock);
    uint64_t signals = atomic_exchange(&arrived, 0);
    for (struct subscriber *subscriber = subscribers; subscriber; subscriber = subscriber->next)
        for (int signo = 1; signo < NSIG; signo++)
            if (signals & subscriber->signals & bit_of(signo))
                goro_channel_offer(m, goro_handle_object(subscriber->channel), &signo);
    goro_unlock(m, &lock);
}

static struct goro_listener listener = {.events = GORO_READABLE, .standing = true, .notify = deliver};

static struct subscriber **find(const void *channel) {
    struct subscriber **place = &subscribers;
    while (*place && (*place)->channel != channel)
        place = &(*place)->next;
    return place;
}

static void restore_unwanted(void) {
    uint64_t wanted = 0;
    for (struct subscriber *subscriber = subscribers; subscriber; subscriber = subscriber->next)
        wanted |= subscriber->signals;
    for (int signo = 1; signo < NSIG; signo++)
        if (caught & ~wanted & bit_of(signo))
            goro_system(sigaction(signo, &earlier[signo], NULL));
    caught &= wanted;
}

// Returns the channel, whose reference is now the caller's.
static void *unsubscribe(struct subscriber **place) {
    struct subscriber *subscriber = *place;
    struct goro_machine *m = goro_enter();
    goro_lock_outer(m, &lock);
    *place = subscriber->next;
    goro_unlock(m, &lock);
    if (!subscribers)
        goro_poll_record_unlisten(m, record, &listener);
    goro_leave(m);
    restore_unwanted();
    void *channel = subscriber->channel;
    free(subscriber);
    return channel;
}

static void stop_everything(void) {
    pthread_mutex_lock(&changing);
    while (subscribers)
        go_chan_release(unsubscribe(&subscribers));
    int number = atomic_exchange(&event, -1);
    for (unsigned step = 0; atomic_load(&running_handlers);)
        goro_backoff(&step);
    struct goro_machine *m = goro_enter();
    goro_poll_record_disown(m, record, number);
    goro_leave(m);
    goro_close(number);
    pthread_mutex_unlock(&changing);
}

// The eventfd stays open until shutdown, since a handler may be running on any thread.
static int open_event(void) {
    static struct goro_shutdown_task task = {.stop = stop_everything};
    int number = goro_system(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (number < 0)
        return number;
    if (!(record = goro_poll_record_of(number))) {
        goro_close(number);
        return -ENOMEM;
    }
    struct goro_machine *m = goro_enter_started();
    goro_poll_record_own(m, record);
    goro_at_shutdown(&task);
    goro_leave(m);
    atomic_store(&event, number);
    return 0;
}

static int add_subscriber(struct subscriber **place, void *channel) {
    int error = atomic_load(&event) < 0 ? open_event() : 0;
    if (error)
        return error;
    struct subscriber *subscriber = goro_malloc(sizeof *subscriber);
    if (!subscriber)
        return -ENOMEM;
    *subscriber = (struct subscriber){.channel = channel};
    struct goro_machine *m = goro_enter_started();
    for (error = subscribers ? 0 : -EAGAIN; error == -EAGAIN;)
        error = goro_poll_record_listen(m, record, event, goro_poll_record_edges(record, GORO_READABLE),
                                        &listener);
    if (!error) {
        goro_lock_outer(m, &lock);
        *place = subscriber;
        goro_unlock(m, &lock);
    }
    goro_leave(m);
    if (error)
        free(subscriber);
    else
        go_channel_retain(channel);
    return error;
}

static void want(struct subscriber *subscriber, int signo) {
    struct goro_machine *m = goro_enter();
    goro_lock_outer(m, &lock);
    if (!(caught & bit_of(signo))) // It may have come just as an earlier subscription ended.
        atomic_fetch_and(&arrived, ~bit_of(signo));
    subscriber->signals |= bit_of(signo);
    goro_unlock(m, &lock);
    goro_leave(m);
    if (caught & bit_of(signo))
        return;
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    goro_system(sigaction(signo, &action, &earlier[signo]));
    caught |= bit_of(signo);
}

int go_signal_notify(go_chan(int) ch, int signo) {
    if (!ch)
        go_panic("os/signal: Notify using nil channel");
    // The query refuses what is no signal, and those that libc keeps for itself.
    if (signo == SIGKILL || signo == SIGSTOP || goro_system(sigaction(signo, NULL, NULL)) < 0)
        return -EINVAL;
    // A fault would only come again when the handler returned.
    if (signo == SIGSEGV || signo == SIGBUS || signo == SIGFPE || signo == SIGILL)
        return -EINVAL;
    pthread_mutex_lock(&changing);
    struct subscriber **place = find(ch);
    int error = *place ? 0 : add_subscriber(place, ch);
    if (!error)
        want(*place, signo);
    pthread_mutex_unlock(&changing);
    return error;
}

void go_signal_stop(go_chan(int) ch) {
    pthread_mutex_lock(&changing);
    struct subscriber **place = find(ch);
    void *released = *place ? unsubscribe(place) : NULL;
    pthread_mutex_unlock(&changing);
    go_chan_release(released);
}

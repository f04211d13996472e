// Signals on channels. events/signals.c counts the arrivals, and the monitor sends them from here. A call
// that changes the subscriptions first sends what has arrived, so a signal goes to those who were subscribed
// when it came.
//
// `changing` serialises the calls that subscribe and stop. The lists are written under `lock` as well, which
// is all that delivery takes. A channel's lock comes after it.
#include "os/signal.h"
#include "base/fork.h"
#include "base/trie.h"
#include "chan/channel.h"
#include "events/signals.h"
#include "os/memory.h"
#include "runtime/runtime.h"
#include "sched/enter.h"

#include <goro/io.h>
#include <goro/panic.h>

#include <pthread.h>
#include <stdlib.h>

// Each holds a reference to its channel.
struct subscription {
    void *channel;
    int signo;
    struct goro_link link;
    struct goro_trie_node node;
};

static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static struct goro_trie by_channel[NSIG];

static struct goro_lock lock;
static struct goro_list subscriptions[NSIG];

static struct subscription *subscription_of(struct goro_link *link) {
    return container_of(link, struct subscription, link);
}

// False if no channel had room.
static bool offer(struct goro_machine *m, int signo) {
    struct goro_list *list = &subscriptions[signo];
    bool sent = false;
    for (struct goro_link *link = goro_list_first(list); link; link = goro_list_next(list, link)) {
        void *channel = subscription_of(link)->channel;
        if (goro_handle_is_live(channel, GORO_HANDLE_SENDABLE)) // The program may have released it too often.
            sent |= goro_channel_offer(m, goro_handle_object(channel), &signo);
    }
    return sent;
}

// The signals take turns, so that a burst of one does not fill a channel ahead of another.
static void deliver(struct goro_machine *m) {
    uint32_t counts[NSIG];
    goro_lock_outer(m, &lock);
    for (uint64_t left = goro_signals_take(counts); left;) {
        GORO_EACH_SIGNAL(signo, left) {
            if (counts[signo]-- == 0 || !offer(m, signo))
                left &= ~goro_signal_bit(signo);
        }
    }
    goro_unlock(m, &lock);
}

static void deliver_now(void) {
    struct goro_machine *m = goro_enter();
    deliver(m);
    goro_leave(m);
}

static void change_list(void (*change)(struct goro_list *, struct goro_link *),
                        struct subscription *subscription) {
    struct goro_machine *m = goro_enter();
    goro_lock_outer(m, &lock);
    change(&subscriptions[subscription->signo], &subscription->link);
    goro_unlock(m, &lock);
    goro_leave(m);
}

static struct subscription *find(void *channel, int signo) {
    struct goro_trie_node *node = goro_trie_find(&by_channel[signo], (uintptr_t)channel);
    return node ? container_of(node, struct subscription, node) : NULL;
}

static void unsubscribe(struct subscription *subscription) {
    struct goro_list *list = &subscriptions[subscription->signo];
    bool is_last = !goro_list_next(list, goro_list_first(list));
    goro_signal_collect(subscription->signo);
    if (is_last)
        goro_signal_let_go(subscription->signo);
    deliver_now();
    change_list(goro_list_remove, subscription);
    goro_trie_remove(&by_channel[subscription->signo], (uintptr_t)subscription->channel);
    go_chan_release(subscription->channel);
    free(subscription);
}

static void stop_everything(void) {
    pthread_mutex_lock(&changing);
    for (struct goro_list *list = subscriptions; list < subscriptions + NSIG; list++)
        while (!goro_list_empty(list))
            unsubscribe(subscription_of(goro_list_first(list)));
    pthread_mutex_unlock(&changing);
}

static struct goro_shutdown_task task = {.stop = stop_everything};

// The child has each signal's earlier handling, and no subscription.
GORO_IN_CHILD(GORO_FORK_RESET) {
    changing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    task.link = (struct goro_link){0};
    for (int signo = 0; signo < NSIG; signo++) {
        by_channel[signo] = (struct goro_trie){0};
        subscriptions[signo] = (struct goro_list){0};
    }
}

static void subscribe_first(struct subscription *subscription) {
    change_list(goro_list_append, subscription);
    goro_signal_catch(subscription->signo, deliver);
    struct goro_machine *m = goro_enter();
    goro_at_shutdown(&task);
    goro_restart_if_shut_down(m);
    goro_leave(m);
    // The signal may have been blocked, and waiting for a taker.
    goro_signal_collect(subscription->signo);
    deliver_now();
}

static int subscribe(void *channel, int signo) {
    struct subscription *subscription = goro_malloc(sizeof *subscription);
    if (!subscription)
        return -ENOMEM;
    *subscription = (struct subscription){.channel = channel, .signo = signo};
    goro_trie_insert(&by_channel[signo], &subscription->node, (uintptr_t)channel);
    go_channel_retain(channel);
    if (goro_list_empty(&subscriptions[signo])) {
        subscribe_first(subscription);
    } else {
        goro_signal_collect(signo);
        deliver_now();
        change_list(goro_list_append, subscription);
    }
    return 0;
}

int go_signal_notify(go_chan(int) ch, int signo) {
    if (!ch)
        go_panic("os/signal: Notify using nil channel");
    if (goro_live_channel(ch, GORO_HANDLE_SENDABLE, __func__)->element_size != sizeof signo)
        go_panic("go_signal_notify: the channel must be a go_chan(int)");
    // The query refuses what is no signal, and those that libc keeps for itself.
    if (signo == SIGKILL || signo == SIGSTOP || goro_signal_action(signo, NULL, NULL) < 0)
        return -EINVAL;
    // A fault would only come again when the handler returned.
    if (goro_is_fault_signal(signo))
        return -EINVAL;
    goro_leave(goro_enter_started()); // The runtime's own handlers must be among the earlier ones.
    pthread_mutex_lock(&changing);
    int error = find(ch, signo) ? 0 : subscribe(ch, signo);
    pthread_mutex_unlock(&changing);
    return error;
}

void go_signal_stop(go_chan(int) ch) {
    goro_live_channel(ch, GORO_HANDLE_CHANNEL, "go_signal_stop");
    goro_recover_if_forked();
    pthread_mutex_lock(&changing);
    GORO_EACH_SIGNAL(signo, atomic_load(&goro_scheduler.caught_signals)) {
        struct subscription *subscription = find(ch, signo);
        if (subscription)
            unsubscribe(subscription);
    }
    pthread_mutex_unlock(&changing);
}

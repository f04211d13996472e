#include "sched/timer.h"

#include "sched/lock.h"
#include "sched/scheduler.h"

void goro_timer_start(struct goro_machine *m, struct goro_timer *timer, const struct goro_timer_class *kind,
                      int64_t when) {
    struct goro_processor *p = goro_processor_or_outside(m);
    timer->kind = kind;
    timer->entry.when = when;
    goro_lock(m, &p->timer_lock);
    goro_wheel_insert(&p->wheel, &timer->entry);
    store_relaxed(&timer->processor, p);
    bool earliest = when < load_relaxed(&p->next_timer);
    if (earliest)
        store_relaxed(&p->next_timer, when);
    goro_unlock(m, &p->timer_lock);
    if (unlikely(p == &goro_outside) && earliest)
        goro_monitor_wake();
}

bool goro_timer_stop(struct goro_machine *m, struct goro_timer *timer) {
    struct goro_processor *p = load_acquire(&timer->processor); // Pairs with goro_timers_run.
    if (!p)
        return false;
    goro_lock(m, &p->timer_lock);
    bool pending = load_relaxed(&timer->processor) == p;
    if (pending) {
        goro_wheel_remove(&p->wheel, &timer->entry);
        store_relaxed(&timer->processor, NULL);
        if (!p->wheel.used_levels)
            store_relaxed(&p->next_timer, GORO_NEVER);
    }
    goro_unlock(m, &p->timer_lock);
    return pending;
}

void goro_timers_run(struct goro_machine *m, struct goro_processor *p, int64_t now, size_t most) {
    if (load_relaxed(&p->next_timer) > now)
        return;
    struct {
        struct goro_timer *timer;
        const struct goro_timer_class *kind;
        int64_t when;
    } due[GORO_TIMER_BATCH];
    size_t count = 0;

    goro_lock(m, &p->timer_lock);
    for (struct goro_wheel_entry *entry; count < most && (entry = goro_wheel_pop(&p->wheel, now));) {
        struct goro_timer *timer = container_of(entry, struct goro_timer, entry);
        due[count].timer = timer;
        due[count].kind = timer->kind;
        due[count].when = entry->when;
        count += timer->kind->claim(timer);
        store_release(&timer->processor, NULL); // The last access to a timer that was not claimed.
    }
    store_relaxed(&p->next_timer, goro_wheel_earliest(&p->wheel));
    goro_unlock(m, &p->timer_lock);

    goro_racy_point();
    for (size_t i = 0; i < count; i++) {
        if (unlikely(goro_observing(GORO_OBSERVE_RACES)))
            goro_hook_fire(m, due[i].kind, due[i].timer, due[i].when);
        else
            due[i].kind->fire(m, due[i].timer, due[i].when);
    }
}

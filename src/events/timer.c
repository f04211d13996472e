#include "events/timer.h"

#include "lock/lock.h"

void goro_timer_start(struct goro_machine *m, struct goro_timer *timer, const struct goro_timer_kind *kind,
                      int64_t when) {
    struct goro_processor *p = goro_processor_or_outside(m);
    timer->kind = kind;
    timer->entry.when = when;
    goro_lock(m, &p->timers.lock);
    goro_wheel_insert(&p->timers.wheel, &timer->entry);
    add_relaxed(&p->timers.acting, !kind->passive);
    store_relaxed(&timer->processor, p);
    bool earliest = when < load_relaxed(&p->timers.earliest);
    if (earliest)
        store_relaxed(&p->timers.earliest, when);
    goro_unlock(m, &p->timers.lock);
    if (unlikely(p == &goro_outside) && earliest)
        goro_monitor_wake();
}

bool goro_timer_stop(struct goro_machine *m, struct goro_timer *timer) {
    struct goro_processor *p = load_acquire(&timer->processor); // Pairs with goro_timers_run.
    if (!p)
        return false;
    goro_lock(m, &p->timers.lock);
    bool pending = load_relaxed(&timer->processor) == p;
    if (pending) {
        goro_wheel_remove(&p->timers.wheel, &timer->entry);
        add_relaxed(&p->timers.acting, -!timer->kind->passive);
        store_relaxed(&timer->processor, NULL);
        if (!p->timers.wheel.used_levels)
            store_relaxed(&p->timers.earliest, GORO_NEVER);
    }
    goro_unlock(m, &p->timers.lock);
    return pending;
}

void goro_timers_run(struct goro_machine *m, struct goro_processor *p, int64_t now) {
    if (load_relaxed(&p->timers.earliest) > now)
        return;
    struct {
        struct goro_timer *timer;
        const struct goro_timer_kind *kind;
        int64_t when;
    } due[GORO_BATCH];
    size_t count = 0;

    goro_lock(m, &p->timers.lock);
    for (struct goro_wheel_entry *entry;
         count < GORO_BATCH && (entry = goro_wheel_pop(&p->timers.wheel, now));) {
        struct goro_timer *timer = container_of(entry, struct goro_timer, entry);
        due[count].timer = timer;
        due[count].kind = timer->kind;
        due[count].when = entry->when;
        add_relaxed(&p->timers.acting, -!timer->kind->passive);
        count += timer->kind->claim(timer);
        store_release(&timer->processor, NULL); // The last access to a timer that was not claimed.
    }
    store_relaxed(&p->timers.earliest, goro_wheel_earliest(&p->timers.wheel));
    goro_unlock(m, &p->timers.lock);

    goro_racy_point();
    for (size_t i = 0; i < count; i++) {
        if (unlikely(goro_observing(GORO_OBSERVE_RACES)))
            goro_hook_fire(m, due[i].kind, due[i].timer, due[i].when);
        else
            due[i].kind->fire(m, due[i].timer, due[i].when);
    }
}

// The claim of a waiter by wake, timeout and cancel: src/sched/wait.h, src/chan/wait.c, goro_timer_stop and
// goro_timers_run in src/events/timer.c, goro_channel_close, and the context word of src/sched/switch.h.
//
// A goroutine waits twice in one queue, with a context and a deadline. Wakers bring units, the context is
// cancelled, and the wheel fires, each at any moment. An M resumes the goroutine whenever it is runnable.
// Checked: each wait is woken once and only after its switch is complete, a unit is taken exactly when the
// wait says so, and nothing refers to a wait that is over. Everything here is ordered by locks or by one
// atomic instruction, so there are no store buffers.

#define WAITS 2

mtype = {open, by_waker, by_context, by_timer};

bool queue_lock, done_lock, timer_lock;
bool in_queue, in_done, in_wheel;
bool closed, timer_has_processor;
byte returners;

mtype winner, result;
bool waiting;  // Its state is WAITING.
bool runnable; // It is in a run queue.
bool context;  // Its context word is set.
bool running = true;
bool in_call;  // Its waiters' memory is valid.
byte given, received;

inline acquire(held) {
    d_step { !held; held = true }
}

inline claim(who) {
#ifdef MISTAKE_claim_is_not_atomic
    won = winner == open;
    if :: won -> winner = who :: else fi
#else
    d_step { assert(in_call); won = winner == open; if :: won -> winner = who :: else fi }
#endif
}

inline wake_if_won(why) {
    if
    :: won ->
        d_step { assert(waiting && !runnable); result = why; waiting = false }
        runnable = true;
        won = false
    :: else
    fi
}

inline timer_stop() {
    if
    :: timer_has_processor ->
        acquire(timer_lock);
        if :: timer_has_processor -> in_wheel = false; timer_has_processor = false :: else fi;
        timer_lock = false
    :: else
    fi
}

active proctype goroutine() {
    bool won;
    byte round;
    do
    :: round < WAITS ->
        round++;
        acquire(queue_lock); // goro_wait_enqueue.
        in_call = true;
        waiting = true;
        winner = open;
        in_queue = true;
        queue_lock = false;

        acquire(done_lock); // join_done_queue.
        if
#ifdef MISTAKE_done_context_needs_no_claim
        :: closed -> won = true; winner = by_context
#else
        :: closed -> claim(by_context)
#endif
        :: else
        fi;
        if :: won -> result = by_context :: else -> in_done = true; returners++ fi;
        done_lock = false;

        if
        :: won -> d_step { assert(waiting); waiting = false; won = false }
        :: else ->
            acquire(timer_lock); // goro_wait_set_deadline.
            in_wheel = true;
            timer_has_processor = true;
            timer_lock = false;
            d_step { running = false; context = true } // goro_park.
            running;
            timer_stop()
        fi;

        assert(result == winner);
        if
        :: winner == by_waker -> received++
        :: else -> acquire(queue_lock); in_queue = false; queue_lock = false
        fi;
        if
        :: winner == by_context
        :: else -> // goro_channel_withdraw.
            acquire(done_lock); in_done = false; returners--; done_lock = false
        fi;
        d_step {
            assert(!in_queue && !in_done && !in_wheel && !returners &&
                   !runnable && given == received);
            in_call = false
        }
    :: else -> break
    od
}

active proctype machine() {
end:
    do
    :: runnable ->
        runnable = false;
#ifndef MISTAKE_resumes_before_the_switch
        context;
#endif
        context = false;
        d_step { assert(!running && !waiting); running = true }
    od
}

active [2] proctype waker() {
    bool won;
    acquire(queue_lock);
    if
    :: in_queue -> in_queue = false; claim(by_waker); given = given + won
    :: else
    fi;
    queue_lock = false;
    wake_if_won(by_waker)
}

active proctype canceller() {
    bool won;
    acquire(done_lock);
    closed = true;
    if
    :: in_done -> in_done = false; claim(by_context); returners = returners - won
    :: else
    fi;
    done_lock = false;
    wake_if_won(by_context)
}

active proctype wheel() {
    bool won;
end:
    do
    :: in_wheel ->
        acquire(timer_lock);
        if
        :: in_wheel ->
            in_wheel = false;
#ifdef MISTAKE_timer_lets_go_before_claiming
            timer_has_processor = false;
#endif
            claim(by_timer);
            timer_has_processor = false
        :: else
        fi;
        timer_lock = false;
        wake_if_won(by_timer)
    od
}

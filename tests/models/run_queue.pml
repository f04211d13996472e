// The run queue under its private lock: src/queue/run_queue.h and run_queue.c.
//
// The P's holder pushes, demotes and pops, at first with no atomic instruction, and spills when its ring is
// full. A thief takes half, or run-next. Before that it asks, with no lock, whether the queue is empty.
// Checked: each goroutine leaves exactly once, and a queue that holds one throughout never looks empty.

#define THREADS 2
#define LOCKS 1
#define SIZE 2
#define DATA_CELLS (4 + SIZE)
#define BUFFERED_STORES 4
#include "lock.pml"

#define NEXT FIRST_DATA
#define HEAD (FIRST_DATA + 1)
#define TAIL (FIRST_DATA + 2)
#define ARRIVED (FIRST_DATA + 3) // Not in the code: how many pushes have reached memory.
#define SLOT(position) (FIRST_DATA + 4 + (position) % SIZE)
#define ring_length() (load(TAIL) - load(HEAD))

#define ROUNDS 3

byte pushed, left, leaving;
bool gone[ROUNDS + 2];
bool was_empty; // Since the thief began to ask.

inline leave_queue(from) {
    d_step {
        leaving = load(from);
        assert(leaving && !gone[leaving]);
        gone[leaving] = true;
        left++;
        was_empty = was_empty || memory[ARRIVED] <= left;
        leaving = 0
    }
}

// Half of this ring is one slot.
inline spill() {
    position = load(TAIL) - 1;
    leave_queue(SLOT(position));
    store(TAIL, position);
    position = 0
}

inline ring_append(g) {
    position = load(TAIL);
    store(SLOT(position), g);
    store(TAIL, position + 1);
    position = 0
}

inline take_oldest() {
    position = load(HEAD);
    leave_queue(SLOT(position));
    store(HEAD, position + 1);
    position = 0
}

inline take_next() {
    leave_queue(NEXT);
    store(NEXT, 0)
}

// goro_run_queue_put, into run-next.
inline put_next() {
    moved = load(NEXT);
    if :: moved -> ring_append(moved) :: else fi;
    store(NEXT, pushed);
    moved = 0
}

inline demote() {
    moved = load(NEXT);
#ifdef MISTAKE_demote_clears_first
    store(NEXT, 0);
#endif
    ring_append(moved);
    store(NEXT, 0);
    moved = 0
}

// A push or a demotion that finds the ring full spills, unlocks and starts over: here, in the next round.
active proctype holder() {
    LOCK_LOCALS;
    byte position, moved, round;
    d_step { start_private(); memory[NEXT] = 1; memory[ARRIVED] = 1; pushed = 1 }
    do
    :: round < ROUNDS ->
        round++;
        lock(0);
        if
        :: ring_length() == SIZE -> spill()
        :: ring_length() < SIZE -> pushed++; ring_append(pushed); store(ARRIVED, pushed)
        :: ring_length() < SIZE || !load(NEXT) -> pushed++; put_next(); store(ARRIVED, pushed)
        :: ring_length() < SIZE && load(NEXT) -> demote()
        :: load(NEXT) -> take_next()
        :: ring_length() -> take_oldest() // With run-next occupied, this stands for another thief.
        fi;
        unlock(0)
    :: else -> break
    od
}

active proctype thief() {
    LOCK_LOCALS;
    byte position;
    bool looks_empty;
    d_step { pushed; was_empty = memory[ARRIVED] <= left }

    // goro_run_queue_empty, one load at a time.
#ifdef MISTAKE_next_is_read_before_the_ring
    looks_empty = !load(NEXT);
#else
    looks_empty = true;
#endif
    position = load(HEAD);
    looks_empty = looks_empty && load(TAIL) == position;
#ifndef MISTAKE_next_is_read_before_the_ring
    looks_empty = looks_empty && !load(NEXT);
#endif
#ifndef MISTAKE_tail_is_read_once
    looks_empty = looks_empty && load(TAIL) == position;
#endif
    d_step { assert(!looks_empty || was_empty); looks_empty = false; position = 0 }

    // goro_run_queue_take_half.
    lock(0);
    if
    :: ring_length() -> take_oldest()
    :: !ring_length() && load(NEXT) -> take_next()
    :: !ring_length()
    fi;
    unlock(0)
}

active proctype judge() {
    timeout;
    assert(left + memory[TAIL] - memory[HEAD] + (memory[NEXT] != 0) == pushed);
    assert(!gone[memory[NEXT]]);
    assert(memory[TAIL] == memory[HEAD] || !gone[memory[SLOT(memory[HEAD])]])
}

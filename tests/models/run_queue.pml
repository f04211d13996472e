// The run queue under its private lock: src/queue/run_queue.h, run_queue.c, deque.h and deque.c.
//
// The P's holder adds to run-next and to two lanes, demotes, pops and trades, at first with no atomic
// instruction. A deque that is full grows. A thief takes half of a lane, or run-next. Before that it asks,
// with no lock, whether the queue is empty.
// Checked: each goroutine leaves exactly once, one that stays in the queue keeps it from looking empty, and
// in the end `occupied` agrees with the lanes.
//
// Only the words that are read with no lock go through the store buffers; private_lock.pml covers the rest.

#define THREADS 2
#define LOCKS 1
#define DATA_CELLS 3
#define BUFFERED_STORES 4
#include "lock.pml"

#define NEXT FIRST_DATA
#define OCCUPIED (FIRST_DATA + 1)
#define ARRIVED (FIRST_DATA + 2) // Not in the code: the last goroutine whose addition has reached memory.

#define WOKEN 0
#define NESTED 1
#define FIRST_CAPACITY 2
#define GROWN_CAPACITY 4
#define ROUNDS 3

typedef Deque {
    byte slots[GROWN_CAPACITY];
    byte capacity = FIRST_CAPACITY, head, length
}
Deque lanes[2];

byte last_added; // Goroutines are numbered from 1.
byte gone;       // A bit for each.
hidden byte first, second;

#define bit(number) (1 << (number))
#define up_to(goroutine) (bit((goroutine) + 1) - 2)
#define slot(lane, place) lanes[lane].slots[(lanes[lane].head + (place)) % lanes[lane].capacity]
#define first_occupied() (load(OCCUPIED) & bit(WOKEN) -> WOKEN : NESTED)

inline leave_queue(goroutine) {
    assert(goroutine && !(gone & bit(goroutine)));
    gone = gone | bit(goroutine)
}

inline grow(into) {
    first = slot(into, 0);
    second = slot(into, 1);
    lanes[into].slots[0] = first;
    lanes[into].slots[1] = second;
#ifndef MISTAKE_growth_keeps_the_head
    lanes[into].head = 0;
#endif
    lanes[into].capacity = GROWN_CAPACITY
}

inline append_or_grow(to, added) {
    d_step {
        if :: lanes[to].length == lanes[to].capacity -> grow(to) :: else fi;
        slot(to, lanes[to].length) = added;
        lanes[to].length++
    }
    atomic { bits = load(OCCUPIED) | bit(to); store(OCCUPIED, bits); bits = 0 }
}

// goro_run_queue_set_next. With no goroutine, it demotes the one that is there.
inline set_next(successor) {
    displaced = load(NEXT);
#ifdef MISTAKE_demote_clears_first
    store(NEXT, successor);
#endif
    if :: displaced -> append_or_grow(WOKEN, displaced) :: else fi;
    atomic { store(NEXT, successor); displaced = 0 }
}

inline take_next() {
    d_step { first = load(NEXT); leave_queue(first) }
    store(NEXT, 0)
}

inline take_at(place) {
    leave_queue(slot(lane, place));
    slot(lane, place) = 0;
    lanes[lane].length--
}

inline clear_bit_if_empty() {
    if
    :: !lanes[lane].length -> bits = load(OCCUPIED) & ~bit(lane); store(OCCUPIED, bits); bits = 0
    :: else
    fi
}

// goro_lane_remove.
inline remove(from, takes_newest) {
    d_step {
        lane = from;
        if
        :: takes_newest -> take_at(lanes[lane].length - 1)
        :: else -> take_at(0); lanes[lane].head = (lanes[lane].length -> lanes[lane].head + 1 : 0)
        fi
    }
    atomic { clear_bit_if_empty(); lane = 0 }
}

// goro_lane_rotate.
inline trade(among) {
    d_step {
        lane = among;
        take_at(0);
        lanes[lane].head++;
        slot(lane, lanes[lane].length) = last_added;
        lanes[lane].length++;
        lane = 0
    }
}

active proctype holder() {
    LOCK_LOCALS;
    byte lane, bits, displaced, round;
    atomic {
        start_private();
        lanes[WOKEN].head = 1; // So that it has wrapped around when it grows.
        memory[NEXT] = 1;
        if
        :: last_added = 1
        :: last_added = 2; slot(WOKEN, 0) = 2; lanes[WOKEN].length = 1; memory[OCCUPIED] = bit(WOKEN)
        fi;
        memory[ARRIVED] = last_added
    }
    do
    :: round < ROUNDS ->
        round++;
        lock(0);
        if
        :: last_added++; append_or_grow(NESTED, last_added); store(ARRIVED, last_added)
        :: last_added++; set_next(last_added); store(ARRIVED, last_added)
        :: load(NEXT) -> set_next(0)
        :: load(NEXT) -> take_next()
        :: load(OCCUPIED) & bit(WOKEN) -> remove(WOKEN, false)
        :: load(OCCUPIED) & bit(WOKEN) -> last_added++; trade(WOKEN); store(ARRIVED, last_added)
        :: load(OCCUPIED) & bit(NESTED) -> remove(NESTED, true)
        fi;
        unlock(0)
    :: else -> break
    od
}

active proctype thief() {
    LOCK_LOCALS;
    byte lane, bits, arrived;
    bool looks_empty;
    d_step { memory[ARRIVED]; arrived = memory[ARRIVED] }

    // goro_run_queue_empty, one load at a time.
#ifdef MISTAKE_lanes_are_read_before_next
    looks_empty = !load(OCCUPIED);
    looks_empty = looks_empty && !load(NEXT);
#else
    looks_empty = !load(NEXT);
    looks_empty = looks_empty && !load(OCCUPIED);
#endif
    d_step { assert(!looks_empty || !(up_to(arrived) & ~gone)); looks_empty = false; arrived = 0 }

    // goro_run_queue_take_half.
    lock(0);
    if
    :: load(OCCUPIED) ->
        d_step {
            lane = first_occupied();
            second = lanes[lane].length / 2;
            do
            :: take_at(0);
                lanes[lane].head++;
                if :: lanes[lane].length == second -> break :: else fi
            od;
            skip
        }
#ifdef MISTAKE_thief_clears_every_bit
        if :: !lanes[lane].length -> store(OCCUPIED, 0) :: else fi;
#endif
        atomic { clear_bit_if_empty(); lane = 0 }
    :: !load(OCCUPIED) && load(NEXT) -> take_next()
    :: !load(OCCUPIED)
    fi;
    unlock(0)
}

active proctype judge() {
    byte lane;
    timeout;
    d_step {
        if :: memory[NEXT] -> leave_queue(memory[NEXT]) :: else fi;
        for (lane : WOKEN .. NESTED) {
            assert(!lanes[lane].length == !(memory[OCCUPIED] & bit(lane)));
            do
            :: lanes[lane].length -> take_at(lanes[lane].length - 1)
            :: else -> break
            od
        }
        assert(gone == up_to(last_added))
    }
}

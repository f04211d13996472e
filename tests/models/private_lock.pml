// The private lock and its revocation: src/lock/lock.h, lock.c and bias.c.
//
// A P has stamped two locks with one token. It goes on using them, retires its token and takes a new one,
// while two other threads each take one. Each holder adds to a counter with plain loads and stores.
// Checked: a holder is alone and sees the last holder's store, and nobody waits for ever.

#define THREADS 3
#define LOCKS 2
#define DATA_CELLS 2
#include "lock.pml"

#define COUNTER(which) (FIRST_DATA + (which))
#define ROUNDS 4 // The last uses the second lock.

bool started;
bool held[LOCKS];
byte uses[LOCKS];

inline use(chosen) {
    lock(chosen);
    d_step { assert(!held[chosen] && load(COUNTER(chosen)) == uses[chosen]); held[chosen] = true }
    atomic { store(COUNTER(chosen), uses[chosen] + 1); uses[chosen]++; held[chosen] = false }
    unlock(chosen)
}

active proctype holder() {
    LOCK_LOCALS;
    byte round;
    d_step { start_private(); started = true }
    do
    :: round < ROUNDS -> round++; if :: use(round / ROUNDS) :: bias_retire() :: skip fi
    :: else -> break
    od
}

active [2] proctype other() {
    LOCK_LOCALS;
    started;
    use(me - 1)
}

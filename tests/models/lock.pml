// The lock of src/lock/lock.h, lock.c, bias.h and bias.c, for the models that use it.
//
// Thread 0 holds the one P that may become private; the others stay shared. Probation and penalties only
// decide when a lock is stamped and when a P turns private, so here either may happen whenever it is allowed.
// A model defines LOCKS and DATA_CELLS, and numbers its own cells from FIRST_DATA.

#define TOKEN 0
#define BUSY 1
#define RETIRED 2
#define REVOKING 3
#define OWNER(which) (4 + 2 * (which))
#define SPIN(which) (5 + 2 * (which))
#define FIRST_DATA (4 + 2 * LOCKS)
#define CELLS (FIRST_DATA + DATA_CELLS)
#include "store_buffers.pml"

#define SHARED_TOKEN 1
#define FIRST_TOKEN 2
#define LAST_TOKEN 3

byte epoch = FIRST_TOKEN;
bool unanswered = true; // goro_bias.was_private

// The locals that the calls below use.
#define LOCK_LOCALS byte owner, token; bool private

// The P is private, and has stamped every lock.
inline start_private() {
    memory[TOKEN] = FIRST_TOKEN;
    memory[OWNER(0)] = FIRST_TOKEN;
    memory[OWNER(LOCKS - 1)] = FIRST_TOKEN
}

// The code calls it at more moments than these, so here it may or may not be made at each.
inline bias_answer() {
    if
    :: me == 0 && unanswered && load(TOKEN) == SHARED_TOKEN -> store(RETIRED, epoch); unanswered = false
    :: skip
    fi
}

inline bias_revoke() {
    if
#ifdef MISTAKE_cleared_token_counts_as_retired
    :: load(TOKEN) != owner
#else
    :: load(RETIRED) >= owner
#endif
    :: else ->
        atomic { bias_answer(); spin_lock(REVOKING) }
        if
        :: load(TOKEN) == owner ->
            store(TOKEN, SHARED_TOKEN);
            if
            :: load(RETIRED) >= owner // The answer came in time.
            :: true ->
#ifdef MISTAKE_revoker_only_fences
                full_fence();
#else
                process_barrier();
#endif
                !load(BUSY) || load(RETIRED) >= owner;
                store(RETIRED, owner)
            fi
        :: else
        fi;
        spin_unlock(REVOKING)
    fi
}

// These two give up if `revoking` is held, so not calling them is their other outcome.

inline bias_renew() {
    d_step {
        full_fence() && !memory[REVOKING] && !unanswered && epoch < LAST_TOKEN;
        memory[REVOKING] = true;
        unanswered = true;
        epoch++
    }
    store(TOKEN, epoch);
    spin_unlock(REVOKING)
}

inline bias_retire() {
    d_step { full_fence() && !memory[REVOKING] && memory[TOKEN] != SHARED_TOKEN; memory[REVOKING] = true }
    token = load(TOKEN);
    store(TOKEN, SHARED_TOKEN);
    store(RETIRED, token);
    d_step { token = 0; unanswered = false }
    spin_unlock(REVOKING)
}

inline lock_outer(which) {
    atomic { // Only the spin lock's holder writes the owner, so reading it in the same step hides nothing.
        bias_answer();
        spin_lock(SPIN(which));
        owner = load(OWNER(which))
    }
    token = (me == 0 -> load(TOKEN) : SHARED_TOKEN);
    if
    :: owner == token
    :: else ->
        if
        :: owner -> bias_revoke(); store(OWNER(which), 0)
        :: else
        fi;
        if
        :: token != SHARED_TOKEN -> store(OWNER(which), token)
        :: token == SHARED_TOKEN && me == 0 -> if :: bias_renew() :: skip fi
        :: skip
        fi
    fi;
    d_step { owner = 0; token = 0 }
}

inline lock(which) {
    if
    :: me == 0 ->
        store(BUSY, true);
        owner = load(OWNER(which));
        d_step { private = owner == load(TOKEN); owner = 0 }
        if
#ifdef MISTAKE_answers_while_busy
        :: private -> bias_answer()
#else
        :: private
#endif
        :: else -> store(BUSY, false); lock_outer(which)
        fi
    :: me != 0 -> lock_outer(which)
    fi
}

inline unlock(which) {
    if
    :: private -> atomic { store(BUSY, false); private = false }
    :: else -> spin_unlock(SPIN(which))
    fi
}

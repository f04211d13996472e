// Memory with store buffers. A thread's stores reach `memory` in order, but any time later; its own loads see
// them at once. That is all the reordering that x86-64 does, and the kind that only a fence prevents.
//
// A model defines THREADS and CELLS, includes this, and then declares its threads before any other process.
// Variables outside `memory` are those that only a lock's holder, or only atomic instructions, touch.

#ifndef BUFFERED_STORES
#define BUFFERED_STORES 3
#endif

byte memory[CELLS];

typedef Buffer {
    chan stores = [BUFFERED_STORES] of {byte, byte};
    byte pending[CELLS];
    byte newest[CELLS]
}
Buffer buffers[THREADS];

#define me (_pid - 1)
#define load(cell) (buffers[me].pending[cell] -> buffers[me].newest[cell] : memory[cell])

// A statement that waits for the buffer to drain. It also begins each atomic instruction.
#define full_fence() (len(buffers[me].stores) == 0)

inline store(cell, value) {
    d_step {
        buffers[me].stores ! cell, value;
        buffers[me].newest[cell] = value;
        buffers[me].pending[cell]++
    }
}

// goro_process_barrier: each thread passes a fence at some moment during the call.
inline process_barrier() {
    full_fence();
    len(buffers[0].stores) == 0;
    len(buffers[1].stores) == 0;
    len(buffers[THREADS - 1].stores) == 0
}
#if THREADS < 2 || THREADS > 3
#error process_barrier covers two or three threads
#endif

inline spin_lock(cell) {
    d_step { full_fence() && !memory[cell]; memory[cell] = true }
}

inline spin_unlock(cell) {
    store(cell, false)
}

inline drain(thread) {
    d_step {
        buffers[thread].stores ? at, written;
        memory[at] = written;
        buffers[thread].pending[at]--;
        if
        :: !buffers[thread].pending[at] -> buffers[thread].newest[at] = 0
        :: else
        fi;
        at = 0;
        written = 0
    }
}

active proctype hardware() {
    byte at, written;
end:
    do
    :: drain(0)
    :: drain(1)
#if THREADS > 2
    :: drain(2)
#endif
    od
}

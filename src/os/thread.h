// Kernel threads: making them, and asking what they are doing.
#pragma once

#include "os/alarm.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

struct goro_thread {
    pthread_t handle;
    int id;
    clockid_t cpu_clock;
    struct goro_alarm alarm;
    size_t program_stack_size; // Set before it is made, if the program's code will run on its own stack.
    char *stack_bottom;
    void *mapping; // Its stack and its signal stack.
    size_t mapping_size;
    void *locals_table; // For Valgrind to find.
};

// Starts `run(argument)` with `mask` blocked. 0 or a negative error. Calls malloc.
int goro_thread_create(struct goro_thread *thread, const sigset_t *mask, void *(*run)(void *),
                       void *argument);
void goro_thread_join(struct goro_thread *thread);
bool goro_thread_try_join(struct goro_thread *thread); // False if it is still running.

// Sets `stack_bottom` and `program_stack_size` for the calling thread, which goro did not make. Calls malloc.
bool goro_thread_find_stack(struct goro_thread *thread);

// Waits out any goro_thread_create that is under way, and makes later ones fail.
void goro_thread_end_creation(void);

// Readies the calling thread to run goroutines: a signal stack, an alarm, and a mask that lets a crash be
// reported.
void goro_thread_attach(struct goro_thread *thread);
void goro_thread_detach(struct goro_thread *thread);

// Names the calling thread. NULL gives it the name of the program's thread that made the first of ours, which
// suits one that runs goroutines: their children and threads inherit it.
void goro_thread_set_name(const char *name);

// Between these, the calling thread's sleeps end on time. Children would inherit that, so the program's code
// must not run there. The second takes the first's result.
long goro_thread_begin_exact_sleeps(void);
void goro_thread_end_exact_sleeps(long slack);

// Asks the kernel to run the thread promptly when it wakes beside busy ones. Its creator calls this: the
// thread itself might do so just as the program installs a filter.
void goro_thread_hurry(struct goro_thread *thread);

enum goro_thread_state { GORO_THREAD_UNKNOWN, GORO_THREAD_RUNNING, GORO_THREAD_ASLEEP, GORO_THREAD_ON_DISK };
enum goro_thread_state goro_thread_state(int id);

// The threads of this process, or 0 if that cannot be known.
int goro_thread_count(void);

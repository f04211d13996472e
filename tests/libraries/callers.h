// Goroutines that call a library, and ways for its callbacks to wait.
#pragma once

#include "support/system.h"

enum { CALLERS = 16 };

// Runs caller(0) .. caller(CALLERS - 1) at once, and waits for them.
void run_callers(void (*caller)(int index));

// Waits until every one of those has come here, so that all are inside the library at once. Each calls it
// once.
void meet_other_callers(void);

// Waits for another goroutine, which must not run on the caller's thread. The caller must resume there.
void wait_and_keep_thread(void);

// Hundreds of goroutines run `call`, one after another, and then stay parked. They must need few threads.
void assert_holds_no_thread_after(void (*call)(void));

// Random concurrent programs that check themselves.
#pragma once

#include <stdint.h>

// Runs the program of `seed` to its end, from a goroutine or a plain thread. A failed check aborts. The seed
// fixes the program's shape; the interleaving is the scheduler's.
void run_generated_program(uint64_t seed);

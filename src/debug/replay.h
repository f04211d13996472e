// A run under GORO_SEED: replay.c draws its order, and virtual_clock.c keeps its time.
#pragma once

#include "base/compiler.h"

void goro_replay_initialize(void);

// The calling plain thread's park has returned.
void goro_replay_plain_resumed(void);

// Between these the caller does work that real time shapes, and that waits for no goroutine. It draws nothing
// and keeps the P. They do nothing without a seed.
void goro_replay_pause(void);
void goro_replay_resume(void);

// The time, with no tick for reading it.
int64_t goro_virtual_now(void);

// When the earliest timer is due, or GORO_NEVER.
int64_t goro_virtual_next_timer(void);

void goro_virtual_tick(int64_t duration);
void goro_virtual_jump(int64_t when);

// Makes it keep pace with real time, and stop doing so.
void goro_virtual_flow(void);
void goro_virtual_freeze(void);

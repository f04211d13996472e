// Frames of C, each compiled its own way, which call `next(trail)` and add `step` to the trail when unwound.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef void next_function(char *trail);

void note(char *trail, char step);

void call_with_deferred(char *trail, char step, next_function *next); // without -fexceptions
void call_with_handler(char *trail, char step, next_function *next);  // the same, by pthread_cleanup_push
void call_with_cleanup(char *trail, char step, next_function *next);  // with -fexceptions
void call_without_tables(char *trail, next_function *next);

#ifdef __cplusplus
}
#endif

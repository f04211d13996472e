#include "frames.h"

void call_without_tables(char *trail, next_function *next) {
    next(trail);
    note(trail, '!');
}

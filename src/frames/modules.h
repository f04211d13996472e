// The modules (the program and its shared libraries) that the runtime knows of. Those that include goro.h, or
// that the program has declared, are movable: a goroutine may change thread beneath their frames. All other
// code is foreign.
//
// A goroutine is judged as it parks, when the dynamic linker's lock must not be taken. So a module is entered
// here beforehand, outside the runtime, and looking one up takes no lock.
//
// A module that has been entered is never unloaded. A goroutine that has delivered its result has yet to
// return, and nothing tells a plugin's host when it has. Nor can what has been learnt of its frames go out of
// date.
#pragma once

#include "base/null.h"
#include "frames/tables.h"

// False if there is no room, which leaves it foreign.
bool goro_module_make_movable(const struct goro_image *image);

bool goro_module_is_movable(uintptr_t address);

// `function` is in a file that includes goro.h. If that was compiled without unwind tables, they are excused.
void goro_module_note_file(uintptr_t function);

// From now on, code without tables in the module that holds `address` is opaque, and not foreign.
void goro_module_excuse_tables(uintptr_t address);

// The rule for a frame that is at `instruction`: that of its tables, unless it has none or is a static
// libc's. False if no movable module holds it.
bool goro_module_rule(uintptr_t instruction, struct goro_frame_rule *rule);

// A program that calls goro through dlsym, or from another language, has no goro.h to announce it. It shows
// itself when, from `site` in its own code, it asks for a goroutine that runs its own `function`. The same
// would prove nothing of a library, whose callback may have ended in a jump to goro. It also does
// goro_keep_function.
void goro_module_notice_program(goro_function function, const void *site);

// The program's code, once it has been entered: `size` bytes from `start`.
extern GORO_HIDDEN struct goro_program_code {
    _Atomic(uintptr_t) start, size;
} goro_program_code;

// Enters the module that holds `function`, if any, so that it stays loaded. Call these outside the runtime.
void goro_keep_function_slowly(uintptr_t function);

GORO_INLINE void goro_keep_function(goro_function function) {
    uintptr_t size = load_acquire(&goro_program_code.size);
    if (unlikely((uintptr_t)function - load_relaxed(&goro_program_code.start) >= size))
        goro_keep_function_slowly((uintptr_t)function);
}

// goro_check_call for a call that will be made on another goroutine.
GORO_INLINE void goro_accept_task(const char *name, const go_call *call) {
    goro_check_call(name, call);
    goro_keep_function(call->function);
}

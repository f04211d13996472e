// The modules (the program and its shared libraries) whose frames may change thread: those that include
// goro.h, and those that the program has declared. All other code is foreign.
//
// A goroutine is judged as it parks, when the dynamic linker's lock must not be taken. So each module is
// entered here beforehand, outside the runtime, and looking one up takes no lock.
#pragma once

#include "base/null.h"
#include "frames/tables.h"

// Enters `image`, if that has not been done. False if there is no room, which leaves it foreign.
bool goro_module_add(const struct goro_image *image);

// Whether a module that has been entered holds the address.
bool goro_module_is_known(uintptr_t address);

bool goro_module_has_tables_for(uintptr_t function);

// From now on, code without tables in the module that holds `address` is opaque, and not foreign.
void goro_module_excuse_tables(uintptr_t address);

// Forgets the module that holds `address`, and gives the extent of its code. False if there is none.
bool goro_module_remove(uintptr_t address, uintptr_t *start, uintptr_t *end);

// The rule for a frame that is at `instruction`. False if no module that has been entered holds that.
bool goro_module_rule(uintptr_t instruction, struct goro_frame_rule *rule);

// A program that calls goro through dlsym, or from another language, has no goro.h to announce it. It shows
// itself when, from `site` in its own code, it asks for a goroutine that runs its own `function`. The same
// would prove nothing of a library, whose callback may have ended in a jump to goro.
void goro_module_notice_program(goro_function function, const void *site);

// How many modules dlclose might unload.
extern GORO_HIDDEN _Atomic(int) goro_unloadable_modules;

// Keeps the module that holds `address` loaded for good, if it has been entered. Call it outside the runtime.
void goro_module_keep(uintptr_t address);

// For a function that the runtime will call later. A goroutine that has delivered its result has yet to
// return, and nothing tells a plugin's host when it has. So the plugin must not be unloaded.
GORO_INLINE void goro_keep_function(goro_function function) {
    if (unlikely(load_relaxed(&goro_unloadable_modules)))
        goro_module_keep((uintptr_t)function);
}

// goro_check_call for a call that will be made on another goroutine.
GORO_INLINE void goro_accept_task(const char *name, const go_call *call) {
    goro_check_call(name, call);
    goro_keep_function(call->function);
}

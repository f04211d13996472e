#include "frames/modules.h"

#include "frames/static_libc.h"

enum { MOST_MODULES = 1024 };

// A record is written only while `end` is 0. No frame is in a module while it comes or goes, so a search that
// meets such a record needs only to pass it by.
static struct module {
    _Atomic(uintptr_t) start, end;
    _Atomic(bool) claimed, kept;
    _Atomic(bool) lacks_tables; // Its code may be without them, and still be movable.
    struct goro_image image;
} modules[MOST_MODULES];

static _Atomic(size_t) modules_used; // The most that there have been at once.

_Atomic(int) goro_unloadable_modules;

static struct module *module_at(uintptr_t address) {
    for (struct module *module = modules; module < modules + load_relaxed(&modules_used); module++) {
        uintptr_t end = load_acquire(&module->end); // Pairs with goro_module_add.
        // If the record is reused between the loads, `start` is another module's.
        if (address < end && address >= load_acquire(&module->start) && end == load_relaxed(&module->end))
            return module;
    }
    return NULL;
}

bool goro_module_is_known(uintptr_t address) {
    return module_at(address) != NULL;
}

bool goro_module_add(const struct goro_image *image) {
    if (module_at(image->start))
        return true;
    size_t index = 0;
    while (atomic_exchange(&modules[index].claimed, true))
        if (++index == MOST_MODULES)
            return false;
    for (size_t used = index;
         used <= index && !atomic_compare_exchange_weak(&modules_used, &used, index + 1);) {
    }

    struct module *module = &modules[index];
    bool is_program = !*image->path;
    module->image = *image;
    store_relaxed(&module->kept, is_program);
    store_relaxed(&module->lacks_tables, false);
    atomic_fetch_add(&goro_unloadable_modules, !is_program);
    store_release(&module->start, image->start);
    store_release(&module->end, image->end);
    return true;
}

void goro_module_notice_program(goro_function function, const void *site) {
    struct goro_image image;
    if (!module_at((uintptr_t)function) && goro_image_at((uintptr_t)function, &image) && !*image.path &&
        (uintptr_t)site >= image.start && (uintptr_t)site < image.end)
        goro_module_add(&image);
}

bool goro_module_has_tables_for(uintptr_t function) {
    struct module *module = module_at(function);
    return module && goro_read_frame_rule(&module->image, function, &(struct goro_frame_rule){});
}

void goro_module_excuse_tables(uintptr_t address) {
    struct module *module = module_at(address);
    if (module)
        store_relaxed(&module->lacks_tables, true);
}

static void count_as_kept(struct module *module) {
    if (!atomic_exchange(&module->kept, true))
        atomic_fetch_sub(&goro_unloadable_modules, 1);
}

void goro_module_keep(uintptr_t address) {
    struct module *module = module_at(address);
    if (module && !load_relaxed(&module->kept)) {
        goro_image_keep(&module->image);
        count_as_kept(module);
    }
}

bool goro_module_remove(uintptr_t address, uintptr_t *start, uintptr_t *end) {
    struct module *module = module_at(address);
    if (!module)
        return false;
    *start = module->image.start;
    *end = atomic_exchange(&module->end, 0);
    count_as_kept(module);
    store_release(&module->claimed, false);
    return true;
}

bool goro_module_rule(uintptr_t instruction, struct goro_frame_rule *rule) {
    struct module *module = module_at(instruction);
    if (!module)
        return false;
    if (!goro_read_frame_rule(&module->image, instruction, rule)) {
        // Among files that have tables, code that has none is another language's, or assembly.
        *rule = (struct goro_frame_rule){instruction, instruction, instruction + 1, {}};
        rule->shape.kind = load_relaxed(&module->lacks_tables) ? GORO_FRAME_OPAQUE : GORO_FRAME_FOREIGN;
    }
    if (goro_is_static_libc(rule->function))
        rule->shape.kind = GORO_FRAME_FOREIGN;
    return true;
}

#include "frames/modules.h"

#include "frames/static_libc.h"

enum { MOST_MODULES = 1024 };

// Two threads may enter one module at once. A search then finds whichever record has what it wants.
static struct module {
    _Atomic(bool) entered; // `image` has been written.
    _Atomic(bool) movable, tables_checked;
    _Atomic(bool) lacks_tables; // Its code may be without them, and still be movable.
    struct goro_image image;
} modules[MOST_MODULES];

static _Atomic(size_t) modules_used;

struct goro_program_code goro_program_code;

static bool holds(const struct goro_image *image, uintptr_t address) {
    return address >= image->start && address < image->end;
}

static struct module *find(uintptr_t address, bool only_movable) {
    for (struct module *module = modules; module < modules + load_relaxed(&modules_used); module++)
        if (load_acquire(&module->entered) && holds(&module->image, address) && // Pairs with enter.
            (!only_movable || load_relaxed(&module->movable)))
            return module;
    return NULL;
}

static struct module *enter(const struct goro_image *image) {
    struct module *module = find(image->start, false);
    if (module)
        return module;
    goro_image_keep(image);
    size_t index = load_relaxed(&modules_used);
    do {
        if (index == MOST_MODULES)
            return NULL;
    } while (!atomic_compare_exchange_weak(&modules_used, &index, index + 1));
    modules[index].image = *image;
    store_release(&modules[index].entered, true);
    if (!*image->path) {
        store_relaxed(&goro_program_code.start, image->start);
        store_release(&goro_program_code.size, image->end - image->start); // Pairs with goro_keep_function.
    }
    return &modules[index];
}

void goro_keep_function_slowly(uintptr_t function) {
    struct goro_image image;
    if (!find(function, false) && goro_image_at(function, &image))
        enter(&image);
}

bool goro_module_make_movable(const struct goro_image *image) {
    struct module *module = enter(image);
    if (module)
        store_relaxed(&module->movable, true);
    return module != NULL;
}

bool goro_module_is_movable(uintptr_t address) {
    return find(address, true) != NULL;
}

void goro_module_notice_program(goro_function function, const void *site) {
    goro_keep_function(function);
    struct module *module = find((uintptr_t)function, false);
    if (module && !*module->image.path && !load_relaxed(&module->movable) &&
        holds(&module->image, (uintptr_t)site))
        store_relaxed(&module->movable, true);
}

void goro_module_excuse_tables(uintptr_t address) {
    struct module *module = find(address, true);
    if (module)
        store_relaxed(&module->lacks_tables, true);
}

// Where the tables have no index, the first file speaks for the rest, or the start would take quadratic time.
void goro_module_note_file(uintptr_t function) {
    struct module *module = find(function, true);
    if (module && (!atomic_exchange(&module->tables_checked, true) || module->image.table_index) &&
        !goro_read_frame_rule(&module->image, function, &(struct goro_frame_rule){}))
        goro_module_excuse_tables(function);
}

bool goro_module_rule(uintptr_t instruction, struct goro_frame_rule *rule) {
    struct module *module = find(instruction, true);
    if (!module)
        return false;
    if (!goro_read_frame_rule(&module->image, instruction, rule)) {
        // Among files that have tables, code that has none is another language's, or assembly.
        *rule = (struct goro_frame_rule){instruction, instruction, instruction + 1, {}, 0};
        rule->shape.kind = load_relaxed(&module->lacks_tables) ? GORO_FRAME_OPAQUE : GORO_FRAME_FOREIGN;
    }
    if (goro_is_static_libc(rule->function))
        rule->shape.kind = GORO_FRAME_FOREIGN;
    return true;
}

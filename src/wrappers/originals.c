// The symbol tables are read directly. dlsym may call calloc, whose lock would come back to a wrapper.
#include "wrappers/originals.h"

#include "base/print.h"
#include "wrappers/redirect.h"
#include "wrappers/static_libc.h"
#include "wrappers/symbols.h"

#include <unistd.h>

_Atomic(goro_any_function *) goro_originals[GORO_WRAPPED_COUNT];

// The dynamic linker lists images in the order in which it looks for a name.
struct search {
    bool has_shared_libc;
    struct definitions {
        goro_any_function *displaced; // A sanitizer's, which the wrapper's own image had under the name.
        goro_any_function *first;     // The first that is not the wrapper.
        goro_any_function *next;      // The first after the wrapper.
        bool libc_is_passed;
        bool wrapper_is_reached; // It has the name, ahead of libc. Any interposer before it passes calls on.
    } of[GORO_WRAPPED_COUNT];
};

// libpthread has this function too, where it is a library of its own.
static bool is_libc(const struct goro_symbols *symbols) {
    return goro_symbols_function(symbols, "__libc_current_sigrtmin") != NULL;
}

static int search_image(struct dl_phdr_info *image, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    struct goro_symbols symbols = goro_symbols_of(image);
    bool in_libc = is_libc(&symbols);
    search->has_shared_libc |= in_libc;
    for (int i = 0; i < GORO_WRAPPED_COUNT; i++) {
        const struct goro_wrapper *wrapper = &goro_wrappers[i];
        struct definitions *found = &search->of[i];
        bool is_own = goro_segment_at(image, (uintptr_t)wrapper->function);
        if (is_own && goro_segment_at(image, (uintptr_t)wrapper->interceptor))
            found->displaced = wrapper->interceptor;

        // Another copy of goro may have led the wrapper's name to its own, which then calls this one.
        goro_any_function *function = goro_symbols_function(&symbols, wrapper->name);
        bool is_led_away = is_own && function && !goro_segment_at(image, (uintptr_t)function);
        if (function == wrapper->function || is_led_away) {
            found->wrapper_is_reached = !found->libc_is_passed;
        } else if (function) {
            found->libc_is_passed |= in_libc;
            if (!found->first)
                found->first = function;
            if (!found->next && found->wrapper_is_reached)
                found->next = function;
        }
    }
    return 0;
}

static goro_any_function *choose(const struct definitions *found) {
    if (found->displaced)
        return found->displaced;
    return found->wrapper_is_reached ? found->next : found->first;
}

// True if the dynamic linker binds some name past its wrapper.
static bool find_originals(void) {
    struct search search = {};
    dl_iterate_phdr(search_image, &search);
    bool is_bypassed = false;
    for (int i = 0; i < GORO_WRAPPED_COUNT; i++) {
        goro_any_function *original =
            search.has_shared_libc ? choose(&search.of[i]) : goro_static_originals[i];
        // A search that is overtaken by the redirection finds the wrappers themselves.
        atomic_compare_exchange_strong(&goro_originals[i], &(goro_any_function *){NULL}, original);
        is_bypassed |= search.of[i].first && !search.of[i].wrapper_is_reached;
    }
    return is_bypassed;
}

goro_any_function *goro_find_original(enum goro_wrapped which) {
    find_originals();
    goro_any_function *original = load_relaxed(&goro_originals[which]);
    if (!original)
        goro_fatal("cannot find libc's %s", goro_wrappers[which].name);
    return original;
}

// Afterwards no wrapper takes the dynamic linker's lock, which a preempted thread might hold.
__attribute__((constructor(101))) static void install_wrappers(void) {
    if (find_originals())
        goro_redirect_calls();
    if (!load_relaxed(&goro_originals[GORO_WRAPPED_pthread_mutex_lock]))
        goro_print(STDERR_FILENO,
                   "goro: a goroutine that holds a pthread lock may change thread, since this static "
                   "program was linked without the flags of `pkg-config --static --libs goro`\n");
}

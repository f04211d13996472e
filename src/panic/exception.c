#include "panic/exception.h"

#include "os/loader.h"
#include "sched/enter.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

// "GNUCC++" and "goroPNC". A `catch (...)` is shown the second, a foreign class, since std::current_exception
// would keep a pointer to one of the runtime's own.
#define NATIVE_CLASS UINT64_C(0x474e5543432b2b00)
#define FOREIGN_CLASS UINT64_C(0x676f726f504e4300)

#define PERSONALITY "__gxx_personality_v0"
#define EXCEPTIONS "__cxa_get_globals"
#define SET_TERMINATE "_ZSt13set_terminatePFvvE"
// Only libstdc++ has it. libc++ rethrows a forced unwinding as an ordinary exception.
#define MARK "_ZN9__gnu_cxx27__verbose_terminate_handlerEv"

#define WEAK(name) __asm__(name) __attribute__((weak, visibility("default")))
typedef unsigned personality_function(int, int, unsigned long long, void *, void *); // As gcc declares it.
personality_function c_personality WEAK("__gcc_personality_v0");
personality_function linked_personality WEAK(PERSONALITY);
void linked_mark(void) WEAK(MARK);
struct goro_exceptions *linked_exceptions(void) WEAK(EXCEPTIONS);
goro_terminate_handler *linked_set_terminate(goro_terminate_handler *handler) WEAK(SET_TERMINATE);

// The exceptions that need goro's handler to be their runtime's. The last of each puts the program's back.
static struct goro_spin lock;
static struct goro_list begun;

static _Atomic(goro_terminate_handler *) program_handler = abort;

static struct goro_cxx_runtime runtime_loaded_later(uintptr_t personality) {
    struct goro_cxx_runtime runtime = {};
    struct goro_image image;
    void *library = goro_image_at(personality, &image) && *image.path
                        ? goro_open_library(image.path, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (!library)
        return runtime;
    if ((uintptr_t)dlsym(library, PERSONALITY) == personality && dlsym(library, MARK))
        runtime = (struct goro_cxx_runtime){dlsym(library, EXCEPTIONS), dlsym(library, SET_TERMINATE)};
    dlclose(library);
    return runtime;
}

struct goro_cxx_runtime goro_cxx_runtime_of(uintptr_t personality) {
    struct goro_cxx_runtime runtime = {};
    if (personality == (uintptr_t)linked_personality && linked_mark)
        runtime = (struct goro_cxx_runtime){linked_exceptions, linked_set_terminate};
    else if (personality != (uintptr_t)c_personality)
        runtime = runtime_loaded_later(personality);
    return personality && runtime.exceptions && runtime.set_terminate ? runtime : (struct goro_cxx_runtime){};
}

// Under the lock.
static struct goro_exception *another_in(struct goro_cxx_runtime runtime) {
    for (struct goro_link *link = goro_list_first(&begun); link; link = goro_list_next(&begun, link)) {
        struct goro_exception *other = container_of(link, struct goro_exception, link);
        if (other->runtime.set_terminate == runtime.set_terminate)
            return other;
    }
    return NULL;
}

// Under the lock. The program has set `handler` while others were borrowing, and any of them may be the last.
static void tell_others(struct goro_cxx_runtime runtime, goro_terminate_handler *handler) {
    for (struct goro_link *link = goro_list_first(&begun); link; link = goro_list_next(&begun, link)) {
        struct goro_exception *other = container_of(link, struct goro_exception, link);
        if (other->runtime.set_terminate == runtime.set_terminate)
            other->earlier_handler = handler;
    }
}

static void borrow_handler(struct goro_exception *exception) {
    struct goro_machine *m = goro_enter();
    goro_spin_lock(&lock, GORO_RANK_LAST);
    goro_terminate_handler *own = exception->header.on_terminate;
    goro_terminate_handler *earlier = exception->runtime.set_terminate(own);
    if (earlier == own) {
        struct goro_exception *other = another_in(exception->runtime);
        earlier = other ? other->earlier_handler : program_handler;
    } else {
        tell_others(exception->runtime, earlier);
    }
    program_handler = exception->earlier_handler = earlier;
    goro_list_append(&begun, &exception->link);
    goro_spin_unlock(&lock);
    goro_leave(m);
}

static void return_handler(struct goro_exception *exception) {
    struct goro_machine *m = goro_enter();
    goro_spin_lock(&lock, GORO_RANK_LAST);
    goro_list_remove(&begun, &exception->link);
    if (!another_in(exception->runtime)) {
        goro_terminate_handler *present = exception->runtime.set_terminate(exception->earlier_handler);
        if (present != exception->header.on_terminate) // The program has set one meanwhile.
            exception->runtime.set_terminate(present);
    }
    goro_spin_unlock(&lock);
    goro_leave(m);
}

void goro_exception_begin(struct goro_exception *exception, struct goro_cxx_runtime runtime, bool catches,
                          goro_terminate_handler *on_terminate) {
    *exception =
        (struct goro_exception){.header = {.on_terminate = on_terminate,
                                           .common.exception_class = catches ? FOREIGN_CLASS : NATIVE_CLASS},
                                .runtime = runtime};
    if (runtime.exceptions) {
        exception->earlier = *runtime.exceptions();
        runtime.exceptions()->in_flight++; // A guard that asks std::uncaught_exceptions must not commit.
        borrow_handler(exception);
    }
}

// The record of a runtime that is out of reach is a thread-local, and the only one that points to the header.
static __attribute__((no_sanitize_address)) int release_from_module(struct dl_phdr_info *module, size_t size,
                                                                    void *argument) {
    (void)size;
    struct goro_exception_header *header = argument;
    for (int i = 0; i < module->dlpi_phnum && module->dlpi_tls_data; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_TLS || segment->p_align < alignof(void *))
            continue;
        void **words = module->dlpi_tls_data;
        for (void **word = words; word < words + segment->p_memsz / sizeof *word; word++) {
            if (*word == header) {
                struct goro_exceptions *record = (struct goro_exceptions *)word;
                *record = (struct goro_exceptions){header->next_caught, record->in_flight + 1};
                return true;
            }
        }
    }
    return false;
}

// A `catch (...)` has thrown an exception in the panic's place, and nothing was there to catch that.
static bool is_translation(const struct goro_exception_header *caught,
                           const struct goro_exception *exception) {
    return caught && caught != &exception->header && caught != exception->earlier.caught &&
           caught->next_caught == &exception->header;
}

void goro_exception_end(struct goro_exception *exception) {
    if (exception->runtime.exceptions) {
        struct goro_exceptions *record = exception->runtime.exceptions();
        struct goro_exception_header *caught = record->caught;
        if (is_translation(caught, exception)) {
            record->caught = &exception->header;
            caught->common.exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, &caught->common);
        }
        if (record->caught == &exception->header)
            record->caught = exception->header.next_caught;
        record->in_flight = exception->earlier.in_flight;
        return_handler(exception);
    } else if (exception->header.handlers > 0) {
        dl_iterate_phdr(release_from_module, &exception->header);
    }
}

// The other likely cause is an exception that a destructor has let out. It was thrown while the handler was
// goro's, and std::terminate counts as catching it.
static bool is_cause(const struct goro_exception *exception) {
    if (!exception->runtime.exceptions)
        return exception->header.handlers > 0;
    const struct goro_exception_header *caught = exception->runtime.exceptions()->caught;
    return !caught || caught == &exception->header || caught == exception->earlier.caught ||
           is_translation(caught, exception) || caught->on_terminate != exception->header.on_terminate;
}

void goro_terminate_unless_caused_by(const struct goro_exception *exception) {
    if (exception && is_cause(exception))
        return;
    program_handler();
    abort();
}

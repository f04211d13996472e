#include "debug/symbols.h"

#include "os/loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The part of libdw's stable interface that is used here, so that building needs none of its headers.
typedef struct {
    void *opaque[4];
} die;

typedef struct {
    void *opaque[3];
} attribute;

struct callbacks {
    void *find_elf, *find_debuginfo, *section_address, *debuginfo_path;
};

enum { TAG_INLINED_SUBROUTINE = 0x1d, TAG_SUBPROGRAM = 0x2e, AT_CALL_FILE = 0x58, AT_CALL_LINE = 0x59 };

#define LIBDW_FUNCTIONS(F)                                        \
    F(void *, dwfl_begin, (const struct callbacks *))             \
    F(void, dwfl_end, (void *))                                   \
    F(int, dwfl_linux_proc_report, (void *, pid_t))               \
    F(int, dwfl_report_end, (void *, void *, void *))             \
    F(void *, dwfl_addrmodule, (void *, uint64_t))                \
    F(const char *, dwfl_module_addrname, (void *, uint64_t))     \
    F(die *, dwfl_module_addrdie, (void *, uint64_t, uint64_t *)) \
    F(die *, dwfl_module_nextcu, (void *, die *, uint64_t *))     \
    F(int, dwarf_haspc, (die *, uint64_t))                        \
    F(void *, dwarf_getsrc_die, (die *, uint64_t))                \
    F(const char *, dwarf_linesrc, (void *, void *, void *))      \
    F(int, dwarf_lineno, (void *, int *))                         \
    F(int, dwarf_child, (die *, die *))                           \
    F(int, dwarf_siblingof, (die *, die *))                       \
    F(int, dwarf_tag, (die *))                                    \
    F(const char *, dwarf_diename, (die *))                       \
    F(attribute *, dwarf_attr, (die *, unsigned, attribute *))    \
    F(int, dwarf_formudata, (attribute *, uint64_t *))            \
    F(int, dwarf_getsrcfiles, (die *, void **, size_t *))         \
    F(const char *, dwarf_filesrc, (void *, size_t, void *, void *))

enum { CACHE_SIZE = 4093 };

struct goro_symbols {
#define DECLARE(result, name, parameters) result(*name) parameters;
    LIBDW_FUNCTIONS(DECLARE)
    struct callbacks callbacks;
    void *session; // NULL without libdw.
    struct goro_location cache[CACHE_SIZE];
};

static void *open_session(struct goro_symbols *symbols) {
    void *library = goro_open_library("libdw.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return NULL;
    bool complete = true;
#define LOAD(result, name, parameters) complete &= (symbols->name = dlsym(library, #name)) != NULL;
    LIBDW_FUNCTIONS(LOAD)
    // The standard search for debug information may ask a server.
    symbols->callbacks = (struct callbacks){.find_elf = dlsym(library, "dwfl_linux_proc_find_elf"),
                                            .find_debuginfo = dlsym(library, "dwfl_build_id_find_debuginfo")};
    void *session = complete ? symbols->dwfl_begin(&symbols->callbacks) : NULL;
    if (session) {
        symbols->dwfl_linux_proc_report(session, getpid());
        symbols->dwfl_report_end(session, NULL, NULL);
    }
    return session;
}

struct goro_symbols *goro_symbols_open(void) {
    struct goro_symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols)
        symbols->session = open_session(symbols);
    return symbols;
}

void goro_symbols_close(struct goro_symbols *symbols) {
    if (symbols && symbols->session)
        symbols->dwfl_end(symbols->session);
    free(symbols);
}

bool goro_symbols_have_libdw(const struct goro_symbols *symbols) {
    return symbols->session != NULL;
}

// The index of addresses leaves out what clang compiled.
static die *find_unit(struct goro_symbols *symbols, void *module, uintptr_t address, uint64_t *bias) {
    die *unit = symbols->dwfl_module_addrdie(module, address, bias);
    if (unit && symbols->dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = symbols->dwfl_module_nextcu(module, unit, bias));)
        if (symbols->dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

static uint64_t number_of(struct goro_symbols *symbols, die *scope, unsigned name) {
    attribute value;
    uint64_t number;
    return symbols->dwarf_formudata(symbols->dwarf_attr(scope, name, &value), &number) == 0 ? number : 0;
}

// Names the functions below `parent` that hold `address`, innermost first. Each inlined one also says where
// the next called it.
static void add_functions(struct goro_symbols *symbols, die *parent, uint64_t address, void *files,
                          struct goro_location *location) {
    die scope;
    int end = symbols->dwarf_child(parent, &scope);
    while (!end && symbols->dwarf_haspc(&scope, address) <= 0)
        end = symbols->dwarf_siblingof(&scope, &scope);
    if (end)
        return;
    add_functions(symbols, &scope, address, files, location);
    int tag = symbols->dwarf_tag(&scope);
    if (tag != TAG_SUBPROGRAM && tag != TAG_INLINED_SUBROUTINE)
        return;
    struct goro_place *place = &location->places[location->count - 1];
    place->function = symbols->dwarf_diename(&scope);
    if (location->count > 1 && place->function == place[-1].function)
        location->count--; // gcc has split the function, and inlined one part into the other.
    if (tag == TAG_SUBPROGRAM)
        return;
    location->count += location->count < GORO_MAX_INLINING;
    location->places[location->count - 1] = (struct goro_place){
        .file = symbols->dwarf_filesrc(files, number_of(symbols, &scope, AT_CALL_FILE), NULL, NULL),
        .line = (int)number_of(symbols, &scope, AT_CALL_LINE)};
}

static void ask_libdw(struct goro_symbols *symbols, struct goro_location *location) {
    void *module = symbols->dwfl_addrmodule(symbols->session, location->address);
    if (!module)
        return;
    uint64_t bias;
    die *unit = find_unit(symbols, module, location->address, &bias);
    void *line = unit ? symbols->dwarf_getsrc_die(unit, location->address - bias) : NULL, *files;
    if (line && symbols->dwarf_getsrcfiles(unit, &files, &(size_t){0}) == 0) {
        location->places[0].file = symbols->dwarf_linesrc(line, NULL, NULL);
        symbols->dwarf_lineno(line, &location->places[0].line);
        add_functions(symbols, unit, location->address - bias, files, location);
    }
    struct goro_place *outermost = &location->places[location->count - 1];
    if (!outermost->function)
        outermost->function = symbols->dwfl_module_addrname(module, location->address);
}

static bool starts_with(const char *text, const char *prefix, size_t length) {
    return text && strncmp(text, prefix, length) == 0;
}

static bool is_internal(const struct goro_place *place, bool in_own_library) {
    size_t root_length = sizeof __FILE__ - sizeof "debug/symbols.c";
    bool in_own_source = __FILE__[0] == '/' && starts_with(place->file, __FILE__, root_length);
    return !starts_with(place->function, "go_", strlen("go_")) &&
           (starts_with(place->function, "goro_", strlen("goro_")) || in_own_source || in_own_library);
}

const struct goro_location *goro_locate(struct goro_symbols *symbols, uintptr_t address) {
    struct goro_location *location = &symbols->cache[address % CACHE_SIZE];
    if (location->count && location->address == address)
        return location;
    *location = (struct goro_location){.address = address, .offset = address, .count = 1};
    if (symbols->session)
        ask_libdw(symbols, location);

    Dl_info object;
    if (dladdr((void *)address, &object)) {
        location->module = object.dli_fname;
        const ElfW(Ehdr) *header = object.dli_fbase; // musl gives none for the vDSO
        if (header && header->e_type == ET_DYN)
            location->offset -= (uintptr_t)object.dli_fbase;
        struct goro_place *outermost = &location->places[location->count - 1];
        if (!outermost->function && object.dli_sname)
            outermost->function =
                strncpy(location->exported_name, object.dli_sname, sizeof location->exported_name - 1);
    }
    bool in_own_library = location->module && strstr(location->module, "/libgoro.so");
    for (size_t i = 0; i < location->count; i++)
        location->places[i].internal = is_internal(&location->places[i], in_own_library);
    return location;
}

#include "wrappers/redirect.h"

#include "base/print.h"
#include "os/errors.h"
#include "os/memory.h"
#include "wrappers/originals.h"
#include "wrappers/symbols.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#elif defined(__aarch64__)
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#endif

static bool lookups_miss_wrappers;

static uintptr_t page_of(uintptr_t address) {
    return address & -goro_page_size();
}

// The dynamic linker rounds both ends of the RELRO segment down.
static int protection_of(const struct dl_phdr_info *image, uintptr_t address) {
    for (int i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
        uintptr_t start = image->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO && address >= page_of(start) &&
            address < page_of(start + segment->p_memsz))
            return PROT_READ;
    }
    uint32_t flags = goro_segment_at(image, address)->p_flags;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

// Other threads may be reading the word, running code beside it, or storing a pointer of their own in it.
// False if the system keeps the page from being written.
static bool replace(const struct dl_phdr_info *image, uintptr_t *word, uintptr_t old, uintptr_t new) {
    void *page = (void *)page_of((uintptr_t)word);
    int protection = protection_of(image, (uintptr_t)word);
    bool is_protected = !(protection & PROT_WRITE);
    if (is_protected && mprotect(page, goro_page_size(), protection | PROT_WRITE) != 0)
        return false;
    __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    if (is_protected)
        mprotect(page, goro_page_size(), protection);
    return true;
}

static uintptr_t original_of(int which) {
    return (uintptr_t)load_relaxed(&goro_originals[which]);
}

static uintptr_t wrapper_of(int which) {
    return (uintptr_t)goro_wrappers[which].function;
}

// A symbol's value is added to its image's address, and the sum may wrap round.
static int rewrite_definitions(struct dl_phdr_info *image, size_t size, void *unused) {
    (void)size, (void)unused;
    struct goro_symbols symbols = goro_symbols_of(image);
    for (int which = 0; which < GORO_WRAPPED_COUNT; which++) {
        struct goro_definitions found = goro_symbols_find(&symbols, goro_wrappers[which].name);
        uintptr_t old = original_of(which) - image->dlpi_addr;
        for (int i = 0; i < found.count; i++)
            if (found.symbols[i]->st_value == old &&
                !replace(image, &found.symbols[i]->st_value, old, wrapper_of(which) - image->dlpi_addr))
                lookups_miss_wrappers = true;
    }
    return 0;
}

static int wrapped_as(const char *name) {
    for (int which = 0; which < GORO_WRAPPED_COUNT; which++)
        if (*name == *goro_wrappers[which].name && strcmp(name, goro_wrappers[which].name) == 0)
            return original_of(which) ? which : -1;
    return -1;
}

static void rewrite_binding(const struct goro_symbols *symbols, const ElfW(Rela) * relocation) {
    const struct dl_phdr_info *image = symbols->image;
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    if ((type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER) ||
        relocation->r_offset % sizeof(uintptr_t))
        return;
    const ElfW(Sym) *symbol = &symbols->table[ELF64_R_SYM(relocation->r_info)];
    int which = wrapped_as(symbols->names + symbol->st_name);
    if (which < 0)
        return;

    uintptr_t *word = (uintptr_t *)(image->dlpi_addr + relocation->r_offset);
    uintptr_t target = __atomic_load_n(word, __ATOMIC_RELAXED);
    bool is_lazy = type == CALL_SLOT && symbol->st_shndx == SHN_UNDEF && goro_segment_at(image, target);
    if ((target == original_of(which) || (is_lazy && lookups_miss_wrappers)) &&
        !replace(image, word, target, wrapper_of(which)))
        goro_print(STDERR_FILENO, "goro: cannot follow calls of %s in %s: mprotect is refused\n",
                   goro_wrappers[which].name, *image->dlpi_name ? image->dlpi_name : "the program");
}

static int rewrite_bindings(struct dl_phdr_info *image, size_t size, void *unused) {
    (void)size, (void)unused;
    struct goro_symbols symbols = goro_symbols_of(image);
    for (const ElfW(Rela) *each = symbols.data.first; each != symbols.data.end; each++)
        rewrite_binding(&symbols, each);
    for (const ElfW(Rela) *each = symbols.calls.first; each != symbols.calls.end; each++)
        rewrite_binding(&symbols, each);
    return 0;
}

// The definitions come first, or another thread could bind a lazy call behind the second pass.
void goro_redirect_calls(void) {
    GORO_KEEP_ERRNO;
    dl_iterate_phdr(rewrite_definitions, NULL);
    dl_iterate_phdr(rewrite_bindings, NULL);
}

void goro_redirect_later_calls(void) {
    GORO_KEEP_ERRNO;
    if (lookups_miss_wrappers)
        dl_iterate_phdr(rewrite_bindings, NULL);
}

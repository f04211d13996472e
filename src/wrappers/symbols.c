#include "wrappers/symbols.h"

#include <string.h>

enum { NOT_THE_DEFAULT_VERSION = 0x8000 };

const ElfW(Phdr) * goro_segment_at(const struct dl_phdr_info *image, uintptr_t address) {
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && address - (image->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    return NULL;
}

// glibc relocates the entries that it can write. musl relocates none.
static void *address_in(const struct dl_phdr_info *image, const ElfW(Dyn) * entry) {
    uintptr_t address = entry->d_un.d_ptr;
    return (void *)(goro_segment_at(image, address) ? address : image->dlpi_addr + address);
}

static const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *image) {
    for (int i = 0; i < image->dlpi_phnum; i++)
        if (image->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(image->dlpi_addr + image->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static struct goro_relocations relocations(const ElfW(Rela) * first, size_t skipped, size_t size) {
    return first ? (struct goro_relocations){first + skipped, first + size / sizeof *first}
                 : (struct goro_relocations){};
}

struct goro_symbols goro_symbols_of(const struct dl_phdr_info *image) {
    struct goro_symbols symbols = {.image = image};
    const ElfW(Rela) *data = NULL, *calls = NULL;
    size_t data_size = 0, calls_size = 0, nameless = 0;
    for (const ElfW(Dyn) *entry = dynamic_section(image); entry && entry->d_tag != DT_NULL; entry++) {
        switch (entry->d_tag) {
        case DT_SYMTAB:
            symbols.table = address_in(image, entry);
            break;
        case DT_STRTAB:
            symbols.names = address_in(image, entry);
            break;
        case DT_GNU_HASH:
            symbols.gnu_hash = address_in(image, entry);
            break;
        case DT_HASH:
            symbols.hash = address_in(image, entry);
            break;
        case DT_VERSYM:
            symbols.versions = address_in(image, entry);
            break;
        case DT_RELA:
            data = address_in(image, entry);
            break;
        case DT_RELASZ:
            data_size = entry->d_un.d_val;
            break;
        case DT_RELACOUNT: // These come first, and are nearly all that a large library has.
            nameless = entry->d_un.d_val;
            break;
        case DT_JMPREL:
            calls = address_in(image, entry);
            break;
        case DT_PLTRELSZ:
            calls_size = entry->d_un.d_val;
            break;
        default:
            break;
        }
    }
    symbols.data = relocations(data, nameless, data_size);
    symbols.calls = relocations(calls, 0, calls_size);
    return symbols;
}

// An undefined symbol can have a value too: the address of its stub, in a program that is not
// position-independent.
static void consider(const struct goro_symbols *symbols, uint32_t index, const char *name,
                     struct goro_definitions *found) {
    ElfW(Sym) *symbol = &symbols->table[index];
    if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
        strcmp(symbols->names + symbol->st_name, name) == 0 &&
        found->count < (int)(sizeof found->symbols / sizeof *found->symbols))
        found->symbols[found->count++] = symbol;
}

static void find_by_gnu_hash(const struct goro_symbols *symbols, const char *name,
                             struct goro_definitions *found) {
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *header = symbols->gnu_hash;
    uint32_t bucket_count = header[0], first_hashed = header[1], filter_words = header[2];
    const uint32_t *buckets = header + 4 + 2 * filter_words, *chain = buckets + bucket_count;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (bool more = index != 0; more; more = !(chain[index++ - first_hashed] & 1))
        consider(symbols, index, name, found);
}

// Few images have only the older table, so its count of symbols is all that is used.
struct goro_definitions goro_symbols_find(const struct goro_symbols *symbols, const char *name) {
    struct goro_definitions found = {};
    if (symbols->gnu_hash)
        find_by_gnu_hash(symbols, name, &found);
    else if (symbols->hash)
        for (uint32_t index = 1; index < symbols->hash[1]; index++)
            consider(symbols, index, name, &found);
    return found;
}

goro_any_function *goro_symbols_function(const struct goro_symbols *symbols, const char *name) {
    struct goro_definitions found = goro_symbols_find(symbols, name);
    const ElfW(Sym) *chosen = found.symbols[0];
    for (int i = 0; i < found.count && symbols->versions; i++)
        if (!(symbols->versions[found.symbols[i] - symbols->table] & NOT_THE_DEFAULT_VERSION))
            chosen = found.symbols[i];
    return chosen ? (goro_any_function *)(symbols->image->dlpi_addr + chosen->st_value) : NULL;
}

#include "os/loader.h"

#include "base/cancellation.h"
#include "os/descriptor.h"
#include "os/errors.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct search {
    uintptr_t address; // 0 to go by number.
    size_t number, visited;
    struct goro_image *image;
    uintptr_t load_bias;
};

static int visit_image(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    bool is_program = (uintptr_t)object->dlpi_phdr == getauxval(AT_PHDR);
    struct goro_image image = {.path = is_program ? "" : object->dlpi_name};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            image.table_index = (const uint8_t *)start;              // NOLINT(performance-no-int-to-ptr)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) { // They come in order of address.
            image.start = image.end ? image.start : start;
            image.end = start + segment->p_memsz;
        }
    }
    *search->image = image;
    search->load_bias = object->dlpi_addr;
    size_t number = search->visited++;
    return search->address ? search->address >= image.start && search->address < image.end
                           : number == search->number;
}

static bool read_at(int file, void *into, size_t size, uint64_t offset) {
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

// gcc -static makes no index, and then only the section headers, which are not loaded, say where the tables
// are.
static const uint8_t *find_program_tables(uintptr_t load_bias) {
    GORO_FORBID_CANCELLATION;
    static const char wanted[] = ".eh_frame";
    int file = goro_own_descriptor(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
    if (file < 0)
        return NULL;
    uintptr_t tables = 0;
    ElfW(Ehdr) header;
    ElfW(Shdr) names, section;
    char name[sizeof wanted];
    if (read_at(file, &header, sizeof header, 0) &&
        read_at(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names))
        for (size_t i = 0; i < header.e_shnum && !tables; i++)
            if (read_at(file, &section, sizeof section, header.e_shoff + i * sizeof section) &&
                read_at(file, name, sizeof name, names.sh_offset + section.sh_name) &&
                memcmp(name, wanted, sizeof name) == 0)
                tables = load_bias + section.sh_addr;
    close(file);
    return (const uint8_t *)tables; // NOLINT(performance-no-int-to-ptr)
}

static bool find_image(struct search search) {
    GORO_KEEP_ERRNO;
    if (!dl_iterate_phdr(visit_image, &search))
        return false;
    if (!search.image->table_index && !*search.image->path)
        search.image->tables = find_program_tables(search.load_bias);
    return true;
}

bool goro_image_at(uintptr_t address, struct goro_image *image) {
    return address && find_image((struct search){.address = address, .image = image});
}

bool goro_image_numbered(size_t number, struct goro_image *image) {
    return find_image((struct search){.number = number, .image = image});
}

static void *open_for_good(const struct goro_image *image) {
    return goro_open_library(image->path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void goro_image_keep(const struct goro_image *image) {
    if (*image->path)
        open_for_good(image);
}

void *goro_image_symbol(const struct goro_image *image, const char *name) {
    GORO_KEEP_ERRNO;
    void *global = dlsym(RTLD_DEFAULT, name);
    void *library = !global && *image->path ? open_for_good(image) : NULL;
    void *symbol = library ? dlsym(library, name) : global;
    dlerror(); // A failure here must not be taken for the program's.
    return symbol;
}

void *goro_open_library(const char *path, int flags) {
    GORO_KEEP_ERRNO;
    // Naming dlopen would make the linker warn about every fully static program.
    void *(*open_library)(const char *, int) = dlsym(RTLD_DEFAULT, "dlopen");
    return open_library ? open_library(path, flags) : NULL;
}

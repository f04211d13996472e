// Prints the SHA-256 of every file under the given paths, as sha256sum does, hashing several at once.
//
// A group with a limit bounds the open files. The first error cancels the group's context, which stops the
// walk and the other hashes. The hashing is ordinary blocking C: the runtime keeps the other goroutines
// running.
#include <goro.h>

#include <fts.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIGEST_SIZE = 32 };

struct file {
    struct file *next;
    unsigned char digest[DIGEST_SIZE];
    char path[];
};

static int complain(const char *path, int error) {
    (void)fprintf(stderr, "checksum: %s: %s\n", path, strerror(error));
    return -error;
}

static int hash_file(go_ctx *ctx, struct file *file) {
    FILE *input = fopen(file->path, "rbe");
    if (!input)
        return complain(file->path, errno);
    go_defer(fclose, input);
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    go_defer(EVP_MD_CTX_free, hash);

    char block[32 << 10];
    bool ok = hash && EVP_DigestInit(hash, EVP_sha256());
    while (ok && !feof(input)) {
        if (go_ctx_err(ctx))
            return go_ctx_err(ctx);
        size_t size = fread(block, 1, sizeof block, input);
        if (ferror(input))
            return complain(file->path, errno);
        ok = EVP_DigestUpdate(hash, block, size);
    }
    return ok && EVP_DigestFinal(hash, file->digest, NULL) ? 0 : complain(file->path, ENOTSUP);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

// Lists the regular files in `*list`, in order, and starts a hash for each.
static int walk(go_group *group, char **paths, struct file **list) {
    FTS *tree = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return complain(paths[0], errno);
    go_defer(fts_close, tree);
    go_ctx *ctx = go_group_ctx(group);
    while (!go_ctx_err(ctx)) {
        FTSENT *entry = fts_read(tree);
        if (!entry)
            return errno ? complain(paths[0], errno) : 0;
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            return complain(entry->fts_path, entry->fts_errno);
        if (entry->fts_info != FTS_F)
            continue;
        struct file *file = calloc(1, sizeof *file + entry->fts_pathlen + 1);
        if (!file)
            return complain(entry->fts_path, ENOMEM);
        memcpy(file->path, entry->fts_path, entry->fts_pathlen);
        *list = file;
        list = &file->next;
        go_group_go(group, hash_file, ctx, file); // waits while the group is full
    }
    return 0;
}

// A name that would break the line is escaped, and the line is marked with a backslash.
static void print_line(const struct file *file) {
    static const char special[] = "\\\n\r", escapes[] = "\\nr";
    if (strpbrk(file->path, special))
        putchar('\\');
    for (int i = 0; i < DIGEST_SIZE; i++)
        printf("%02x", file->digest[i]);
    printf("  ");
    for (const char *letter = file->path; *letter; letter++) {
        const char *found = strchr(special, *letter);
        if (found)
            putchar('\\');
        putchar(found ? escapes[found - special] : *letter);
    }
    putchar('\n');
}

static int app(int argc, char **argv) {
    if (argc < 2) {
        (void)fputs("usage: checksum PATH...\n", stderr);
        return 2;
    }
    struct file *files = NULL;
    go_group *group = go_group_new(NULL, 1 + 2 * go_maxprocs(0)); // the walk, and two files for each P
    go_group_go(group, walk, group, argv + 1, &files);
    int error = go_group_wait(group);

    for (struct file *file = files, *next; file; file = next) {
        if (!error)
            print_line(file);
        next = file->next;
        free(file);
    }
    if (fflush(stdout) != 0)
        error = complain("standard output", errno);
    return error ? 1 : 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}

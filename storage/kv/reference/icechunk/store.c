/* Finding a repository, and opening one of its snapshots. */
#include "common/encoding.h"
#include "storage/kv/reference/icechunk/internal.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static bool has_entry(const char *directory, const char *name, mode_t type)
{
    char path[PATH_MAX];
    struct stat inode;
    return snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path &&
           stat(path, &inode) == 0 && (inode.st_mode & S_IFMT) == type;
}

/* A Zarr store may have members with these names. It costs that store one system call. */
bool icechunk_recognizes(const char *path, const struct stat *inode)
{
    return S_ISDIR(inode->st_mode) && has_entry(path, "snapshots", S_IFDIR) &&
           (has_entry(path, "repo", S_IFREG) || has_entry(path, "refs/branch.main", S_IFDIR)) &&
           !has_entry(path, DOCUMENT_NAME, S_IFREG) && !has_entry(path, ".zgroup", S_IFREG);
}

bool icechunk_is_suggested(const kv_store *store)
{
    const char *suffix = strrchr(kv_location(store), '.'), *version = store->settings.version;
    return (suffix && ascii_casecmp(suffix, ".icechunk") == 0) ||
           (version && *version && !store->is_writable);
}

static void start(kv_store *store, kv_request *request)
{
    if (request->operation == KV_LIST || request->operation == KV_LIST_ALL)
        icechunk_list((icechunk_store *)store, request);
    else
        icechunk_get((icechunk_store *)store, request);
}

static int describe(kv_store *base, json *facts, error_report *error)
{
    const icechunk_store *store = (const icechunk_store *)base;
    if (json_set(facts, "container", json_new_text("icechunk"), error) < 0 ||
        json_set(facts, "snapshot", json_new_text(store->entry.snapshot), error) < 0)
        return -1;
    return version_describe(store->references.home, &store->entry, facts, error);
}

static uint64_t revision(kv_store *store)
{
    return hash_bytes(((const icechunk_store *)store)->entry.snapshot, ID_LENGTH) | 1;
}

static void free_store(icechunk_store *store)
{
    reference_clear(&store->references);
    manifest_cache_free(&store->manifests);
    snapshot_free(&store->snapshot);
    buffer_free(&store->entry.repo);
    free(store);
}

static void destroy(kv_store *store)
{
    kv_store *home = ((reference_store *)store)->home;
    free_store((icechunk_store *)store);
    (void)kv_close(home, ERROR_IGNORED); /* nothing was written */
}

static int load(icechunk_store *store, kv_store *home, url_opener_finder find_opener,
                error_report *error)
{
    static const kv_backend backend = {.capabilities = reference_capabilities,
                                       .identity = reference_identity,
                                       .start = start,
                                       .destroy = destroy,
                                       .describe = describe,
                                       .revision = revision};
    const char *id = store->entry.snapshot;
    if (home->is_writable)
        return reference_refuse_writing(kv_location(home), ICECHUNK_TITLE, error);
    store->references.has_escapes = true;
    store->references.owns_home = true;
    return snapshot_read(home, id, &store->snapshot, error) < 0
               ? -1
               : reference_init(&store->references, &backend, home, id, find_opener, error);
}

int icechunk_wrap(kv_store **store, const kv_listing *top, url_opener_finder find_opener,
                  error_report *error)
{
    icechunk_store *opened = calloc(1, sizeof *opened);
    if (!opened)
        return error_no_memory(error);
    int status = version_find(*store, top, &opened->entry, error);
    if (status == 0 && *opened->entry.snapshot &&
        (status = load(opened, *store, find_opener, error)) == 0)
        *store = reference_adopt(&opened->references);
    else
        free_store(opened);
    return status;
}

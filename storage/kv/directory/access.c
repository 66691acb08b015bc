/* What is written into a Zarr node is made like that node's document: the same mode, group and
 * access control list. Each node is looked at once. A store that had no root when it was opened
 * leaves all to the umask. */
#include "common/runtime.h"
#include "storage/kv/directory/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_REMEMBERED = 1024
};

static const char *const DOCUMENTS[] = {"zarr.json", ".zgroup", ".zarray"};

typedef struct known_prefix {
    node_access access;
    char prefix[];
} known_prefix;

static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &known_lock)

/* Gives the index of the document that it found, or -1. `directory` is empty or ends in a slash. */
static int read_document(const char *top, const char *directory, node_access *access)
{
    char path[PATH_MAX];
    struct stat inode;
    for (int i = 0; i < (int)COUNT_OF(DOCUMENTS); i++) {
        if (snprintf(path, sizeof path, "%s/%s%s", top, directory, DOCUMENTS[i]) >=
                (int)sizeof path ||
            stat(path, &inode) < 0 || !S_ISREG(inode.st_mode))
            continue;
        access->files = local_access_of(path, &inode);
        access->is_read_only = directory_denies_writing(AT_FDCWD, path);
        return i;
    }
    return -1;
}

/* Turns the access of a node into that of a directory in it. */
static void step_into(const directory_store *store, const char *prefix, node_access *access)
{
    struct stat inode;
    const node_access above = *access;
    access->has_members = false;
    if (fstatat(store->root, prefix, &inode, 0) < 0)
        return;
    int found = read_document(store->base.location, prefix, access);
    access->has_members = found >= 0 && strcmp(DOCUMENTS[found], ".zarray") != 0;
    access->usual_group = local_access_usual_group(&inode);
    access->is_set_apart |= !local_access_equal(&access->files, &above.files) ||
                            (above.files.mode & 0044) >> 2 & ~inode.st_mode ||
                            inode.st_gid != above.files.group;
}

static void forget_all(directory_store *store)
{
    size_t cursor = 0;
    for (known_prefix *known; (known = map_next(&store->known_prefixes, &cursor));)
        free(known);
    map_free(&store->known_prefixes);
    store->known_prefixes = (hash_map){0};
}

static void remember(directory_store *store, const char *prefix, const node_access *access)
{
    size_t length = strlen(prefix);
    known_prefix *known = malloc(sizeof *known + length + 1);
    if (!known)
        return;
    known->access = *access;
    memcpy(known->prefix, prefix, length + 1);
    pthread_mutex_lock(&known_lock);
    if (store->known_prefixes.count >= MOST_REMEMBERED)
        forget_all(store);
    if (map_get(&store->known_prefixes, prefix, length) ||
        map_put(&store->known_prefixes, known->prefix, length, known, ERROR_IGNORED) < 0)
        free(known);
    pthread_mutex_unlock(&known_lock);
}

static bool recall(directory_store *store, const char *prefix, size_t length, node_access *access)
{
    pthread_mutex_lock(&known_lock);
    const known_prefix *known = map_get(&store->known_prefixes, prefix, length);
    if (known)
        *access = known->access;
    pthread_mutex_unlock(&known_lock);
    return known != NULL;
}

void directory_access_of(directory_store *store, const char *key, node_access *access)
{
    char prefix[PATH_MAX];
    *access = store->top_access;
    if (directory_is_private(store, key))
        return;
    for (const char *end = key; access->has_members && (end = strchr(end, '/'));) {
        size_t length = (size_t)(++end - key);
        if (recall(store, key, length, access))
            continue;
        (void)snprintf(prefix, sizeof prefix, "%.*s", (int)length, key);
        step_into(store, prefix, access);
        remember(store, prefix, access);
    }
}

void directory_forget_access(directory_store *store)
{
    pthread_mutex_lock(&known_lock);
    forget_all(store);
    pthread_mutex_unlock(&known_lock);
}

bool directory_is_set_apart(kv_store *store, const char *prefix)
{
    node_access access;
    directory_access_of((directory_store *)store, prefix, &access);
    return access.is_set_apart;
}

static int reset_tree(int parent, const char *name, const local_access *files, error_report *error)
{
    struct stat inode;
    kv_listing entries = {0};
    int status = 0, file = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return 0;
    if (file < 0 || fstat(file, &inode) < 0) {
        status = error_system(error, errno, "cannot set the permissions of %s", name);
        goto done;
    }
    local_access wanted = S_ISDIR(inode.st_mode) ? local_access_for_directory(files) : *files;
    local_access_reset(&wanted, file, &inode);
    if (S_ISDIR(inode.st_mode))
        status = directory_read_entries(file, "", false, &entries, error);
    for (size_t i = 0; i < entries.count && status == 0; i++)
        status = reset_tree(file, entries.entries[i].name, files, error);
done:
    kv_listing_free(&entries);
    if (file >= 0)
        close(file);
    return status;
}

int directory_adapt(directory_store *store, int parent, const char *name, const char *to,
                    error_report *error)
{
    node_access access;
    char key[PATH_MAX]; /* with no last slash, which spares a look for a node that is not there */
    (void)snprintf(key, sizeof key, "%.*s", (int)strlen(to) - 1, to);
    directory_access_of(store, key, &access);
    return access.is_set_apart ? reset_tree(parent, name, &access.files, error) : 0;
}

bool directory_denies_writing(int directory, const char *name)
{
    return faccessat(directory, name, W_OK, AT_EACCESS) < 0 && errno == EACCES;
}

local_access directory_access_of_files(const char *path)
{
    node_access access = {0};
    (void)read_document(path, "", &access);
    return access.files;
}

bool directory_is_read_only(const char *path)
{
    node_access access = {0};
    return read_document(path, "", &access) >= 0 && access.is_read_only;
}

void directory_read_access(const char *path, const struct stat *inode, node_access *access)
{
    *access = (node_access){.usual_group = local_access_usual_group(inode)};
    access->has_members = read_document(path, "", access) >= 0;
}

/* Once a directory has shown which bits the umask lets through, most need no second look. */
int directory_make(directory_store *store, int parent, const char *name, const node_access *access)
{
    struct stat inode;
    if (!access->files.is_set)
        return mkdirat(parent, name, 0777);
    local_access wanted = local_access_for_directory(&access->files);
    mode_t mode = local_access_initial_mode(&wanted, access->usual_group);
    if (mkdirat(parent, name, mode) < 0)
        return -1;
    if (mode == wanted.mode && !(mode & ~store->unmasked_bits) && wanted.acl_size == 0 &&
        wanted.group == access->usual_group && (store->user != 0 || wanted.owner == 0))
        return 0;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) {
        int code = errno;
        (void)unlinkat(parent, name, AT_REMOVEDIR);
        errno = code;
        return code == ENOENT ? 0 : -1; /* a rival removed it as empty, and the caller finds out */
    }
    if (fstat(directory, &inode) == 0) {
        store->unmasked_bits |= inode.st_mode & ACCESSPERMS;
        local_access_apply(&wanted, directory, &inode);
    }
    close(directory);
    return 0;
}

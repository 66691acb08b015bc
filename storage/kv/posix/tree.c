/* Listing, removing and moving whole directories. A directory with no object below it is not
 * content, as in a bucket. */
#include "storage/kv/posix/posix.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum walk_goal {
    FIND_ANY_OBJECT,
    FIND_OBJECTS,
    FIND_LEFTOVERS
} walk_goal;

typedef struct tree_walk {
    int root;
    walk_goal goal;
    size_t skipped; /* bytes of each path that the results leave out */
    kv_listing *results;
    error_report *error;
} tree_walk;

/* Whether a directory is one of those on the way to `path`, which a link to it would repeat. */
static bool is_on_path(int root, const char *path, const struct stat *directory)
{
    char above[PATH_MAX + 2];
    struct stat status;
    (void)snprintf(above, sizeof above, "./%s", path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (fstatat(root, above, &status, 0) == 0 && status.st_ino == directory->st_ino &&
            status.st_dev == directory->st_dev)
            return true;
    }
    return false;
}

static int add_entry(int root, const char *path, DIR *stream, const struct dirent *entry,
                     bool follow, kv_listing *entries, error_report *error)
{
    const char *name = entry->d_name;
    bool is_directory = entry->d_type == DT_DIR;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return 0;
    if (entry->d_type == DT_UNKNOWN || (entry->d_type == DT_LNK && follow)) {
        struct stat status;
        is_directory =
            fstatat(dirfd(stream), name, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISDIR(status.st_mode);
        if (is_directory && follow && is_on_path(root, path, &status))
            return 0;
    }
    return kv_listing_add(entries, name, strlen(name), is_directory, 0, error);
}

/* Every entry, temporary files too. A directory that is not there has none. */
static int read_directory(int root, const char *path, bool follow, kv_listing *entries,
                          error_report *error)
{
    int directory = openat(root, *path ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? 0
                   : error_system(error, errno, "cannot open the directory %s", path);
    DIR *stream = fdopendir(directory);
    if (!stream) {
        close(directory);
        return error_no_memory(error);
    }
    int status = 0;
    const struct dirent *entry;
    while (status == 0 && (errno = 0, entry = readdir(stream)))
        status = add_entry(root, path, stream, entry, follow, entries, error);
    if (status == 0 && errno != 0 && errno != ENOENT)
        status = error_system(error, errno, "cannot read the directory");
    closedir(stream);
    return status;
}

static int visit_file(const tree_walk *walk, const char *path, const char *name)
{
    struct stat status = {0};
    if (posix_is_temporary(name) != (walk->goal == FIND_LEFTOVERS))
        return 0;
    if (walk->goal == FIND_ANY_OBJECT)
        return 1;
    (void)fstatat(walk->root, path, &status, 0);
    path += walk->skipped;
    return kv_listing_add(walk->results, path, strlen(path), false, (uint64_t)status.st_size,
                          walk->error);
}

/* Gives 1 when FIND_ANY_OBJECT found one. Files go first, since one of them usually ends that. */
static int walk_prefix(const tree_walk *walk, const char *prefix)
{
    kv_listing entries = {0};
    int status =
        read_directory(walk->root, prefix, walk->goal != FIND_LEFTOVERS, &entries, walk->error);
    for (size_t step = 0; status == 0 && step < 2 * entries.count; step++) {
        const struct kv_entry *entry = &entries.entries[step % entries.count];
        if (entry->is_prefix != (step >= entries.count))
            continue;
        char *path =
            text_format(walk->error, "%s%s%s", prefix, entry->name, entry->is_prefix ? "/" : "");
        if (!path)
            status = -1;
        else
            status =
                entry->is_prefix ? walk_prefix(walk, path) : visit_file(walk, path, entry->name);
        free(path);
    }
    kv_listing_free(&entries);
    return status;
}

static int is_content(int root, const char *prefix, const struct kv_entry *entry,
                      error_report *error)
{
    if (!entry->is_prefix)
        return !posix_is_temporary(entry->name);
    char *path = text_format(error, "%s%s/", prefix, entry->name);
    int found = path ? walk_prefix(&(tree_walk){root, FIND_ANY_OBJECT, .error = error}, path) : -1;
    free(path);
    /* One directory that we may not read, such as lost+found, must not hide its siblings. */
    return found < 0 && error->system_code == EACCES ? 1 : found;
}

static int list_names(int root, const char *prefix, kv_listing *listing, error_report *error)
{
    int status = read_directory(root, prefix, true, listing, error);
    for (size_t i = listing->count; status >= 0 && i-- > 0;) {
        status = is_content(root, prefix, &listing->entries[i], error);
        if (status == 0) {
            free(listing->entries[i].name);
            listing->entries[i] = listing->entries[--listing->count];
        }
    }
    return status < 0 ? -1 : 0;
}

int posix_list(posix_store *store, kv_request *request)
{
    tree_walk walk = {-1, FIND_OBJECTS, strlen(request->key), &request->listing, &request->error};
    kv_status status = posix_root(store, false, &walk.root, walk.error);
    if (status != KV_OK)
        return status == KV_ABSENT ? 0 : -1;
    if (posix_absence(walk.root, ENOENT, walk.error) == KV_FAILED)
        return -1;
    if (request->operation == KV_LIST)
        return list_names(walk.root, request->key, walk.results, walk.error);
    return walk_prefix(&walk, request->key);
}

int posix_list_leftovers(kv_store *store, kv_listing *listing, error_report *error)
{
    tree_walk walk = {-1, FIND_LEFTOVERS, 0, listing, error};
    kv_status status = posix_root((posix_store *)store, false, &walk.root, error);
    if (status != KV_OK)
        return status == KV_ABSENT ? 0 : -1;
    return walk_prefix(&walk, "");
}

static int remove_entry(int parent, const char *name, error_report *error);

static int empty_directory(int directory, error_report *error)
{
    kv_listing entries = {0};
    int status = read_directory(directory, "", false, &entries, error);
    for (size_t i = 0; status == 0 && i < entries.count; i++)
        status = remove_entry(directory, entries.entries[i].name, error);
    kv_listing_free(&entries);
    return status;
}

/* A symbolic link goes, and what it leads to stays. */
static int remove_entry(int parent, const char *name, error_report *error)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    int code = errno;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 && errno == ENOENT)
        return 0;
    if (directory < 0)
        return error_system(error, errno == ENOTDIR ? code : errno, "cannot remove %s", name);
    int status = empty_directory(directory, error);
    close(directory);
    /* A rival who is making the same object may have put a file there since. */
    if (status == 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT &&
        errno != ENOTEMPTY)
        return error_system(error, errno, "cannot remove %s", name);
    return status;
}

/* A prefix as an entry of the directory above it. */
typedef struct prefix_entry {
    int parent;
    char *name;
} prefix_entry;

static kv_status entry_open(posix_store *store, const char *prefix, bool create,
                            prefix_entry *entry, error_report *error)
{
    size_t length = strlen(prefix) - 1;
    const char *slash = memrchr(prefix, '/', length);
    size_t start = slash ? (size_t)(slash - prefix) + 1 : 0;
    kv_status status = posix_enter(store, prefix, start, create, &entry->parent, error);
    if (status != KV_OK)
        return status;
    entry->name = strndup(prefix + start, length - start);
    if (entry->name)
        return KV_OK;
    posix_leave(store, entry->parent);
    return error_no_memory(error);
}

static int entry_close(posix_store *store, prefix_entry *entry, int status, error_report *error)
{
    if (status == 0)
        status = posix_sync(store, entry->parent, error);
    posix_leave(store, entry->parent);
    free(entry->name);
    return status;
}

static int delete_everything(posix_store *store, error_report *error)
{
    int root;
    kv_status status = posix_root(store, false, &root, error);
    if (status != KV_OK)
        return status == KV_ABSENT ? 0 : -1;
    return empty_directory(root, error) < 0 ? -1 : posix_sync(store, root, error);
}

int posix_delete_prefix(kv_store *base, const char *prefix, error_report *error)
{
    posix_store *store = (posix_store *)base;
    if (!*prefix)
        return delete_everything(store, error);
    prefix_entry entry;
    kv_status found = entry_open(store, prefix, false, &entry, error);
    if (found != KV_OK)
        return found == KV_ABSENT ? 0 : -1;

    /* An object that has the prefix's name is not under it. */
    struct stat status;
    bool stays = fstatat(entry.parent, entry.name, &status, AT_SYMLINK_NOFOLLOW) == 0
                     ? S_ISREG(status.st_mode)
                     : errno == ENOENT;
    int result = stays ? 0 : remove_entry(entry.parent, entry.name, error);
    if (entry_close(store, &entry, result, error) < 0)
        return -1;
    if (!stays)
        posix_prune(store, prefix);
    return 0;
}

static int rename_entry(const prefix_entry *source, const prefix_entry *target, int root,
                        const char *to, error_report *error)
{
    int found = walk_prefix(&(tree_walk){root, FIND_ANY_OBJECT, .error = error}, to);
    if (found != 0)
        return found < 0 ? -1 : error_set(error, ERROR_EXISTS, "the destination is not empty");
    if (renameat(source->parent, source->name, target->parent, target->name) == 0)
        return 0;
    if (errno == ENOENT && faccessat(source->parent, source->name, F_OK, 0) < 0)
        return 0;
    if (errno == ENOTEMPTY || errno == EEXIST) {
        if (remove_entry(target->parent, target->name, error) < 0)
            return -1;
        if (renameat(source->parent, source->name, target->parent, target->name) == 0)
            return 0;
    }
    return error_system(error, errno, "rename failed");
}

int posix_move_prefix(kv_store *base, const char *from, const char *to,
                      const char *const *metadata_names, error_report *error)
{
    (void)metadata_names;
    posix_store *store = (posix_store *)base;
    prefix_entry source, target;
    kv_status found = entry_open(store, from, false, &source, error);
    if (found != KV_OK)
        return found == KV_ABSENT ? 0 : -1;
    found = entry_open(store, to, true, &target, error);
    int status = -1;
    if (found == KV_OK)
        status = entry_close(store, &target, rename_entry(&source, &target, store->root, to, error),
                             error);
    else if (found == KV_ABSENT)
        error_format(error, ERROR_IO, "the destination was removed meanwhile");
    if (entry_close(store, &source, status, error) < 0)
        return -1;
    posix_prune(store, from);
    return 0;
}

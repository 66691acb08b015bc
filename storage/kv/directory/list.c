/* Listings. A directory with no object below it is not content, as in a bucket. */
#include "storage/kv/directory/internal.h"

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
    FIND_OBJECTS_INSIDE,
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

/* An entry's size is 1 where it may be a symbolic link, and else 0. */
static int add_entry(int root, const char *path, DIR *stream, const struct dirent *entry,
                     bool follow, kv_listing *entries, error_report *error)
{
    const char *name = entry->d_name;
    bool is_directory = entry->d_type == DT_DIR;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
        (entry->d_type != DT_DIR && directory_is_kept_by_nfs(name)))
        return 0;
    if (entry->d_type == DT_UNKNOWN || (entry->d_type == DT_LNK && follow)) {
        struct stat status;
        is_directory =
            fstatat(dirfd(stream), name, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISDIR(status.st_mode);
        if (is_directory && follow && is_on_path(root, path, &status))
            return 0;
    }
    bool may_be_link = entry->d_type == DT_UNKNOWN || entry->d_type == DT_LNK;
    return kv_listing_add(entries, name, strlen(name), is_directory, may_be_link, error);
}

/* A file that is being replaced may have been missed, but its turn was not. */
static int add_replaced(int directory, kv_listing *entries, error_report *error)
{
    for (size_t i = 0, count = entries->count; i < count; i++) {
        const char *name = entries->entries[i].name;
        if (!directory_is_turn(name))
            continue;
        name += sizeof TURN_PREFIX - 1;
        size_t at = 0;
        while (at < entries->count && strcmp(entries->entries[at].name, name) != 0)
            at++;
        int found = at < entries->count ? 0 : directory_look_again(directory, name, error);
        if (found < 0 ||
            (found && kv_listing_add(entries, name, strlen(name), false, 0, error) < 0))
            return -1;
    }
    return 0;
}

int directory_read_entries(int root, const char *path, bool follow, kv_listing *entries,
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
    int status = -1;
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));)
        if (add_entry(root, path, stream, entry, follow, entries, error) < 0)
            goto done;
    status = errno == 0 || errno == ENOENT
                 ? add_replaced(directory, entries, error)
                 : error_system(error, errno, "cannot read the directory");
done:
    closedir(stream);
    return status;
}

static int visit_file(const tree_walk *walk, const char *path, const struct kv_entry *entry)
{
    const char *name = entry->name;
    struct stat status = {0};
    if (directory_is_temporary(name) != (walk->goal == FIND_LEFTOVERS) ||
        strcmp(name, CLAIMS_NAME) == 0)
        return 0;
    if (walk->goal == FIND_ANY_OBJECT)
        return 1;
    if (walk->goal != FIND_OBJECTS_INSIDE || entry->size > 0)
        (void)fstatat(walk->root, path, &status, 0);
    bool is_link = walk->goal == FIND_OBJECTS_INSIDE && S_ISDIR(status.st_mode);
    path += walk->skipped;
    return kv_listing_add(walk->results, path, strlen(path), is_link, (uint64_t)status.st_size,
                          walk->error);
}

static int walk_prefix(const tree_walk *walk, const char *prefix);

static int visit_entries(const tree_walk *walk, const char *prefix, const kv_listing *entries,
                         bool directories)
{
    for (size_t i = 0; i < entries->count; i++) {
        const char *name = entries->entries[i].name;
        if (entries->entries[i].is_prefix != directories)
            continue;
        char *path = text_format(walk->error, "%s%s%s", prefix, name, directories ? "/" : "");
        if (!path)
            return -1;
        int found =
            directories ? walk_prefix(walk, path) : visit_file(walk, path, &entries->entries[i]);
        free(path);
        if (found != 0)
            return found;
    }
    return 0;
}

/* Gives 1 when FIND_ANY_OBJECT found one. Files go first, which usually ends that search. */
static int walk_prefix(const tree_walk *walk, const char *prefix)
{
    kv_listing entries = {0};
    int found = -1;
    bool follows = walk->goal == FIND_ANY_OBJECT || walk->goal == FIND_OBJECTS;
    if (directory_read_entries(walk->root, prefix, follows, &entries, walk->error) < 0)
        goto done;
    found = visit_entries(walk, prefix, &entries, false);
    if (found == 0)
        found = visit_entries(walk, prefix, &entries, true);
done:
    kv_listing_free(&entries);
    return found;
}

int directory_holds_objects(int root, const char *prefix, error_report *error)
{
    return walk_prefix(&(tree_walk){root, FIND_ANY_OBJECT, .error = error}, prefix);
}

static int is_content(int root, const char *prefix, const struct kv_entry *entry,
                      error_report *error)
{
    if (!entry->is_prefix)
        return !directory_is_temporary(entry->name);
    char *path = text_format(error, "%s%s/", prefix, entry->name);
    int found = path ? directory_holds_objects(root, path, error) : -1;
    free(path);
    /* One directory that we may not read, such as lost+found, must not hide its siblings. */
    return found < 0 && error->system_code == EACCES ? 1 : found;
}

static int list_names(int root, const char *prefix, kv_listing *listing, error_report *error)
{
    if (directory_read_entries(root, prefix, true, listing, error) < 0)
        return -1;
    for (size_t i = listing->count; i-- > 0;) {
        listing->entries[i].size = 0;
        int found = is_content(root, prefix, &listing->entries[i], error);
        if (found < 0)
            return -1;
        if (found == 0) {
            free(listing->entries[i].name);
            listing->entries[i] = listing->entries[--listing->count];
        }
    }
    return 0;
}

int directory_list(directory_store *store, kv_request *request)
{
    tree_walk walk = {store->root, request->stays_inside ? FIND_OBJECTS_INSIDE : FIND_OBJECTS,
                      strlen(request->key), &request->listing, &request->error};
    if (directory_absence(walk.root, ENOENT, walk.error) == KV_FAILED)
        return -1;
    if (request->operation == KV_LIST)
        return list_names(walk.root, request->key, walk.results, walk.error);
    return walk_prefix(&walk, request->key);
}

int directory_list_leftovers(kv_store *store, kv_listing *listing, error_report *error)
{
    int root = ((const directory_store *)store)->root;
    return walk_prefix(&(tree_walk){root, FIND_LEFTOVERS, 0, listing, error}, "");
}

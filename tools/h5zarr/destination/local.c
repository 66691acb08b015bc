/* A destination that is a path. The result takes its name in one step, and the old one is then
 * removed under another. */
#include "destination/internal.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/format/name.h"
#include "storage/model/model.h"
#include "storage/zarr/node.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char OLD_SUFFIX[] = ".h5zarr-old";

/* A program that has the old file open would go on writing to it, unseen. Any other reason why it
 * cannot be written is no reason not to replace it. */
static int check_unlocked(const convert_destination *destination, error_report *error)
{
    kv_store *store;
    if (resolver_open(destination->name, KV_WRITE, &destination->settings, &store, error) < 0)
        return error->system_code == EAGAIN ? resolver_explain("replace", destination->name, error)
                                            : 0;
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    return 0;
}

static bool is_empty(const kv_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->entries[i].is_prefix || !name_is_stray(listing->entries[i].name))
            return false;
    return true;
}

/* An empty directory is in the way only of a native file. */
static int check_directory(const convert_destination *destination, error_report *error)
{
    kv_store *store;
    kv_request list = {.operation = KV_LIST, .key = ""};
    if (resolver_open(destination->name, KV_READ, &destination->settings, &store, error) < 0)
        return -1;
    int status = kv_run_all(store, &list, 1, error);
    if (status == 0 && (!is_empty(&list.listing) || destination->is_native))
        status = existing_check_store(destination, store, error);
    kv_request_free(&list);
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    return status;
}

static int check(convert_destination *destination, error_report *error)
{
    resolved_name old;
    if (resolver_inspect(destination->name, &old, error) < 0)
        return -1;
    free(old.target);
    if (old.kind == RESOLVED_NOTHING)
        return 0;
    if (old.is_directory
            ? check_directory(destination, error) < 0
            : existing_check_force(destination, old.kind == RESOLVED_STORE, error) < 0 ||
                  check_unlocked(destination, error) < 0)
        return -1;
    return permissions_check(destination, error);
}

/* The claim is on a name, so it outlasts whatever lies there. */
static int find_home(convert_destination *destination, error_report *error)
{
    char *above = resolver_beside(destination->name, ".", error);
    int status =
        above ? resolver_open(above, KV_WRITE, &destination->settings, &destination->home, error)
              : -1;
    free(above);
    if (status < 0)
        return resolver_explain("create", destination->given, error);
    destination->claim = text_format(error, "%s/", resolver_last_part(destination->partial));
    return destination->claim ? 0 : -1;
}

static bool is_directory(const char *path)
{
    struct stat inode;
    return lstat(path, &inode) == 0 && S_ISDIR(inode.st_mode);
}

/* The user's other files go back. Every step can be cut short and made again. */
static int remove_old(const convert_destination *destination, const char *old, error_report *error)
{
    if (!is_directory(old))
        return resolver_remove_file(old, error);
    if (model_file_delete(old, destination->options, error) < 0 && error->kind != ERROR_NOT_FOUND)
        return -1;
    if (rmdir(old) == 0 || errno == ENOENT)
        return 0;
    if (!is_directory(destination->name))
        return error_system(error, errno, "cannot remove %s", old);
    return resolver_rename(old, destination->name, &destination->settings, zarr_metadata_names,
                           error);
}

static int move(const char *from, const char *to, error_report *error)
{
    return rename(from, to) < 0 ? error_system(error, errno, "cannot rename %s", from) : 0;
}

static int finish(const convert_destination *destination, const char *old, error_report *error)
{
    if (remove_old(destination, old, error) == 0)
        return 0;
    return error_wrap(error, "%s is whole, but what it has replaced is left at %s",
                      destination->name, old);
}

/* The mark is the result's inode, which tells whether it has come to have the name. */
static int leave_mark(convert_destination *destination, error_report *error)
{
    struct stat inode;
    if (lstat(destination->partial, &inode) < 0)
        return error_system(error, errno, "cannot find %s", destination->partial);
    return json_set(destination->record, RECORD_MARK, json_new_uint64(inode.st_ino), error) < 0
               ? -1
               : record_save_beside(destination, error);
}

static int recover(convert_destination *destination, error_report *error)
{
    struct stat inode;
    int status = 0;
    char *old = resolver_sibling(destination->name, OLD_SUFFIX, error);
    if (!old)
        return -1;
    bool has_old = lstat(old, &inode) == 0;
    if (has_old && lstat(destination->name, &inode) < 0) {
        status = move(old, destination->name, error);
    } else if (has_old) {
        status = record_load_beside(destination, &destination->record, error) < 0
                     ? -1
                     : finish(destination, old, error);
        destination->plan.is_finished = record_has_mark(destination->record, inode.st_ino);
    }
    free(old);
    return status < 0 ? -1 : check(destination, error);
}

/* Where names cannot be exchanged, as on NFS, the destination is missing between two renames. */
static int replace_in_two_steps(const convert_destination *destination, const char *old,
                                error_report *error)
{
    if (move(destination->name, old, error) < 0)
        return -1;
    if (move(destination->partial, destination->name, error) == 0)
        return 0;
    (void)!move(old, destination->name, ERROR_IGNORED); /* or else the next run does */
    return -1;
}

/* Gives 1 if it has left something at `old`. */
static int replace(convert_destination *destination, const char *old, error_report *error)
{
    const char *name = destination->name, *partial = destination->partial;
    if (rename(partial, name) == 0)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR && errno != EISDIR)
        return error_system(error, errno, "cannot rename %s", partial);
    /* By way of that name, so that the old destination is never taken for a partial result. */
    if (leave_mark(destination, error) < 0 || move(partial, old, error) < 0)
        return -1;
    if (renameat2(AT_FDCWD, old, AT_FDCWD, name, RENAME_EXCHANGE) == 0)
        return 1;
    if (move(old, partial, error) < 0)
        return -1;
    return replace_in_two_steps(destination, old, error) < 0 ? -1 : 1;
}

static int explain(convert_destination *destination, const char *old, error_report *error)
{
    struct stat inode;
    bool is_partial = lstat(destination->partial, &inode) == 0;
    if (is_partial)
        (void)!record_save(destination, ERROR_IGNORED); /* or else --resume starts afresh */
    return error_wrap(error, "the result is left whole at %s",
                      is_partial ? destination->partial : old);
}

/* Another program may have made or opened the destination during the run. */
static int commit(convert_destination *destination, error_report *error)
{
    int status = -1;
    if (destination->plan.is_finished)
        return record_remove(destination, error);
    char *old = resolver_sibling(destination->name, OLD_SUFFIX, error);
    if (!old)
        return -1;
    if (check(destination, error) < 0 || record_remove(destination, error) < 0 ||
        model_file_spare_others(destination->name, destination->partial, destination->options,
                                error) < 0 ||
        (status = replace(destination, old, error)) < 0)
        explain(destination, old, error);
    else if (status > 0 && (status = finish(destination, old, error)) == 0)
        (void)!record_remove(destination, ERROR_IGNORED); /* or else the next run does */
    free(old);
    return status;
}

const destination_kind local_destination = {check, find_home, recover, commit};

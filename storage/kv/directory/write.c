/* Puts, updates and deletes. Within this file KV_ABSENT means "start again": a rival made the
 * object first, or removed the directory as empty, or the short way for a private key failed. */
#include "storage/kv/descriptors.h"
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_file.h"
#include "storage/kv/local_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 1000
};

typedef struct write_target {
    directory_store *store;
    int directory; /* -1 for a private key that is taken to be new */
    const char *name;
    kv_request *request;
    const node_access *access;
} write_target;

static kv_status remove_object(const write_target *target)
{
    error_report *error = &target->request->error;
    target->request->version = (kv_version){0};
    target->request->object_size = 0;
    if (unlinkat(target->directory, target->name, 0) < 0 && errno != ENOENT && errno != EISDIR)
        return error_system(error, errno, "unlink failed");
    if (directory_sync(target->store, target->directory, error) < 0)
        return KV_FAILED;
    directory_prune(target->store, target->request->key);
    return KV_OK;
}

static kv_status put_parts(const write_target *target, const byte_view *parts, size_t count,
                           bool exclusive)
{
    if (target->directory < 0)
        return directory_create_private(target->store, parts, count, target->request);
    return directory_replace(target->store, target->access, target->directory, target->name, parts,
                             count, exclusive, target->request);
}

static kv_status apply_change(const write_target *target, const byte_view *current)
{
    kv_request *request = target->request;
    byte_buffer replacement = {0};
    kv_decision decision =
        request->change(request->context, current, &replacement, &request->error);
    kv_status status = decision == KV_CHANGE_FAILED ? KV_FAILED : KV_OK;
    byte_view parts[LOCAL_MOST_PARTS];
    byte_view part = buffer_view(decision == KV_CHANGE_EDITED ? &request->body : &replacement);
    if (decision == KV_CHANGE_REPLACE || decision == KV_CHANGE_EDITED)
        status = put_parts(target, parts, local_file_find_holes(part, parts), !current);
    else if (decision == KV_CHANGE_DELETE && current)
        status = remove_object(target);
    else if (status == KV_OK && target->directory < 0)
        status = KV_ABSENT; /* nothing has shown that the key is new */
    else if (!current)
        directory_prune(target->store, request->key);
    buffer_free(&replacement);
    return status == KV_CONFLICT ? KV_ABSENT : status;
}

/* KV_CONFLICT when a put's condition fails. */
static kv_status read_current(const write_target *target, int file)
{
    kv_request *request = target->request;
    kv_reader reader = {.store = &target->store->base, .file = file};
    if (directory_describe(&reader, &request->error) != KV_OK)
        return KV_FAILED;
    if (request->operation == KV_PUT)
        return strcmp(reader.version.tag, request->version.tag) == 0 ? KV_OK : KV_CONFLICT;
    request->version = reader.version;
    return kv_read_body(&reader, request);
}

/* `found` is what came of opening and reading the file. */
static kv_status change(const write_target *target, kv_status found)
{
    kv_request *request = target->request;
    byte_view current = buffer_view(&request->body);
    if (found == KV_OK && request->operation == KV_PUT)
        return put_parts(target, request->parts, request->part_count, false);
    if (found == KV_OK)
        return apply_change(target, &current);
    if (found != KV_ABSENT)
        return found;
    if (request->operation == KV_PUT)
        return KV_CONFLICT;
    request->version = (kv_version){0};
    request->object_size = request->body.size = 0;
    return apply_change(target, NULL);
}

static bool reads_first(const kv_request *request)
{
    return request->operation == KV_UPDATE ||
           (request->operation == KV_PUT && request->condition == KV_IF_VERSION);
}

static kv_status put_or_remove(const write_target *target)
{
    const kv_request *request = target->request;
    return request->operation == KV_DELETE ? remove_object(target)
                                           : put_parts(target, request->parts, request->part_count,
                                                       request->condition == KV_IF_ABSENT);
}

/* On one host, the turn is a lock on the file. One that cannot be locked has no update under way,
 * so it may be removed. */
static kv_status write_under_lock(const write_target *target)
{
    kv_request *request = target->request;
    if (request->operation == KV_PUT && !reads_first(request))
        return put_or_remove(target);
    directory_lock lock;
    kv_status status, locked = directory_lock_acquire(target->store, target->directory,
                                                      target->name, NULL, &lock, &request->error);
    if (reads_first(request))
        status = change(target, locked == KV_OK ? read_current(target, lock.file) : locked);
    else if (locked == KV_FAILED && descriptors_ran_out(&request->error))
        status = KV_FAILED;
    else
        status = remove_object(target);
    if (locked != KV_OK)
        return status;
    directory_lock_release(&lock);
    if (*request->version.tag)
        directory_reclaim(lock.file);
    else
        close(lock.file); /* a delete gives its space back at once */
    return status;
}

/* Where there are no locks no update is under way, and a delete must work on a full disk. */
static bool needs_turn(const kv_request *request)
{
    if (request->operation == KV_DELETE && kv_lacks_space(&request->error))
        return false;
    return reads_first(request) || !local_lock_is_missing(request->error.system_code);
}

/* The old file is closed before it is replaced: see turn.c. */
static kv_status write_in_turn(const write_target *target)
{
    kv_request *request = target->request;
    directory_turn turn;
    kv_status status = directory_turn_take(target->store, &target->access->files, target->directory,
                                           target->name, &turn, &request->error);
    if (status == KV_ABSENT || (status == KV_FAILED && needs_turn(request)))
        return status;
    if (reads_first(request)) {
        int file =
            openat(target->directory, target->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        status = file < 0 ? directory_open_failure(&request->error) : read_current(target, file);
        if (file >= 0)
            close(file);
        status = change(target, status);
    } else {
        status = put_or_remove(target);
    }
    directory_turn_end(&turn);
    if (status == KV_OK && !*request->version.tag)
        directory_prune(target->store, request->key);
    return status;
}

static kv_status attempt(directory_store *store, kv_request *request)
{
    const char *slash = strrchr(request->key, '/');
    node_access access;
    write_target target = {store, -1, slash ? slash + 1 : request->key, request, &access};
    bool deleting = request->operation == KV_DELETE;
    bool needs_object = request->operation == KV_PUT && request->condition == KV_IF_VERSION;
    if (!deleting && directory_is_temporary(target.name))
        return error_set(&request->error, ERROR_INVALID, "that name is kept for temporary files");
    directory_access_of(store, request->key, &access);
    if (access.is_read_only)
        return error_system(&request->error, EACCES, "its group or array is read-only");

    kv_status status =
        directory_enter(store, request->key, (size_t)(target.name - request->key),
                        !deleting && !needs_object, &target.directory, &request->error);
    if (status == KV_ABSENT && (deleting || needs_object))
        return deleting ? KV_OK : KV_CONFLICT;
    if (status != KV_OK)
        return status;
    kv_version condition = request->version;
    /* A turn that was left behind is removed under its own lock, in case it is in use. */
    status = store->is_shared && !directory_is_turn(target.name) ? write_in_turn(&target)
                                                                 : write_under_lock(&target);
    if (status == KV_ABSENT || status == KV_FAILED)
        request->version = condition; /* for the next attempt */
    directory_leave(store, target.directory);
    return status;
}

static kv_status attempt_as_private(directory_store *store, kv_request *request)
{
    write_target target = {store, -1, NULL, request, &store->top_access};
    if (store->base.syncs || !directory_is_private(store, request->key))
        return KV_ABSENT;
    if (request->operation == KV_PUT && request->condition != KV_IF_VERSION)
        return put_parts(&target, request->parts, request->part_count, true);
    if (request->operation == KV_UPDATE && request->likely_absent)
        return apply_change(&target, NULL);
    return KV_ABSENT;
}

static kv_status attempt_until_done(directory_store *store, kv_request *request)
{
    for (int attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
        kv_status status = attempt(store, request);
        if (status != KV_ABSENT)
            return status;
        if (directory_absence(store->root, ENOENT, &request->error) == KV_FAILED)
            return KV_FAILED;
    }
    return error_set(&request->error, ERROR_IO, "another process keeps removing its directory");
}

kv_status directory_write(directory_store *store, kv_request *request)
{
    kv_status status = attempt_as_private(store, request);
    if (status == KV_ABSENT)
        status = attempt_until_done(store, request);
    if (status != KV_FAILED || !kv_lacks_space(&request->error))
        return status;
    directory_await_reclaiming();
    status = attempt_until_done(store, request);
    /* On a full disk, even the directories that were made for the key take room. */
    if (status == KV_FAILED)
        directory_prune(store, request->key);
    return status;
}

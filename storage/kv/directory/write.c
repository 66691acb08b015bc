/* Puts, updates and deletes. Within this file KV_ABSENT means "start again": a rival made the
 * object first, or removed the directory as empty, or the short way for a private key failed. */
#include "storage/kv/descriptors.h"
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_file.h"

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

static kv_status change_locked(const write_target *target, int file)
{
    kv_request *request = target->request;
    kv_reader reader = {.store = &target->store->base, .file = file};
    if (directory_describe(&reader, &request->error) != KV_OK)
        return KV_FAILED;
    if (request->operation == KV_PUT) {
        if (strcmp(reader.version.tag, request->version.tag) != 0)
            return KV_CONFLICT;
        kv_status status = put_parts(target, request->parts, request->part_count, false);
        if (status == KV_ABSENT)
            request->version = reader.version;
        return status;
    }
    if (kv_read_body(&reader, request) < 0)
        return KV_FAILED;
    request->version = reader.version;
    byte_view current = buffer_view(&request->body);
    return apply_change(target, &current);
}

static kv_status change_in_turn(const write_target *target)
{
    kv_request *request = target->request;
    directory_lock lock;
    kv_status status =
        directory_lock_acquire(target->directory, target->name, &lock, &request->error);
    if (status == KV_OK) {
        status = change_locked(target, lock.file);
        directory_lock_release(&lock);
        if (*request->version.tag)
            directory_reclaim(lock.file);
        else
            close(lock.file); /* a delete gives its space back at once */
    } else if (status == KV_ABSENT && request->operation == KV_UPDATE) {
        request->version = (kv_version){0};
        request->object_size = request->body.size = 0;
        status = apply_change(target, NULL);
    } else if (status == KV_ABSENT) {
        status = KV_CONFLICT;
    }
    return status;
}

/* A file that cannot be locked has no update under way. */
static kv_status remove_in_turn(const write_target *target)
{
    directory_lock lock;
    error_report *error = &target->request->error;
    kv_status locked = directory_lock_acquire(target->directory, target->name, &lock, error);
    if (locked == KV_FAILED && descriptors_ran_out(error))
        return KV_FAILED;
    kv_status status = remove_object(target);
    if (locked == KV_OK) {
        directory_lock_release(&lock);
        close(lock.file);
    }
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
    if (deleting)
        status = remove_in_turn(&target);
    else if (needs_object || request->operation == KV_UPDATE)
        status = change_in_turn(&target);
    else
        status = put_parts(&target, request->parts, request->part_count,
                           request->condition == KV_IF_ABSENT);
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
    kv_version condition = request->version;
    kv_status status = attempt_as_private(store, request);
    if (status == KV_ABSENT)
        status = attempt_until_done(store, request);
    if (status != KV_FAILED || !kv_lacks_space(&request->error))
        return status;
    directory_await_reclaiming();
    request->version = condition;
    status = attempt_until_done(store, request);
    /* On a full disk, even the directories that were made for the key take room. */
    if (status == KV_FAILED)
        directory_prune(store, request->key);
    return status;
}

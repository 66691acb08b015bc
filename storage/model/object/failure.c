#include "storage/model/object/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A longer path is shown by its end, so that a message has room for its cause. */
enum {
    SHOWN_PATH_SIZE = 160
};

static const char *show_path(const model_object *object, char shown[SHOWN_PATH_SIZE])
{
    model_target target;
    if (object_target(object, &target, ERROR_IGNORED) < 0 || !target.path)
        return object_is_attached(object) ? "an object" : "an unlinked object";
    size_t length = strlen(target.path);
    size_t skipped = length < SHOWN_PATH_SIZE ? 0 : length - (SHOWN_PATH_SIZE - sizeof "...");
    /* Not inside a UTF-8 character, which would make the whole message unreadable to Python. */
    while (skipped && (target.path[skipped] & 0xC0) == 0x80)
        skipped++;
    (void)snprintf(shown, SHOWN_PATH_SIZE, "%s%s", skipped ? "..." : "", target.path + skipped);
    free(target.path);
    return shown;
}

int object_explain(const model_object *object, const char *verb, error_report *error)
{
    char path[SHOWN_PATH_SIZE];
    return error_wrap(error, "cannot %s %s in %s", verb, show_path(object, path),
                      kv_location(object->file->store));
}

int object_check_usable(const model_object *object, error_report *error)
{
    if (object->damage)
        return error_set(error, ERROR_CORRUPT, "%s", object->damage);
    if (object->life == LIFE_FAILED)
        return error_set(error, ERROR_EXISTS, "it could not be stored, as an earlier error said");
    return 0;
}

int file_check_writable(const model_file *file, error_report *error)
{
    if (!file->writable)
        return error_set(error, ERROR_READ_ONLY, "%s is open read-only", kv_location(file->store));
    if (file_is_inherited(file))
        return error_set(error, ERROR_READ_ONLY,
                         "%s was opened before this process was forked: open it again to write",
                         kv_location(file->store));
    return 0;
}

static int check_changeable(const model_object *object, error_report *error)
{
    if (object->is_newer && !object->damage)
        return error_set(error, ERROR_READ_ONLY, "a later version of vol-zarr wrote it");
    if (object->form == FORM_SYNTHETIC && object->group)
        return error_set(error, ERROR_UNSUPPORTED, "the store is a single array, with no group");
    return object_check_usable(object, error);
}

int object_check_writable(const model_object *object, error_report *error)
{
    if (file_check_writable(object->file, error) < 0)
        return -1;
    return check_changeable(object, error) < 0 ? object_explain(object, "change", error) : 0;
}

int object_touch(model_object *object, error_report *error)
{
    if (object_check_writable(object, error) < 0)
        return -1;
    object_mark(object, CHANGED_NODE);
    return 0;
}

static void add_other(failure_log *log, const char *what)
{
    size_t used = strlen(log->others);
    if (used + strlen(what) + sizeof ", " > sizeof log->others)
        log->unnamed++;
    else
        (void)snprintf(log->others + used, sizeof log->others - used, "%s%s", used ? ", " : "",
                       what);
}

void file_defer_failure(model_file *file, const char *what, const error_report *cause)
{
    failure_log *log = &file->failures;
    if (log->count++ == 0) {
        log->first = *cause;
        if (what)
            error_prepend(&log->first, "cannot store %s", what);
    } else if (what) {
        add_other(log, what);
    }
}

void object_defer_failure(const model_object *object, const error_report *cause)
{
    char path[SHOWN_PATH_SIZE];
    if (object->file->failures.count == 0)
        object->file->failures.first_token = object->token;
    file_defer_failure(object->file, show_path(object, path), cause);
}

static unsigned held_changes(const model_object *object)
{
    const model_file *file = object->file;
    return file->is_flushing && object->held_in == file->flush_number ? object->held_changes : 0;
}

unsigned object_due_changes(const model_object *object)
{
    return object->changes & ~held_changes(object);
}

void object_hold_back(model_object *object, unsigned changes, const error_report *cause)
{
    model_file *file = object->file;
    if (!file->is_flushing)
        return;
    object->held_changes = held_changes(object) | changes;
    object->held_in = file->flush_number;
    /* Any but the first is named at the end, among the objects that still have changes. */
    if (file->failures.count == 0)
        object_defer_failure(object, cause);
    else
        file->failures.count++;
}

void object_drop_changes(model_object *object, unsigned changes, const error_report *cause)
{
    object_defer_failure(object, cause);
    object_unmark(object, changes);
}

static void add_waiting_objects(model_file *file)
{
    char path[SHOWN_PATH_SIZE];
    for (size_t i = 0; i < file->changed_count; i++) {
        const model_object *object = file->changed[i];
        if (object->token != file->failures.first_token && object_is_attached(object))
            add_other(&file->failures, show_path(object, path));
    }
}

static void append_others(const failure_log *log, error_report *error)
{
    char more[48] = "";
    int system_code = error->system_code;
    if (log->unnamed > 0)
        (void)snprintf(more, sizeof more, " and %zu more", log->unnamed);
    error_format(error, error->kind, "%s; not stored either: %s%s", error->message, log->others,
                 more);
    error->system_code = system_code;
}

int file_take_failures(model_file *file, error_report *error)
{
    failure_log *log = &file->failures;
    if (log->count == 0)
        return 0;
    *error = log->first;
    if (file->is_flushing) {
        error_prepend(error, "cannot flush %s", kv_location(file->store));
        add_waiting_objects(file);
    }
    if (*log->others)
        append_others(log, error);
    *log = (failure_log){0};
    return -1;
}

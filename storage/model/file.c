#include "common/pool.h"
#include "storage/kv/location.h"
#include "storage/model/hierarchy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_DEFAULT_THREADS = 16
};

/* A forked child inherits its parent's, and passes over them (invariant 11). */
static model_file *open_files;

static model_file *find_open(const kv_store *store)
{
    for (model_file *file = open_files; file; file = file->next)
        if (file->process == getpid() && strcmp(kv_location(file->store), kv_location(store)) == 0)
            return file;
    return NULL;
}

static void file_free(model_file *file)
{
    if (!file)
        return;
    for (model_file **at = &open_files; *at; at = &(*at)->next)
        if (*at == file) {
            *at = file->next;
            break;
        }
    hash_map objects = file->objects;
    size_t cursor = 0;
    file->objects = (hash_map){0};
    map_free(&file->orphans);
    for (model_object *object; (object = map_next(&objects, &cursor));)
        object_free(object);
    map_free(&objects);
    cursor = 0;
    for (token_path *known; (known = map_next(&file->token_paths, &cursor));)
        free(known);
    map_free(&file->token_paths);
    json_free(file->index);
    free((void *)file->changed);
    if (file->store)
        kv_close(file->store);
    free(file);
}

static int open_store(const char *location, bool writable, const model_options *options,
                      kv_store **store, error_report *error)
{
    kv_settings settings = {.writable = writable,
                            .sync = options->sync,
                            .anonymous = options->anonymous,
                            .connections = options->connections};
    return kv_open(location, &settings, store, error);
}

static model_file *file_new(const char *location, bool writable, const model_options *options,
                            error_report *error)
{
    model_file *file = calloc(1, sizeof *file);
    if (!file) {
        error_format(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    *file =
        (model_file){.users = 1, .process = getpid(), .options = *options, .writable = writable};
    if (getentropy(&file->token_seed, sizeof file->token_seed))
        error_format_system(error, errno, "cannot get random bytes");
    else if (open_store(location, writable, options, &file->store, error) == 0)
        return file;
    free(file);
    return NULL;
}

/* The workers and the cache belong to the process, so the latest file sets them. */
static void configure_process(const model_options *options)
{
    unsigned cores = pool_usable_cores();
    unsigned usual = cores < MOST_DEFAULT_THREADS ? cores : MOST_DEFAULT_THREADS;
    pool_set_threads(options->threads ? options->threads : usual);
    gather_set_cache_size(options->cache);
}

static void register_file(model_file *file, const location_info *where)
{
    file->next = open_files;
    open_files = file;
    if (file->options.mark && where->kind != LOCATION_URL && file->writable)
        location_mark(where->target);
}

int model_claims(const char *name, bool *claimed, error_report *error)
{
    location_info where = {0};
    if (location_inspect(name, &where, error))
        return -1;
    *claimed =
        where.through_pointer || where.kind == LOCATION_DIRECTORY || where.kind == LOCATION_URL;
    free(where.target);
    return 0;
}

bool model_is_store(const char *name, const model_options *options)
{
    error_report error;
    location_info where = {0};
    kv_store *store = NULL;
    if (location_inspect(name, &where, &error))
        return false;
    bool is_store = where.kind == LOCATION_URL;
    if (where.kind == LOCATION_DIRECTORY &&
        open_store(where.target, false, options, &store, &error) == 0) {
        if (root_exists(store, &is_store, &error))
            is_store = false;
        if (is_store && options->mark)
            location_mark(where.target);
        kv_close(store);
    }
    free(where.target);
    return is_store;
}

static int refuse_if_open(const model_file *file, error_report *error)
{
    return find_open(file->store) ? error_set(error, ERROR_INVALID, "it is already open") : 0;
}

static int make_room(const location_info *where, bool truncate, error_report *error)
{
    if (where->kind == LOCATION_URL)
        return 0;
    if (where->kind == LOCATION_FILE && !truncate)
        return error_set(error, ERROR_EXISTS, "it exists already");
    if (where->kind == LOCATION_FILE && location_remove(where->target, error))
        return -1;
    return where->kind == LOCATION_DIRECTORY
               ? 0
               : location_make_directory(where->target, !truncate, error);
}

int model_file_create(const char *name, bool truncate, const model_options *options,
                      const model_properties *properties, model_file **file, error_report *error)
{
    location_info where = {0};
    *file = NULL;
    configure_process(options);
    if (location_inspect(name, &where, error) || make_room(&where, truncate, error) ||
        !(*file = file_new(where.target, true, options, error)) ||
        (truncate && refuse_if_open(*file, error)) ||
        root_create(*file, truncate, properties, error)) {
        file_free(*file);
        free(where.target);
        *file = NULL;
        if (error->kind == ERROR_EXISTS && !truncate)
            error->system_code = EEXIST;
        return error_wrap(error, "cannot create %s", name);
    }
    register_file(*file, &where);
    free(where.target);
    return 0;
}

static int check_location(const location_info *where, bool writable, error_report *error)
{
    if (where->kind == LOCATION_MISSING) {
        error_format_system(error, ENOENT, "%s", where->target);
        error->kind = ERROR_NOT_FOUND;
        return -1;
    }
    if (where->kind == LOCATION_FILE)
        return error_set(error, ERROR_NOT_FOUND, "%s is a file, and not a Zarr store",
                         where->target);
    return writable && where->kind == LOCATION_DIRECTORY
               ? location_check_writable(where->target, error)
               : 0;
}

static int open_at(const location_info *where, bool writable, const model_options *options,
                   model_file **result, error_report *error)
{
    model_file *file = file_new(where->target, writable, options, error);
    if (!file)
        return -1;
    model_file *shared = find_open(file->store);
    if (shared || root_open(file, error)) {
        file_free(file);
        if (shared && writable && !shared->writable)
            return error_set(error, ERROR_READ_ONLY, "the file is already open for read-only");
        *result = shared ? model_file_retain(shared) : NULL;
        return shared ? 0 : -1;
    }
    register_file(file, where);
    *result = file;
    return 0;
}

int model_file_open(const char *name, bool writable, const model_options *options,
                    model_file **file, error_report *error)
{
    location_info where = {0};
    configure_process(options);
    int result = location_inspect(name, &where, error) || check_location(&where, writable, error) ||
                 open_at(&where, writable, options, file, error);
    free(where.target);
    return result ? error_wrap(error, "cannot open %s", name) : 0;
}

model_file *model_file_retain(model_file *file)
{
    file->users++;
    return file;
}

int model_file_release(model_file *file, error_report *error)
{
    if (--file->users > 0)
        return 0;
    error_report later;
    int result = file->writable && file->process == getpid() ? orphans_end(file, error) : 0;
    if (model_file_flush(file, result ? &later : error))
        result = -1;
    file_free(file);
    return result;
}

int model_file_delete(const char *name, const model_options *options, error_report *error)
{
    location_info where = {0};
    location_info after = {0};
    model_file *file = NULL;
    int result =
        location_inspect(name, &where, error) || check_location(&where, true, error) ||
        !(file = file_new(where.target, true, options, error)) || refuse_if_open(file, error) ||
        root_delete(file, error) || location_inspect(where.target, &after, error) ||
        (after.kind == LOCATION_DIRECTORY && location_remove(kv_location(file->store), error)) ||
        (where.through_pointer && location_remove(name, error));
    file_free(file);
    free(after.target);
    free(where.target);
    return result ? error_wrap(error, "cannot delete %s", name) : 0;
}

model_object *model_file_root(model_file *file)
{
    return file->root;
}

const char *model_file_location(const model_file *file)
{
    return kv_location(file->store);
}

bool model_file_has_team(const model_file *file)
{
    return file->options.team != NULL;
}

bool model_file_is_writable(const model_file *file)
{
    return file->writable;
}

int model_file_size(model_file *file, uint64_t *size, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    int result = kv_run_all(file->store, &list, 1, error);
    *size = 0;
    for (size_t i = 0; i < list.listing.count; i++)
        *size += list.listing.entries[i].size;
    kv_request_free(&list);
    return result;
}

void model_shutdown(void)
{
    pool_shutdown();
    gather_shutdown();
    kv_shutdown();
}

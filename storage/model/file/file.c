#include "common/pool.h"
#include "storage/kv/directory.h"
#include "storage/kv/location.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_DEFAULT_THREADS = 16,
    ANY_TEAM = INT32_MAX,
};

/* A forked child inherits its parent's, and passes over them (invariant 11). */
static model_file *open_files;
/* Counts forks, since every change asks, and getpid is a system call. */
static unsigned generation;

static void note_fork(void)
{
    generation++;
}

static int watch_forks(error_report *error)
{
    static bool is_watching;
    is_watching = is_watching || pthread_atfork(NULL, NULL, note_fork) == 0;
    return is_watching ? 0 : error_no_memory(error);
}

bool file_is_inherited(const model_file *file)
{
    return file->generation != generation;
}

/* With a team of that size: 0 for none, or ANY_TEAM. */
static model_file *find_open(kv_store *store, unsigned team_size)
{
    for (model_file *file = open_files; file; file = file->next) {
        const model_team *team = file->options.team;
        if (!file_is_inherited(file) &&
            (team_size == ANY_TEAM || team_size == (team ? team->size : 0)) &&
            directory_is_shared(file->store, store))
            return file;
    }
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
    /* Only a forked child has any in flight, and its copy of those may be half edited. */
    for (model_object *object; (object = map_next(&objects, &cursor));)
        if (!object->is_in_flight)
            object_free(object);
    map_free(&objects);
    cursor = 0;
    for (token_path *known; (known = map_next(&file->token_paths, &cursor));)
        free(known);
    map_free(&file->token_paths);
    json_free(file->index);
    json_free(file->expected);
    free((void *)file->changed);
    free(file->ahead);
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
                            .connections = options->connections,
                            .private_prefix = DRAFT_PREFIX};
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
    *file = (model_file){
        .users = 1, .generation = generation, .options = *options, .writable = writable};
    if (getentropy(&file->token_seed, sizeof file->token_seed))
        error_format_system(error, errno, "cannot get random bytes");
    else if (watch_forks(error) == 0 &&
             open_store(location, writable, options, &file->store, error) == 0)
        return file;
    free(file);
    return NULL;
}

/* The workers and the cache belong to the process, so the latest file sets them. */
static void configure_process(const model_options *options)
{
    unsigned neighbours = options->team ? options->team->neighbours : 1;
    unsigned cores = pool_usable_cores() > neighbours ? pool_usable_cores() / neighbours : 1;
    unsigned usual = cores < MOST_DEFAULT_THREADS ? cores : MOST_DEFAULT_THREADS;
    pool_set_threads(options->threads ? options->threads : usual);
    gather_set_cache_size(options->cache);
}

/* A program that started OpenSSL after HDF5 has it cleaned up before HDF5 closes the files left
 * open. This runs before either. After a failure the close tries again, and reports. */
static void flush_remote_files(void)
{
    error_report error;
    for (model_file *file = open_files; file; file = file->next)
        if (!file_is_inherited(file) && !file->options.team && kv_is_remote(file->store) &&
            model_file_flush(file, &error))
            file_keep_late_error(file, &error);
}

static void register_file(model_file *file, const location_info *where)
{
    static bool flushes_at_exit;
    if (!flushes_at_exit && kv_is_remote(file->store))
        flushes_at_exit = atexit(flush_remote_files) == 0;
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
    return find_open(file->store, ANY_TEAM) ? error_set(error, ERROR_INVALID, "it is already open")
                                            : 0;
}

static int make_room(const location_info *where, bool truncate, error_report *error)
{
    if (where->kind == LOCATION_URL || where->kind == LOCATION_DIRECTORY)
        return 0;
    if (where->kind == LOCATION_FILE && !truncate)
        return error_set(error, ERROR_EXISTS, "it exists already");
    return truncate ? directory_replace(where->target, error)
                    : location_make_directory(where->target, true, error);
}

/* Ends an opening. With one seed, all members give a new object the same token. */
static int share_tokens(model_team *team, model_file *file, int status, error_report *error)
{
    if (team_agree(team, status, error) || status)
        return -1;
    return team ? team->operations->broadcast(team, 0, &file->token_seed, sizeof file->token_seed,
                                              error)
                : 0;
}

/* The team of a file that was opened belongs to the file. */
static int end_team(model_team *team, int status)
{
    if (team)
        team->operations->free(team);
    return status;
}

/* Members that follow come second, since the directory must be there for them to name it. */
static int create_file(const char *name, bool truncate, const model_options *options,
                       const model_properties *properties, location_info *where, model_file **file,
                       error_report *error)
{
    model_team *team = options->team;
    bool follows = team && team->member > 0;
    if (follows && team_agree(team, 0, error))
        return -1;
    int status = location_inspect(name, where, error) ||
                 (!follows && make_room(where, truncate, error)) ||
                 !(*file = file_new(where->target, true, options, error)) ||
                 (truncate && refuse_if_open(*file, error)) ||
                 root_create(*file, truncate, properties, error);
    if (!follows && team_agree(team, status, error))
        return -1;
    return share_tokens(team, *file, status, error);
}

int model_file_create(const char *name, bool truncate, const model_options *options,
                      const model_properties *properties, model_file **file, error_report *error)
{
    location_info where = {0};
    *file = NULL;
    configure_process(options);
    if (create_file(name, truncate, options, properties, &where, file, error)) {
        file_free(*file);
        free(where.target);
        *file = NULL;
        if (error->kind == ERROR_EXISTS && !truncate)
            error->system_code = EEXIST;
        return end_team(options->team, location_explain("create", name, error));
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

/* Gives the file that has the store open already. A team shares one only if all its members can. */
static int find_shared(const model_file *file, model_file **shared, error_report *error)
{
    model_team *team = file->options.team;
    *shared = find_open(file->store, team ? team->size : 0);
    int64_t everywhere = *shared != NULL;
    if (team && team->operations->least(team, &everywhere, error))
        return -1;
    if (!everywhere)
        *shared = NULL;
    return 0;
}

static int open_file(const char *name, bool writable, const model_options *options,
                     location_info *where, model_file **file, error_report *error)
{
    model_team *team = options->team;
    int status = location_inspect(name, where, error) || check_location(where, writable, error) ||
                 !(*file = file_new(where->target, writable, options, error));
    model_file *shared = NULL;
    if (team_agree(team, status, error) || status || find_shared(*file, &shared, error))
        return -1;
    if (shared && writable && !shared->writable)
        return error_set(error, ERROR_READ_ONLY, "the file is already open for read-only");
    if (shared) {
        file_free(*file);
        *file = model_file_retain(shared);
        return end_team(team, 0);
    }
    if (share_tokens(team, *file, root_open(*file, error), error))
        return -1;
    register_file(*file, where);
    return 0;
}

int model_file_open(const char *name, bool writable, const model_options *options,
                    model_file **file, error_report *error)
{
    location_info where = {0};
    *file = NULL;
    configure_process(options);
    int status = open_file(name, writable, options, &where, file, error);
    free(where.target);
    if (status == 0)
        return 0;
    file_free(*file);
    *file = NULL;
    return end_team(options->team, location_explain("open", name, error));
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
    model_team *team = model_file_has_team(file) ? file->options.team : NULL;
    int result = flush_file(file, true, error);
    file_free(file);
    return end_team(team, result);
}

static int delete_store(const char *name, const model_options *options, error_report *error)
{
    /* As in native HDF5, a symbolic link goes and what it leads to stays. */
    if (directory_is_link(name))
        return location_remove(name, error);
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
    return result ? location_explain("delete", name, error) : 0;
}

int model_file_delete(const char *name, const model_options *options, error_report *error)
{
    model_team *team = options->team;
    int status = team_agree(team, 0, error);
    if (status == 0 && (!team || team->member == 0))
        status = delete_store(name, options, error);
    return end_team(team, team_agree(team, status, error));
}

model_object *model_file_root(model_file *file)
{
    return file->root;
}

const char *model_file_location(const model_file *file)
{
    return kv_location(file->store);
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

/* Where the result is built, and how it takes the destination's place. */
#include "convert/convert.h"
#include "storage/kv/kv.h"
#include "storage/kv/location.h"
#include "store.h"
#include "vol/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char PARTIAL_SUFFIX[] = ".h5zarr-partial";

static int open_keys(const convert_job *job, const char *location, kv_store **store,
                     error_report *error)
{
    const kv_settings settings = store_settings(&job->options, true);
    return kv_open(location, &settings, store, error);
}

/* One spelling of where a name leads, from malloc. `kind` may be NULL. */
static char *resolve(const convert_job *job, const char *name, location_kind *kind,
                     error_report *error)
{
    location_info info;
    kv_store *store;
    char *resolved = NULL;
    if (location_inspect(name, &info, error) < 0)
        return NULL;
    if (open_keys(job, info.target, &store, error) == 0) {
        resolved = text_format(error, "%s", kv_location(store));
        kv_close(store);
    }
    if (kind)
        *kind = info.kind;
    free(info.target);
    return resolved;
}

static bool lies_inside(const char *inner, const char *outer)
{
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && inner[length] == '/';
}

static int check_source(convert_job *job, const char *name, const convert_destination *destination,
                        error_report *error)
{
    location_kind kind;
    char *source = resolve(job, name, &kind, error);
    int status = source ? 0 : -1;
    if (source && kind == LOCATION_MISSING)
        status = error_system(error, ENOENT, "cannot open %s", name);
    else if (source && kind == LOCATION_FILE && job->to_native)
        status =
            error_set(error, ERROR_INVALID,
                      "%s and the destination are both native files: one must be a store", name);
    else if (source &&
             (lies_inside(source, destination->name) || lies_inside(destination->name, source) ||
              strcmp(source, destination->partial) == 0))
        status = error_set(error, ERROR_INVALID, "%s and the destination overlap", name);
    job->sources_are_native &= source && kind == LOCATION_FILE;
    free(source);
    return status;
}

static int holds_keys(const convert_job *job, const char *location, bool *any, error_report *error)
{
    kv_store *store;
    kv_request request = {.operation = KV_LIST, .key = ""};
    if (open_keys(job, location, &store, error) < 0)
        return -1;
    int status = kv_run_all(store, &request, 1, error);
    *any = request.listing.count > 0;
    kv_request_free(&request);
    kv_close(store);
    return status;
}

static int check_replaceable(const convert_job *job, const char *name, error_report *error)
{
    hid_t file = H5Fopen(name, H5F_ACC_RDONLY, job->access_list);
    if (file < 0)
        return error_from_hdf5(error, "--force replaces only a file or a store");
    convert_close(file);
    return 0;
}

static int check_url(const convert_job *job, const char *url, error_report *error)
{
    if (job->to_native)
        return error_set(error, ERROR_INVALID,
                         "a native file cannot be written to a URL; --to store makes a store");
    if (!strchr(strstr(url, "://") + strlen("://"), '/'))
        return error_set(error, ERROR_INVALID, "name a store inside %s, such as %s/data.zarr", url,
                         url);
    return 0;
}

int destination_prepare(convert_job *job, const char *name, bool force,
                        convert_destination *destination, error_report *error)
{
    location_kind kind;
    if (!(destination->name = resolve(job, name, &kind, error)) ||
        !(destination->partial = text_format(error, "%s%s", destination->name, PARTIAL_SUFFIX)) ||
        (kind == LOCATION_URL && check_url(job, destination->name, error) < 0))
        return -1;
    job->sources_are_native = true;
    for (size_t i = 0; i < job->source_count; i++)
        if (check_source(job, job->source_names[i], destination, error) < 0)
            return -1;

    destination->replaces = kind == LOCATION_FILE || (kind == LOCATION_DIRECTORY && job->to_native);
    if (!destination->replaces && kind != LOCATION_MISSING &&
        holds_keys(job, destination->name, &destination->replaces, error) < 0)
        return -1;
    if (destination->replaces && !force)
        return error_set(error, ERROR_EXISTS, "%s exists; --force replaces it", name);
    if (destination->replaces && kind != LOCATION_FILE)
        return check_replaceable(job, destination->name, error);
    return 0;
}

/* A regular file need not be HDF5 to be removed. */
static int remove_result(const convert_job *job, const char *name, error_report *error)
{
    if (!location_is_url(name) && (remove(name) == 0 || errno == ENOENT))
        return 0;
    return H5Fdelete(name, job->access_list) < 0 ? error_from_hdf5(error, "cannot remove %s", name)
                                                 : 0;
}

static int move_remote(const convert_job *job, const convert_destination *destination,
                       error_report *error)
{
    static const char *const METADATA[] = {"zarr.json", NULL};
    const char *last_name = strrchr(destination->name, '/') + 1;
    int parent_length = (int)(last_name - destination->name);
    char *parent = text_format(error, "%.*s", parent_length, destination->name);
    char *from = text_format(error, "%s%s/", last_name, PARTIAL_SUFFIX);
    char *to = text_format(error, "%s/", last_name);
    kv_store *store;
    int status = parent && from && to ? open_keys(job, parent, &store, error) : -1;
    if (status == 0) {
        status = kv_move_prefix(store, from, to, METADATA, error);
        kv_close(store);
    }
    free(parent);
    free(from);
    free(to);
    return status;
}

int destination_publish(const convert_job *job, const convert_destination *destination,
                        error_report *error)
{
    int status = destination->replaces ? remove_result(job, destination->name, error) : 0;
    if (status == 0 && location_is_url(destination->name))
        status = move_remote(job, destination, error);
    else if (status == 0 && rename(destination->partial, destination->name) < 0)
        status = error_system(error, errno, "cannot rename it");
    return status < 0 ? error_wrap(error, "the result is left at %s", destination->partial) : 0;
}

void destination_discard(const convert_job *job, const convert_destination *destination)
{
    /* The failure that led here is the one to report, and the name says what is left. */
    error_report ignored;
    (void)!remove_result(job, destination->partial, &ignored);
}

void destination_free(convert_destination *destination)
{
    free(destination->name);
    free(destination->partial);
}

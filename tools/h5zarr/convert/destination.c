/* Where the result is built, and how it takes the destination's place. */
#include "convert/convert.h"
#include "core/store.h"
#include "storage/kv/resolver/resolver.h"

#include <stdlib.h>
#include <string.h>

static int check_apart(const convert_destination *destination, const char *source,
                       error_report *error)
{
    char *location = resolver_locate(source, &destination->settings, error);
    if (!location)
        return -1;
    bool overlaps = resolver_contains(destination->name, location) ||
                    resolver_contains(location, destination->name) ||
                    strcmp(location, destination->partial) == 0;
    free(location);
    return overlaps ? error_set(error, ERROR_INVALID, "%s and the destination overlap", source) : 0;
}

static int holds_keys(const convert_destination *destination, bool *any, error_report *error)
{
    kv_store *store;
    kv_request request = {.operation = KV_LIST, .key = ""};
    if (resolver_open(destination->name, KV_READ, &destination->settings, &store, error) < 0)
        return -1;
    int status = kv_run_all(store, &request, 1, error);
    *any = request.listing.count > 0;
    kv_request_free(&request);
    return kv_close(store, status < 0 ? ERROR_IGNORED : error) < 0 ? -1 : status;
}

static int check_replaceable(const convert_job *job, const char *name, resolved_kind kind,
                             bool force, convert_destination *destination, error_report *error)
{
    /* A store with no keys is in the way only of a native file. */
    destination->replaces_store = kind == RESOLVED_STORE;
    if (kind == RESOLVED_STORE && !job->to_native &&
        holds_keys(destination, &destination->replaces_store, error) < 0)
        return -1;
    if ((kind == RESOLVED_FILE || destination->replaces_store) && !force)
        return error_set(error, ERROR_EXISTS, "%s exists; --force replaces it", name);
    if (!destination->replaces_store)
        return 0;
    hid_t file = H5Fopen(destination->name, H5F_ACC_RDONLY, job->access_list);
    if (file < 0)
        return error_from_hdf5(error, "--force replaces only a file or a store");
    id_close(file);
    return 0;
}

int destination_prepare(convert_job *job, const char *name, bool force,
                        convert_destination *destination, error_report *error)
{
    resolved_name resolved;
    if (resolver_inspect(name, &resolved, error) < 0)
        return -1;
    free(resolved.target);
    if (job->to_native && resolved.is_url)
        return error_set(error, ERROR_INVALID,
                         "a native file cannot be written to a URL; --to store makes a store");
    destination->settings = store_settings(&job->options);
    if (!(destination->name = resolver_locate(name, &destination->settings, error)) ||
        !(destination->partial = resolver_sibling(destination->name, ".h5zarr-partial", error)))
        return -1;
    job->sources_are_native = true;
    for (size_t i = 0; i < job->source_count; i++)
        if (source_inspect(job, job->source_names[i], error) < 0 ||
            check_apart(destination, job->source_names[i], error) < 0)
            return -1;
    return check_replaceable(job, name, resolved.kind, force, destination, error);
}

int destination_commit(const convert_job *job, const convert_destination *destination,
                       error_report *error)
{
    static const char *const METADATA[] = {"zarr.json", NULL};
    int status = destination->replaces_store && H5Fdelete(destination->name, job->access_list) < 0
                     ? error_from_hdf5(error, "cannot remove %s", destination->name)
                     : resolver_rename(destination->partial, destination->name,
                                       &destination->settings, METADATA, error);
    return status < 0 ? error_wrap(error, "the result is left at %s", destination->partial) : 0;
}

/* The failure that led here is the one to report, and the partial name explains anything left. */
void destination_discard(const convert_job *job, const convert_destination *destination)
{
    if (job->to_native)
        (void)!resolver_remove_file(destination->partial, ERROR_IGNORED);
    else
        H5Fdelete(destination->partial, job->access_list);
}

void destination_free(convert_destination *destination)
{
    free(destination->name);
    free(destination->partial);
}

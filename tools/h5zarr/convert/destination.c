/* Where the result is built, and how it takes the destination's place. */
#include "convert/convert.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/model.h"
#include "storage/zarr/node.h"

#include <errno.h>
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
    /* Creating has no effect on a URL, but refuses an archive that lies there. */
    kv_mode mode = resolver_is_url(destination->name) ? KV_CREATE : KV_READ;
    if (resolver_open(destination->name, mode, &destination->settings, &store, error) < 0)
        return -1;
    int status = kv_run_all(store, &request, 1, error);
    *any = request.listing.count > 0;
    kv_request_free(&request);
    return kv_close(store, status < 0 ? ERROR_IGNORED : error) < 0 ? -1 : status;
}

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

static int check_replaceable(const convert_job *job, const char *name, const resolved_name *old,
                             bool force, convert_destination *destination, error_report *error)
{
    bool is_file = old->kind == RESOLVED_FILE || old->is_file;
    /* A store with no keys is in the way only of a native file. */
    destination->replaces_store = old->kind == RESOLVED_STORE && !is_file;
    if (destination->replaces_store && !job->to_native &&
        holds_keys(destination, &destination->replaces_store, error) < 0)
        return -1;
    if ((is_file || destination->replaces_store) && !force)
        return error_set(error, ERROR_EXISTS, "%s exists; --force replaces it", name);
    if (!destination->replaces_store)
        return check_unlocked(destination, error);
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
    if (resolver_check_writable(name, error) < 0 || resolver_inspect(name, &resolved, error) < 0)
        return -1;
    free(resolved.target);
    if (job->to_native && resolved.is_url)
        return error_set(error, ERROR_INVALID,
                         "a native file cannot be written to a URL; --to store makes a store");
    job->options.locking = options_locking(KV_LOCK_IF_SUPPORTED);
    destination->settings = options_store_settings(&job->options);
    if (!(destination->name = resolver_locate(name, &destination->settings, error)) ||
        !(destination->partial = resolver_sibling(destination->name, ".h5zarr-partial", error)))
        return -1;
    job->sources_are_native = true;
    for (size_t i = 0; i < job->source_count; i++)
        if (source_inspect(job, job->source_names[i], error) < 0 ||
            check_apart(destination, job->source_names[i], error) < 0)
            return -1;
    return check_replaceable(job, name, &resolved, force, destination, error);
}

static int take_place(const convert_job *job, const convert_destination *destination,
                      error_report *error)
{
    if (model_file_spare_others(destination->name, destination->partial, &job->options, error) < 0)
        return -1;
    if (destination->replaces_store && H5Fdelete(destination->name, job->access_list) < 0)
        return error_from_hdf5(error, "cannot remove %s", destination->name);
    if (check_unlocked(destination, error) < 0)
        return -1;
    return resolver_rename(destination->partial, destination->name, &destination->settings,
                           zarr_metadata_names, error);
}

int destination_commit(const convert_job *job, const convert_destination *destination,
                       error_report *error)
{
    if (take_place(job, destination, error) < 0)
        return error_wrap(error, "the result is left at %s", destination->partial);
    return 0;
}

void destination_clear_partial(const convert_job *job, const convert_destination *destination)
{
    resolved_name old;
    if (resolver_inspect(destination->partial, &old, ERROR_IGNORED) < 0)
        return;
    free(old.target);
    if (old.is_directory && !old.is_pointer)
        H5Fdelete(destination->partial, job->access_list);
    if (!resolver_is_url(destination->partial))
        (void)!resolver_remove_file(destination->partial, ERROR_IGNORED);
}

/* The failure that led here is the one to report, and the partial name explains anything left. */
void destination_discard(const convert_job *job, const convert_destination *destination)
{
    if (resolver_is_url(destination->partial))
        H5Fdelete(destination->partial, job->access_list);
    else
        destination_clear_partial(job, destination);
}

void destination_free(convert_destination *destination)
{
    free(destination->name);
    free(destination->partial);
}

/* The steps that every kind of destination takes alike. */
#include "destination/internal.h"
#include "storage/kv/claim.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const destination_kind *kind_of(const convert_destination *destination)
{
    return destination->is_url ? &remote_destination : &local_destination;
}

int destination_locate(convert_destination *destination, error_report *error)
{
    destination->settings = options_store_settings(destination->options);
    if (resolver_check_writable(destination->given, error) < 0)
        return -1;
    if (!(destination->name = resolver_locate(destination->given, &destination->settings, error)))
        return error->system_code == ENOENT
                   ? error_set(error, ERROR_NOT_FOUND,
                               "cannot create %s: its folder does not exist", destination->given)
                   : -1;
    destination->is_url = resolver_is_url(destination->name);
    if (destination->is_native && destination->is_url)
        return error_set(error, ERROR_INVALID,
                         "a native file cannot be written to a URL; --to store makes a store");
    destination->partial = resolver_sibling(destination->name, ".h5zarr-partial", error);
    return destination->partial ? 0 : -1;
}

int destination_check_apart(const convert_destination *destination, const char *source,
                            error_report *error)
{
    char *location = resolver_locate(source, &destination->settings, error);
    if (!location)
        return -1;
    size_t length = strlen(destination->name);
    bool overlaps = resolver_contains(destination->name, location) ||
                    resolver_contains(location, destination->name) ||
                    (strncmp(location, destination->name, length) == 0 &&
                     strncmp(location + length, ".h5zarr-", strlen(".h5zarr-")) == 0);
    free(location);
    return overlaps ? error_set(error, ERROR_INVALID, "%s and the destination overlap", source) : 0;
}

int destination_check(convert_destination *destination, error_report *error)
{
    return kind_of(destination)->check(destination, error);
}

static int take_claim(convert_destination *destination, error_report *error)
{
    if (kind_of(destination)->find_home(destination, error) < 0)
        return -1;
    kv_claim claim = {destination->claim, .is_exclusive = true};
    if (kv_claim_all(destination->home, &claim, 1, error) < 0)
        return resolver_explain("create", destination->name, error);
    if (!claim.is_granted)
        return error_set(error, ERROR_EXISTS, "another h5zarr is already writing %s",
                         destination->name);
    return 0;
}

int destination_claim(convert_destination *destination, error_report *error)
{
    return take_claim(destination, error) < 0 ? -1
                                              : kind_of(destination)->recover(destination, error);
}

/* A user may be allowed to write to a store, and not to the directory above it. */
int destination_hold(convert_destination *destination, error_report *error)
{
    if (destination->is_url || take_claim(destination, error) == 0)
        return 0;
    int code = error->system_code;
    return code == EACCES || code == EPERM || code == EROFS ? 0 : -1;
}

/* A store that was finished in place may have been changed since, so --force alone makes it again.
 */
static bool stays_finished(const convert_destination *destination, const json *fingerprint)
{
    return (!destination->force || destination->resume ||
            json_get(destination->record, RECORD_MARK)) &&
           (!destination->verifies ||
            json_is_true(json_get(destination->record, RECORD_VERIFIES))) &&
           record_check(destination->record, fingerprint, destination->name, ERROR_IGNORED) == 0;
}

int destination_review(convert_destination *destination, const json *fingerprint,
                       error_report *error)
{
    destination->plan.is_finished = stays_finished(destination, fingerprint);
    return destination->plan.is_finished ? 0 : existing_check_force(destination, true, error);
}

static int take_over(convert_destination *destination, const json *earlier, const json *fingerprint,
                     error_report *error)
{
    bool resume = destination->resume;
    int64_t format = 2;
    (void)json_to_int64(json_get(earlier, RECORD_FORMAT), &format);
    const json *progress = json_get(earlier, RECORD_PROGRESS);
    if (resume && earlier && record_check(earlier, fingerprint, NULL, error) < 0)
        return error_wrap(error,
                          "cannot resume the run that is unfinished at %s, which the same "
                          "command without --resume would discard",
                          destination_site(destination));
    destination->plan.resumes =
        resume && earlier &&
        (!destination->is_native || (progress && access(destination->partial, F_OK) == 0));
    if (destination->plan.resumes && progress &&
        json_set(destination->record, RECORD_PROGRESS, json_copy(progress), error) < 0)
        return -1;
    /* A free prefix with no record is empty. */
    if (destination->plan.is_in_place && !earlier)
        return 0;
    return site_clear(destination, (int)format, destination->plan.resumes, error);
}

int destination_begin(convert_destination *destination, const json *fingerprint,
                      error_report *error)
{
    json_free(destination->record);
    json *record = json_with(json_new_object(), RECORD_FINGERPRINT, json_copy(fingerprint));
    record = json_with(record, RECORD_FORMAT, json_new_int64(destination->options->format));
    destination->record =
        json_with(record, RECORD_VERIFIES, json_new_boolean(destination->verifies));
    if (!destination->record)
        return error_no_memory(error);
    json *earlier = NULL;
    int status = record_load(destination, &earlier, error) < 0
                     ? -1
                     : take_over(destination, earlier, fingerprint, error);
    json_free(earlier);
    return status < 0 ? -1 : permissions_pass_on(destination, error);
}

int destination_start_work(convert_destination *destination, error_report *error)
{
    if (record_save(destination, error) < 0)
        return -1;
    /* The root from permissions_pass_on has been seen by now. */
    return destination->is_url || site_is_file(destination)
               ? 0
               : keys_delete_one(destination->keys, "zarr.json", error);
}

int destination_note_progress(convert_destination *destination, json *progress, error_report *error)
{
    json *before = json_detach(destination->record, RECORD_PROGRESS);
    if ((!progress || json_set(destination->record, RECORD_PROGRESS, progress, error) == 0) &&
        record_save(destination, error) == 0) {
        json_free(before);
        return 0;
    }
    json_free(json_detach(destination->record, RECORD_PROGRESS));
    if (before)
        (void)!json_set(destination->record, RECORD_PROGRESS, before, ERROR_IGNORED);
    return -1;
}

const json *destination_progress(const convert_destination *destination)
{
    return json_get(destination->record, RECORD_PROGRESS);
}

int destination_confirm(const convert_destination *destination, error_report *error)
{
    return destination->home ? kv_confirm_claims(destination->home, error) : 0;
}

int destination_add_chunks(convert_destination *destination, kv_store *draft, error_report *error)
{
    return keys_copy(draft, destination->keys, KEYS_CHUNKS, error);
}

int destination_publish(convert_destination *destination, kv_store *draft, error_report *error)
{
    if (destination_confirm(destination, error) < 0 ||
        keys_copy(draft, destination->keys, KEYS_DOCUMENTS, error) < 0)
        return -1;
    if (destination->plan.is_in_place &&
        (json_set(destination->record, RECORD_IS_WHOLE, json_new_boolean(true), error) < 0 ||
         record_save(destination, error) < 0))
        return -1;
    return keys_copy_root(draft, destination->keys, destination->options->format, error);
}

int destination_commit(convert_destination *destination, error_report *error)
{
    return kind_of(destination)->commit(destination, error);
}

/* The failure that led here is the one to report, and the next run removes anything left. */
void destination_discard(convert_destination *destination)
{
    (void)!destination_close(destination, ERROR_IGNORED);
    if (destination_confirm(destination, ERROR_IGNORED) == 0)
        (void)!site_clear(destination, destination->options->format, false, ERROR_IGNORED);
}

void destination_free(convert_destination *destination)
{
    (void)!destination_close(destination, ERROR_IGNORED);
    if (destination->claim && destination->home)
        kv_unclaim(destination->home, destination->claim);
    (void)kv_close(destination->home, ERROR_IGNORED); /* its writes were not held back */
    json_free(destination->record);
    free(destination->claim);
    free(destination->name);
    free(destination->partial);
}

#include "convert/run.h"

#include "common/encoding.h"
#include "convert/fingerprint.h"
#include "core/peers.h"
#include "join/join.h"
#include "result/build.h"
#include "result/layout.h"

#include <limits.h>

int run_locate(const convert_arguments *arguments, convert_job *job,
               convert_destination *destination, error_report *error)
{
    job->options.locking = options_locking(KV_LOCK_IF_SUPPORTED);
    *destination =
        (convert_destination){arguments->destination, &job->options,     job->to_native,
                              arguments->force,       arguments->resume, .verifies = job->verifies};
    return destination_locate(destination, error);
}

int run_check(convert_job *job, convert_destination *destination, error_report *error)
{
    for (size_t i = 0; i < job->source_count; i++)
        if (source_inspect(job, job->source_names[i], error) < 0 ||
            destination_check_apart(destination, job->source_names[i], error) < 0)
            return -1;
    return peers_rank() == 0 ? destination_check(destination, error) : 0;
}

static int claim(convert_destination *destination, error_report *error)
{
    if (destination_claim(destination, error) == 0)
        return 0;
    if (error->kind == ERROR_EXISTS && peers_are_unaware())
        error_format(error, error->kind,
                     "%s (this h5zarr was built without MPI, so ranks cannot share the work)",
                     error->message);
    return -1;
}

/* Before their elements are copied, so that a change at any later time is seen. */
static int take_fingerprint(const convert_arguments *arguments, const convert_job *job,
                            char *const *names, const convert_destination *destination,
                            json **fingerprint, error_report *error)
{
    if (!(*fingerprint = json_copy(arguments->choices)))
        return error_no_memory(error);
    for (size_t i = 0; i < job->source_count; i++)
        if (fingerprint_add_source(*fingerprint, i, names[i], &destination->settings, error) < 0)
            return -1;
    return 0;
}

/* The files that virtual and external datasets lead to are sources too. So, with --plain, are those
 * of the first source's external links. */
static int add_linked_files(const convert_job *job, const convert_destination *destination,
                            json *fingerprint, error_report *error)
{
    size_t number = job->source_count;
    char name[PATH_MAX], previous[PATH_MAX] = "";
    JSON_EACH (file, job->layout->other_files) {
        if (fingerprint_add_source(fingerprint, number++, json_key(file), &destination->settings,
                                   error) < 0)
            return -1;
    }
    for (size_t i = 0; i < job->first.count; i++) {
        hid_t linked = job->first.datasets[i].kept_open;
        if (!linked || H5Fget_name(linked, name, sizeof name) < 0 || strcmp(name, previous) == 0)
            continue;
        if (fingerprint_add_source(fingerprint, number++, name, &destination->settings, error) < 0)
            return -1;
        memcpy(previous, name, sizeof name);
    }
    return 0;
}

/* Whether an earlier run of this command has done the work. That comes before a join's checks,
 * since a store that was one of its own sources now holds the others too. */
static int review(const convert_arguments *arguments, const convert_job *job,
                  convert_destination *destination, error_report *error)
{
    json *fingerprint = NULL;
    int status = 0;
    if (!destination->plan.is_finished)
        return 0;
    for (size_t i = 0; i < job->source_count && status == 0; i++) {
        hid_t file;
        status = source_file_open(job->source_names[i], job->source_access_list, &file, error);
        source_file_close(file);
    }
    if (status == 0 && (status = take_fingerprint(arguments, job, job->source_names, destination,
                                                  &fingerprint, error)) == 0)
        status = destination_review(destination, fingerprint, error);
    json_free(fingerprint);
    return status;
}

static int open_sources(const convert_arguments *arguments, convert_job *job,
                        const convert_destination *destination, json **fingerprint,
                        error_report *error)
{
    /* A join changes their order. */
    char **names = (char **)calloc(job->source_count, sizeof *names);
    if (!names)
        return error_no_memory(error);
    memcpy((void *)names, (const void *)job->source_names, job->source_count * sizeof *names);
    int status = layout_open_first(job, error) < 0 || join_sources(job, error) < 0
                     ? -1
                     : take_fingerprint(arguments, job, names, destination, fingerprint, error);
    free((void *)names);
    return status < 0 ? -1 : add_linked_files(job, destination, *fingerprint, error);
}

static int check_ranks_alike(const json *fingerprint, error_report *error)
{
    byte_buffer text = {0};
    int status = json_print(fingerprint, &text, error);
    uint64_t own = stored_hash(text.data, text.size), first = own;
    buffer_free(&text);
    peers_broadcast(&first, sizeof first);
    if (status == 0 && own != first)
        return error_set(error, ERROR_INVALID,
                         "its sources or options differ from those of rank 0");
    return status;
}

static int begin(const convert_arguments *arguments, convert_job *job,
                 convert_destination *destination, error_report *error)
{
    bool is_first = peers_rank() == 0;
    json *fingerprint = NULL;
    int status = -1;
    bool is_claimed = !is_first || (claim(destination, error) == 0 &&
                                    review(arguments, job, destination, error) == 0);
    if (peers_agree(is_claimed ? 0 : -1, error) < 0)
        return -1;
    peers_broadcast(&destination->plan, sizeof destination->plan);
    if (destination->plan.is_finished)
        return 0;
    convert_catch_signals();
    if (peers_agree(open_sources(arguments, job, destination, &fingerprint, error), error) < 0 ||
        peers_agree(check_ranks_alike(fingerprint, error), error) < 0)
        goto done;
    status = peers_agree(is_first ? destination_begin(destination, fingerprint, error) : 0, error);
    peers_broadcast(&destination->plan, sizeof destination->plan);
done:
    json_free(fingerprint);
    return status;
}

/* What failed may be mended, and a signal may be a scheduler's, so work is kept for --resume. */
static int give_up(convert_destination *destination, bool has_work, error_report *error)
{
    if (!has_work) {
        destination_discard(destination);
        return -1;
    }
    if (destination->plan.is_in_place)
        return error_set(error, error->kind, "%s; --resume continues the unfinished store",
                         error->message);
    return error_set(error, error->kind, "%s; %s is unchanged, and --resume continues from %s",
                     error->message, destination->given, destination->partial);
}

/* On rank 0. */
static int end(convert_job *job, convert_destination *destination, int status, bool has_work,
               error_report *error)
{
    /* The destination may be the source itself. */
    source_close(&job->first);
    /* An interruption replaces any other error, so that its message is just "interrupted". */
    if (convert_check_signal(error) == 0 && status == 0)
        return destination_commit(destination, error);
    return destination->plan.is_finished ? -1 : give_up(destination, has_work, error);
}

static int run_among_ranks(const convert_arguments *arguments, convert_job *job,
                           convert_destination *destination, error_report *error)
{
    bool has_work = false;
    if (begin(arguments, job, destination, error) < 0)
        return -1;
    int status =
        destination->plan.is_finished ? 0 : build_result(job, destination, &has_work, error);
    return peers_agree(peers_rank() == 0 ? end(job, destination, status, has_work, error) : 0,
                       error);
}

int run_convert(const convert_arguments *arguments, convert_job *job,
                convert_destination *destination, error_report *error)
{
    if (!job->to_native)
        return run_among_ranks(arguments, job, destination, error);
    /* Ranks could share a native file only by writing each block together. */
    bool is_first = peers_rank() == 0;
    peers_set_apart(true);
    int status = is_first ? run_among_ranks(arguments, job, destination, error) : 0;
    peers_set_apart(false);
    return peers_agree(status, error);
}

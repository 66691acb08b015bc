#include "result/build.h"

#include "core/peers.h"
#include "core/progress.h"
#include "result/checkpoint.h"
#include "result/layout.h"
#include "result/plain.h"
#include "result/result.h"
#include "values/sweep.h"
#include "vol/core/id.h"

#include <H5VLzarr.h>
#include <stdlib.h>

typedef struct result_build {
    convert_job *job;
    convert_destination *destination;
    convert_result result;
    model_file *model;              /* of a store */
    kv_store *draft;                /* likewise */
    native_checkpoints checkpoints; /* of a native file */
    size_t number;                  /* of the dataset that is being copied */
    dataset_share share;
    bool has_written;
    bool is_wrong;
} result_build;

static int after_block(void *context, const block_walk *walk, const dataset_block *block,
                       error_report *error)
{
    result_build *build = context;
    if (!build->job->to_native)
        return destination_confirm(build->destination, error);
    return checkpoint_after_block(&build->checkpoints, build->number, &build->share, walk, block,
                                  error);
}

/* The pair needs close_pair after a failure too. */
static int open_pair(result_build *build, const empty_copy *empty, dataset_share *share,
                     dataset_pair *pair, error_report *error)
{
    const convert_destination *destination = build->destination;
    const source_dataset *dataset = empty->dataset;
    build->number = (size_t)(dataset - build->job->first.datasets);
    *pair = (dataset_pair){.job = build->job, .dataset = dataset, .share = share};
    *share = (dataset_share){dataset->whole, dataset->element_size, after_block, .context = build};
    if ((pair->original = H5Dopen2(build->job->first.file, dataset->path, H5P_DEFAULT)) < 0 ||
        (pair->copy = H5Oopen_by_token(build->result.file, empty->token)) < 0)
        return error_from_hdf5(error, "cannot open it");
    return build->job->to_native ? 0
                                 : share_of_store(share, pair->copy, destination->keys,
                                                  build->number, destination->plan.resumes, error);
}

/* Passes on the status of the work, unless it fails itself. */
static int close_pair(result_build *build, const dataset_pair *pair, int status,
                      error_report *error)
{
    build->has_written |= pair->share->has_written;
    share_free(pair->share);
    id_close(pair->original);
    if (pair->copy > 0 && H5Oclose(pair->copy) < 0 && status == 0)
        return error_from_hdf5(error, "cannot write it");
    return status;
}

static int copy_share(result_build *build, const dataset_pair *pair, error_report *error)
{
    if (!build->job->to_native)
        return convert_copy_values(pair, error);
    int status = checkpoint_begin_dataset(&build->checkpoints, build->number, pair->copy,
                                          pair->share, error) < 0
                     ? -1
                     : convert_copy_values(pair, error);
    return checkpoint_end_dataset(&build->checkpoints, build->number, pair->copy, status, error);
}

static int copy_dataset(result_build *build, const empty_copy *empty, error_report *error)
{
    dataset_pair pair;
    int status = open_pair(build, empty, &build->share, &pair, error) < 0
                     ? -1
                     : copy_share(build, &pair, error);
    return close_pair(build, &pair, status, error) < 0
               ? error_wrap(error, "%s: %s", build->job->first.name, empty->dataset->path + 1)
               : convert_check_interrupt(error);
}

static int copy_swept(result_build *build, size_t count, error_report *error)
{
    dataset_pair *pairs = calloc(count, sizeof *pairs);
    dataset_share *shares = calloc(count, sizeof *shares);
    size_t opened = 0;
    int status = pairs && shares ? 0 : error_no_memory(error);
    for (const empty_copy *empty = build->result.empty; opened < count && status == 0; empty++) {
        if (!sweep_takes(build->job, empty->dataset))
            continue;
        if (open_pair(build, empty, &shares[opened], &pairs[opened], error) < 0)
            status = error_wrap(error, "%s", empty->dataset->path);
        opened++;
    }
    if (status == 0)
        status = sweep_values(pairs, count, error);
    for (size_t i = 0; i < opened; i++)
        status = close_pair(build, &pairs[i], status, error);
    free(pairs);
    free(shares);
    return status;
}

static int copy_datasets(result_build *build, error_report *error)
{
    size_t swept = 0;
    progress_start("converting", build->job->total_bytes);
    for (size_t i = 0; i < build->result.empty_count; i++)
        if (sweep_takes(build->job, build->result.empty[i].dataset))
            swept++;
        else if (copy_dataset(build, &build->result.empty[i], error) < 0)
            return -1;
    return swept > 0 ? copy_swept(build, swept, error) : 0;
}

/* Work that differs from its sources is not worth resuming. */
static int verify(result_build *build, error_report *error)
{
    if (convert_verify(build->job, destination_site(build->destination), error) == 0)
        return 0;
    build->is_wrong = error->kind == ERROR_CORRUPT;
    return -1;
}

static int build_native(result_build *build, error_report *error)
{
    convert_destination *destination = build->destination;
    const char *name = destination_site(destination);
    int status = (destination->plan.resumes ? result_reopen : result_create)(
        build->job, name, build->job->access_list, &build->result, error);
    build->checkpoints = (native_checkpoints){destination, build->result.file, 0};
    if (status == 0 &&
        (checkpoint_start(&build->checkpoints, error) < 0 || copy_datasets(build, error) < 0))
        status = -1;
    if (build->result.file <= 0 || checkpoint_close(&build->checkpoints, status, error) < 0)
        return -1;
    return build->job->verifies ? verify(build, error) : 0;
}

static int draft_objects(result_build *build, error_report *error)
{
    convert_result *result = &build->result;
    char *options = text_format(error, "%s _draft=on", build->job->connector_options);
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    int status = -1;
    if (options && H5Pset_fapl_zarr(list, options) < 0)
        report_take(error, "cannot start the connector");
    else if (options)
        status =
            result_create(build->job, destination_site(build->destination), list, result, error);
    id_close(list);
    free(options);
    if (result->file > 0) {
        build->model = handle_of_id(result->file)->file->model;
        build->draft = model_file_take_draft(build->model);
    }
    /* The flush gives each dataset its final place. */
    if (status < 0 || model_file_flush(build->model, error) < 0)
        return -1;
    return destination_open(build->destination, peers_count() > 1, error);
}

/* With `is_last`, every rank's chunks are stored, and the documents take note of that. After a
 * failure too, whole chunks that wait in the cache are stored if they can be. */
static int close_draft(result_build *build, bool is_last, error_report *error)
{
    if (!build->model)
        return 0;
    int status = is_last ? model_file_prepare_close(build->model, error) : 0;
    if (status < 0 || !is_last)
        model_file_give_up(build->model);
    build->model = NULL;
    if (H5Fclose(build->result.file) == 0)
        return status;
    build->draft = NULL; /* HDF5 still has it */
    return status < 0
               ? -1
               : error_from_hdf5(error, "cannot finish %s", destination_site(build->destination));
}

static int store_chunks(result_build *build, error_report *error)
{
    convert_destination *destination = build->destination;
    if (copy_datasets(build, error) < 0 || model_file_flush(build->model, error) < 0)
        return -1;
    if (peers_rank() == 0)
        return kv_flush(destination->keys, error);
    return close_draft(build, false, error) < 0 ? -1 : destination_close(destination, error);
}

/* Reads the documents as they will be stored, and the chunks as they are. */
static int verify_draft(result_build *build, error_report *error)
{
    model_file *reader;
    if (model_file_open_draft(build->draft, build->destination->keys, &build->job->options, &reader,
                              error) < 0)
        return -1;
    int status = verify(build, error);
    (void)!model_file_release(reader, ERROR_IGNORED); /* nothing was written */
    return status;
}

/* Hints go only after the comparison, which needs the exact types that they give. */
static int finish_store(result_build *build, error_report *error)
{
    const convert_job *job = build->job;
    convert_destination *destination = build->destination;
    if (close_draft(build, true, error) < 0 ||
        destination_add_chunks(destination, build->draft, error) < 0 ||
        (job->verifies && verify_draft(build, error) < 0) ||
        (job->layout->is_plain && plain_strip(build->draft, job->options.format, error) < 0) ||
        convert_check_signal(error) < 0 ||
        destination_publish(destination, build->draft, error) < 0)
        return -1;
    return destination_close(destination, error);
}

static int build_store(result_build *build, error_report *error)
{
    convert_destination *destination = build->destination;
    bool is_first = peers_rank() == 0;
    int status = -1;
    if (peers_agree(draft_objects(build, error), error) < 0 ||
        peers_agree(is_first ? destination_start_work(destination, error) : 0, error) < 0 ||
        peers_agree(store_chunks(build, error), error) < 0)
        goto done;
    status = peers_agree(is_first ? finish_store(build, error) : 0, error);
done:
    (void)!close_draft(build, false, ERROR_IGNORED);
    (void)!destination_close(destination, ERROR_IGNORED);
    kv_close(build->draft, ERROR_IGNORED);
    return status;
}

int build_result(convert_job *job, convert_destination *destination, bool *has_work,
                 error_report *error)
{
    result_build build = {job, .destination = destination};
    int status = (job->to_native ? build_native : build_store)(&build, error);
    free(build.result.empty);
    *has_work = (peers_any(build.has_written) || destination->plan.resumes) && !build.is_wrong &&
                (!job->to_native || destination_progress(destination));
    return status;
}

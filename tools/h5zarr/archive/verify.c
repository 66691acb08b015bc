/* h5zarr verify */
#include "archive/archive.h"
#include "core/command.h"
#include "core/progress.h"
#include "storage/model/api/append.h"
#include "vol/core/id.h"

static void print_difference(void *count, const error_report *difference)
{
    progress_clear();
    command_fail(difference);
    ++*(size_t *)count;
}

/* xarray goes by it, and so would not see what has been compared. */
static int report_stale(const char *store, hid_t file, size_t *count, error_report *error)
{
    bool is_stale = false;
    if (source_is_store(file) &&
        model_append_is_hidden(handle_of_id(file)->file->model, &is_stale, error) < 0)
        return -1;
    if (is_stale) {
        error_format(error, ERROR_CORRUPT,
                     "the consolidated metadata of %s is stale; h5zarr consolidate renews it",
                     store);
        print_difference(count, error);
    }
    return 0;
}

static int verify(convert_job *job, const char *store, hid_t file, error_report *error)
{
    size_t count = 0;
    if (target_describe(job, store, file, error) < 0 ||
        target_verify(job, print_difference, &count, error) < 0 ||
        report_stale(store, file, &count, error) < 0)
        return -1;
    progress_clear();
    printf("%zu source%s compared; %zu difference%s\n", job->source_count,
           job->source_count == 1 ? "" : "s", count, count == 1 ? "" : "s");
    return count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int count, char **words)
{
    return archive_run(&(archive_command){"verify", false, verify}, count, words);
}

const command verify_command = {
    "verify", "compare a store with the files that it was made from",
    "Usage: h5zarr verify [OPTION...] SOURCE... STORE\n\n"
    "Finds each source in the store, and compares their decoded values. Names each source or\n"
    "variable that differs or is missing, and then exits with 1. The store may hold "
    "more.\n\n" ARCHIVE_OPTIONS_HELP "\nExample:\n"
    "  h5zarr verify 2024-03-*.nc s3://bucket/all.zarr\n",
    run};

#include "storage/model/parallel/transfer.h"

#include "storage/model/object/failure.h"
#include "storage/model/parallel/collective_write.h"
#include "storage/model/parallel/ranks.h"

bool model_file_is_parallel(const model_file *file)
{
    return ranks_are_in_use(file);
}

int model_file_set_atomic(model_file *file, bool atomic, error_report *error)
{
    if (ranks_begin_change(file, error) < 0)
        return -1;
    ranks_forget_chunks(file);
    file->is_atomic = atomic;
    return 0;
}

bool model_file_is_atomic(const model_file *file)
{
    return file->is_atomic;
}

/* Keeps the error of a call that has failed already. */
static int sync_datasets(const parallel_transfer *call, int status, error_report *error)
{
    for (size_t i = 0; i < call->dataset_count; i++)
        if (ranks_sync_dataset(call->dataset_at(call->datasets, i),
                               status < 0 ? ERROR_IGNORED : error) < 0)
            status = -1;
    return status;
}

static int transfer(const parallel_transfer *call, int status, error_report *error)
{
    if (status < 0)
        return -1;
    return (call->writing ? gather_write : gather_read)(call->transfers, call->count, error);
}

static int transfer_independently(model_file *file, const parallel_transfer *call, int status,
                                  error_report *error)
{
    if (file->is_atomic)
        status = sync_datasets(call, status, error);
    status = transfer(call, status, error);
    if (file->is_atomic)
        status = sync_datasets(call, status, error);
    /* Otherwise the other ranks would go on, with a store that lacks this rank's part. */
    if (status < 0 && call->writing)
        file_defer_failure(file, NULL, error);
    return status;
}

int model_parallel_transfer(const parallel_transfer *call, int status, error_report *error)
{
    model_file *file = call->dataset_at(call->datasets, 0)->file;
    if (!call->collective)
        return transfer_independently(file, call, status, error);
    if (call->writing) {
        if (ranks_agree(file, status, error) < 0)
            return -1;
        status = collective_write_run(file, call, error);
        return ranks_agree(file, sync_datasets(call, status, error), error);
    }
    if (file->writable && ranks_agree(file, sync_datasets(call, status, error), error) < 0)
        return -1;
    return ranks_agree(file, transfer(call, status, error), error);
}

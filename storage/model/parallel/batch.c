/* The root rank reserves and commits. The others wait for no lock. */
#include "storage/model/parallel/batch.h"

#include <stdlib.h>

typedef struct shared_batch {
    kv_store *store;
    const kv_batch_steps *steps;
    model_communicator *communicator;
    uint64_t *sent_numbers; /* these four have an item for each rank */
    uint64_t *numbers;
    byte_buffer *sent;
    byte_buffer *receipts;
    bool is_reserved;
} shared_batch;

/* The root rank gets every rank's number, and the others get zeros. */
static int send_to_root(shared_batch *batch, uint64_t number, error_report *error)
{
    model_communicator *communicator = batch->communicator;
    memset(batch->sent_numbers, 0, communicator->size * sizeof number);
    batch->sent_numbers[0] = number;
    return communicator->operations->exchange_sizes(communicator, batch->sent_numbers,
                                                    batch->numbers, error);
}

static int reserve(shared_batch *batch, uint64_t size, uint64_t *start, error_report *error)
{
    model_communicator *communicator = batch->communicator;
    uint64_t total = 0;
    int status = send_to_root(batch, size, error);
    for (unsigned rank = 0; rank < communicator->size; total += batch->numbers[rank++])
        batch->sent_numbers[rank] = total;
    if (status == 0 && total > 0) {
        status = batch->steps->reserve(batch->store, total, start, error);
        batch->is_reserved = status == 0;
    }
    for (unsigned rank = 0; rank < communicator->size; rank++)
        batch->sent_numbers[rank] += *start;
    if (communicator_agree(communicator, status, error) < 0 ||
        communicator->operations->exchange_sizes(communicator, batch->sent_numbers, batch->numbers,
                                                 error) < 0)
        return -1;
    *start = batch->numbers[0];
    return 0;
}

static int collect_receipts(shared_batch *batch, error_report *error)
{
    model_communicator *communicator = batch->communicator;
    int status = send_to_root(batch, batch->sent[0].size, error);
    for (unsigned rank = 0; rank < communicator->size && status == 0; rank++)
        status = buffer_reserve(&batch->receipts[rank],
                                batch->receipts[rank].size = batch->numbers[rank], error);
    if (communicator_agree(communicator, status, error) < 0)
        return -1;
    return communicator->operations->exchange_bytes(communicator, batch->sent, batch->receipts,
                                                    error);
}

static int write_shares(shared_batch *batch, kv_batch *puts, uint64_t size, error_report *error)
{
    uint64_t start = 0;
    if (reserve(batch, size, &start, error) < 0 ||
        communicator_agree(batch->communicator,
                           batch->steps->write(batch->store, puts, start, batch->sent, error),
                           error) < 0)
        return -1;
    return collect_receipts(batch, error);
}

int batch_store(model_file *file, int status, error_report *error)
{
    model_communicator *communicator = file->communicator;
    size_t count = communicator->size;
    uint64_t size, *numbers = calloc(2 * count, sizeof *numbers);
    byte_buffer *buffers = calloc(2 * count, sizeof *buffers);
    const kv_batch_steps *steps = kv_batch_steps_of(file->store);
    kv_batch *puts = steps->take(file->store, &size);
    if (status == 0 && (!numbers || !buffers))
        status = error_no_memory(error);
    if ((status = communicator_agree(communicator, status, error)) < 0 || !numbers || !buffers)
        goto done;
    shared_batch batch = {file->store,     steps,   communicator,    numbers,
                          numbers + count, buffers, buffers + count, false};
    status = write_shares(&batch, puts, size, error);
    if (batch.is_reserved && steps->commit(file->store, batch.receipts, status < 0 ? 0 : count,
                                           status < 0 ? ERROR_IGNORED : error) < 0)
        status = -1;
    if ((status = communicator_agree(communicator, status, error)) < 0)
        error_prepend(error, "cannot write to %s", kv_location(file->store));
done:
    steps->free(puts);
    for (size_t i = 0; buffers && i < 2 * count; i++)
        buffer_free(&buffers[i]);
    free(buffers);
    free(numbers);
    return status;
}

/* Reading past damage. */
#include "storage/gather/array.h"

/* Nothing that such a read decodes may stay in the cache, where others would take it for sound. */
static void set_salvage(gather_array *array, gather_salvage *salvage)
{
    gather_forget(array);
    array->salvage = salvage;
    /* The ways to read part of an uncompressed chunk know nothing of it. */
    array->raw = !salvage && !array->variable && chain_is_identity(array->metadata->chain);
}

int gather_read_damaged(gather_transfer *transfer, gather_salvage *salvage, error_report *error)
{
    if (gather_flush(&transfer->array, 1, error) < 0)
        return -1;
    set_salvage(transfer->array, salvage);
    int status = gather_read(transfer, 1, error);
    set_salvage(transfer->array, NULL);
    return status;
}

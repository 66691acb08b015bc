/* H5Pset_edc_check and H5Pset_filter_callback. They matter only once a read has met damage, so only
 * then is the transfer list asked, and the read tried again. */
#include "vol/dataset/transfer.h"

#include <stdlib.h>

/* The private property "filter_cb", which has no getter. */
typedef struct filter_callback {
    H5Z_filter_func_t function;
    void *context;
} filter_callback;

/* The one that native HDF5 would undo first, after any checksum. */
static H5Z_filter_t compressor_of(const model_object *dataset)
{
    const model_properties *properties = model_object_properties(dataset);
    for (size_t i = properties->filter_count; i-- > 0;)
        if (properties->filters[i].id != H5Z_FILTER_FLETCHER32)
            return (H5Z_filter_t)properties->filters[i].id;
    return H5Z_FILTER_DEFLATE;
}

static filter_callback callback_of(hid_t list)
{
    filter_callback callback = {0};
    size_t size;
    if (H5Pget_size(list, "filter_cb", &size) < 0 || size != sizeof callback ||
        H5Pget(list, "filter_cb", &callback) < 0)
        callback.function = NULL;
    return callback;
}

bool transfer_may_salvage(hid_t list)
{
    return list != H5P_DEFAULT &&
           (H5Pget_edc_check(list) == H5Z_DISABLE_EDC || callback_of(list).function);
}

int transfer_salvage(const vol_handle *dataset, hid_t list, gather_transfer *transfer,
                     error_report *error)
{
    filter_callback callback = callback_of(list);
    gather_salvage salvage = {.skips_checksums = H5Pget_edc_check(list) == H5Z_DISABLE_EDC,
                              .lists_damage = callback.function != NULL};
    int status = gather_read_damaged(transfer, &salvage, error);
    for (damaged_chunk *chunk = salvage.damage, *next; chunk; chunk = next) {
        H5Z_filter_t filter =
            chunk->decodes ? H5Z_FILTER_FLETCHER32 : compressor_of(dataset->object);
        if (status == 0 && callback.function &&
            callback.function(filter, chunk->bytes, chunk->size, callback.context) == H5Z_CB_FAIL) {
            *error = chunk->cause;
            transfer->failed = true;
            status = -1;
        }
        next = chunk->next;
        free(chunk);
    }
    return status;
}

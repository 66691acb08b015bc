/* Ranges of one version of the archive. */
#include "storage/kv/cloud/zip/internal.h"

bool piece_holds(const zip_piece *piece, uint64_t offset, uint64_t size)
{
    return size == 0 || (offset >= piece->offset && size <= piece->bytes.size &&
                         offset - piece->offset <= piece->bytes.size - size);
}

static int ends_early(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "the zip archive is cut short");
}

int piece_read(void *piece, uint64_t offset, void *bytes, size_t size, error_report *error)
{
    const zip_piece *from = piece;
    if (!piece_holds(from, offset, size))
        return ends_early(error);
    if (size > 0)
        memcpy(bytes, from->bytes.data + (offset - from->offset), size);
    return 0;
}

zip_piece *range_find(remote_zip *zip, uint64_t offset, uint64_t size)
{
    if (piece_holds(&zip->head, offset, size))
        return &zip->head;
    return piece_holds(&zip->tail, offset, size) ? &zip->tail : NULL;
}

kv_request range_request(const remote_zip *zip, uint64_t offset, uint64_t size)
{
    return (kv_request){.operation = KV_GET_RANGE,
                        .key = "",
                        .condition = KV_IF_VERSION,
                        .offset = offset,
                        .limit = size,
                        .version = zip->version,
                        .is_step = true};
}

int range_take(const remote_zip *zip, kv_request *request, zip_piece *piece, error_report *error)
{
    buffer_free(&piece->bytes);
    *piece = (zip_piece){request->offset, request->body};
    if (request->status == KV_FAILED) {
        *error = request->error;
        return -1;
    }
    /* The size tells of most changes where a server gives no version. */
    if (request->status != KV_OK || request->object_size != zip->size)
        return error_set(error, ERROR_IO,
                         "the zip archive has been replaced or removed since it was opened");
    return piece->bytes.size < request->limit ? ends_early(error) : 0;
}

#include "storage/kv/reference/decompress.h"

#include "common/arithmetic.h"

#include <inttypes.h>
#include <zstd.h>

static int decompress(ZSTD_DCtx *context, byte_view frames, uint64_t limit, byte_buffer *plain,
                      error_report *error)
{
    ZSTD_inBuffer input = {frames.data, frames.size, 0};
    for (size_t wanted = 1; wanted > 0 || input.pos < input.size;) {
        size_t room = lesser(ZSTD_DStreamOutSize(), limit + 1 - plain->size);
        if (buffer_reserve(plain, plain->size + room, error) < 0)
            return -1;
        ZSTD_outBuffer output = {plain->data + plain->size, room, 0};
        wanted = ZSTD_decompressStream(context, &output, &input);
        if (ZSTD_isError(wanted))
            return error_set(error, ERROR_CORRUPT, "its zstd data is damaged: %s",
                             ZSTD_getErrorName(wanted));
        plain->size += output.pos;
        if (plain->size > limit)
            return error_set(error, ERROR_CORRUPT,
                             "its content is larger than the limit of %" PRIu64 " MiB",
                             limit >> 20);
        if (wanted > 0 && input.pos == input.size && output.pos < room)
            return error_set(error, ERROR_CORRUPT, "it is cut short");
    }
    return 0;
}

int reference_decompress(byte_view frames, uint64_t limit, byte_buffer *plain, error_report *error)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    int status =
        context ? decompress(context, frames, limit, plain, error) : error_no_memory(error);
    ZSTD_freeDCtx(context);
    return status;
}

/* Files of references that are compressed whole, in frames that need not tell their size. */
#ifndef STORAGE_KV_REFERENCE_DECOMPRESS_H
#define STORAGE_KV_REFERENCE_DECOMPRESS_H

#include "common/buffer.h"

#define MAX_DECOMPRESSED_SIZE (UINT64_C(2) << 30)

/* Fills the empty `plain`. After a failure it has what came before, which may pass `limit`. */
MUST_CHECK int reference_decompress(byte_view frames, uint64_t limit, byte_buffer *plain,
                                    error_report *error);

#endif

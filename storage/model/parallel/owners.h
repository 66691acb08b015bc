/* Which rank stores each chunk or shard of a collective write, and in which round. */
#ifndef STORAGE_MODEL_PARALLEL_OWNERS_H
#define STORAGE_MODEL_PARALLEL_OWNERS_H

#include "common/limits.h"
#include "storage/model/object/communicator.h"

/* Names a stored object: a chunk, or a shard. Only the first `size` bytes are used, and sent. */
typedef struct object_name {
    uint64_t size;
    uint64_t token;
    uint64_t object_bytes;
    uint64_t position[MAX_RANK];
} object_name;

enum {
    UNSHARED = -1
};

typedef struct assignment {
    int32_t owner; /* UNSHARED when only one rank touches the object */
    int32_t round; /* 0 for an unshared object */
} assignment;

/* Takes the names that each rank sent, and appends to its reply an assignment for each, in order.
 */
MUST_CHECK int owners_assign(const model_communicator *communicator, const byte_buffer *names,
                             uint64_t round_bytes, byte_buffer *replies, error_report *error);

#endif

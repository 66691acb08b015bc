/* The layout of a shard: encoded inner chunks, and an index of them in C order. Does no I/O. */
#ifndef CODECS_SHARD_H
#define CODECS_SHARD_H

#include "codecs/chain.h"

typedef struct shard_layout {
    uint64_t chunk_count;
    uint64_t index_size; /* encoded */
    bool index_at_end;
    bool index_is_big_endian;
    codec_chain *index_chain;
} shard_layout;

#define SHARD_KEYS "chunk_shape codecs index_codecs index_location"

/* Reads the sharding codec's configuration, for shards of the given form. Gives the layout, the
 * form of an inner chunk and its chain. The caller frees both chains, after a failure too. */
MUST_CHECK int shard_parse(const json *configuration, const chunk_form *form, shard_layout *layout,
                           chunk_form *inner, codec_chain **inner_chain, error_report *error);

#define SHARD_ABSENT UINT64_MAX

typedef struct shard_entry {
    uint64_t offset; /* SHARD_ABSENT when the chunk is not stored */
    uint64_t size;
} shard_entry;

/* Decodes an index into `chunk_count` entries, each checked to lie inside the shard. */
MUST_CHECK int shard_decode_index(const shard_layout *layout, byte_view index, uint64_t shard_size,
                                  shard_entry *entries, error_report *error);
/* Points `chunk_count` views at the chunks of a whole shard. An absent one gets NULL data. */
MUST_CHECK int shard_split(const shard_layout *layout, byte_view shard, byte_view *chunks,
                           error_report *error);
/* The reverse: fills the empty `shard`. A chunk whose data is SHARD_BLANK gets its room, which the
 * caller then fills. */
extern const uint8_t SHARD_BLANK[];
MUST_CHECK int shard_join(const shard_layout *layout, const byte_view *chunks, byte_buffer *shard,
                          error_report *error);

#endif

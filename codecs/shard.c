#include "codecs/shard.h"
#include "codecs/codec.h"

#include <inttypes.h>
#include <stdlib.h>

/* So that an index, like a metadata document, fits in MAX_DOCUMENT_SIZE. */
#define MAX_INNER_CHUNKS (MAX_DOCUMENT_SIZE / sizeof(shard_entry))

static int bad_setting(const char *key, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "codec sharding_indexed has a missing or invalid \"%s\"",
                     key);
}

static int read_grid(const json *shape, const chunk_form *form, chunk_form *inner,
                     chunk_form *index, uint64_t *count, error_report *error)
{
    if (json_kind_of(shape) != JSON_ARRAY || json_count(shape) != form->rank ||
        form->rank > MAX_RANK)
        return bad_setting("chunk_shape", error);
    *count = 1;
    unsigned axis = 0;
    for (const json *item = json_first(shape); item; item = json_next(item), axis++) {
        uint64_t *length = &inner->shape[axis];
        if (!json_to_uint64(item, length) || *length == 0 || form->shape[axis] % *length != 0)
            return bad_setting("chunk_shape", error);
        index->shape[axis] = form->shape[axis] / *length;
        if (__builtin_mul_overflow(*count, index->shape[axis], count) || *count > MAX_INNER_CHUNKS)
            return error_set(error, ERROR_UNSUPPORTED, "a shard is over the limit of %d chunks",
                             (int)MAX_INNER_CHUNKS);
    }
    index->shape[axis] = 2;
    index->rank = axis + 1;
    return 0;
}

int shard_parse(const json *configuration, const chunk_form *form, shard_layout *layout,
                chunk_form *inner, codec_chain **inner_chain, error_report *error)
{
    const json *index_codecs = json_get(configuration, "index_codecs");
    const json *location = json_get(configuration, "index_location");
    *layout = (shard_layout){.index_at_end = !json_is_text(location, "start"),
                             .index_is_big_endian = codecs_are_big_endian(index_codecs)};
    *inner = *form;
    *inner_chain = NULL;
    static const uint64_t absent = SHARD_ABSENT;
    chunk_form index = {.element_size = sizeof absent,
                        .number = {'u', sizeof absent, layout->index_is_big_endian},
                        .fill = {(const uint8_t *)&absent, sizeof absent}};
    if (location && layout->index_at_end && !json_is_text(location, "end"))
        return bad_setting("index_location", error);
    if (read_grid(json_get(configuration, "chunk_shape"), form, inner, &index, &layout->chunk_count,
                  error) < 0 ||
        chain_parse(index_codecs, &index, &layout->index_chain, error) < 0)
        return -1;
    if (!chain_has_fixed_size(layout->index_chain))
        return bad_setting("index_codecs", error);
    layout->index_size = chain_encoded_limit(layout->index_chain);
    return chain_parse(json_get(configuration, "codecs"), inner, inner_chain, error);
}

/* Converts either way between the host's byte order and the index's. */
static shard_entry in_index_order(const shard_layout *layout, shard_entry entry)
{
    if (layout->index_is_big_endian)
        return (shard_entry){htobe64(entry.offset), htobe64(entry.size)};
    return (shard_entry){htole64(entry.offset), htole64(entry.size)};
}

int shard_decode_index(const shard_layout *layout, byte_view index, uint64_t shard_size,
                       shard_entry *entries, error_report *error)
{
    if (index.size != layout->index_size || shard_size < index.size)
        return error_set(error, ERROR_CORRUPT, "is too short to hold its shard index");
    codec_scratch scratch = {0};
    int status = chain_decode(layout->index_chain, index, entries, &scratch, error);
    codec_scratch_free(&scratch);
    if (status < 0)
        return error_set(error, error->kind, "has a shard index that %s", error->message);

    uint64_t start = layout->index_at_end ? 0 : index.size, end = start + shard_size - index.size;
    for (uint64_t i = 0; i < layout->chunk_count; i++) {
        shard_entry entry = entries[i] = in_index_order(layout, entries[i]);
        if (entry.offset == SHARD_ABSENT && entry.size == SHARD_ABSENT)
            continue;
        if (entry.offset < start || entry.offset >= end || entry.size > end - entry.offset)
            return error_set(
                error, ERROR_CORRUPT,
                "has a shard index that puts inner chunk %" PRIu64 " outside the shard's data", i);
    }
    return 0;
}

int shard_split(const shard_layout *layout, byte_view shard, byte_view *chunks, error_report *error)
{
    if (shard.size < layout->index_size)
        return error_set(error, ERROR_CORRUPT, "is too short to hold its shard index");
    shard_entry *entries = calloc(layout->chunk_count, sizeof *entries);
    if (!entries)
        return error_no_memory(error);
    byte_view index = {shard.data + (layout->index_at_end ? shard.size - layout->index_size : 0),
                       layout->index_size};
    int status = shard_decode_index(layout, index, shard.size, entries, error);
    if (status < 0)
        goto done;
    for (uint64_t i = 0; i < layout->chunk_count; i++)
        chunks[i] = entries[i].offset == SHARD_ABSENT
                        ? (byte_view){0}
                        : (byte_view){shard.data + entries[i].offset, entries[i].size};
done:
    free(entries);
    return status;
}

const uint8_t SHARD_BLANK[1];

/* `shard` already has the capacity for the chunks and the index. */
static int assemble(const shard_layout *layout, const byte_view *chunks, byte_view index,
                    byte_buffer *shard, error_report *error)
{
    if (!layout->index_at_end && buffer_append(shard, index.data, index.size, error) < 0)
        return -1;
    for (uint64_t i = 0; i < layout->chunk_count; i++) {
        if (chunks[i].data == SHARD_BLANK)
            shard->size += chunks[i].size;
        else if (chunks[i].data && buffer_append(shard, chunks[i].data, chunks[i].size, error) < 0)
            return -1;
    }
    return layout->index_at_end ? buffer_append(shard, index.data, index.size, error) : 0;
}

int shard_join(const shard_layout *layout, const byte_view *chunks, byte_buffer *shard,
               error_report *error)
{
    shard_entry *entries = calloc(layout->chunk_count, sizeof *entries);
    if (!entries)
        return error_no_memory(error);
    uint64_t start = layout->index_at_end ? 0 : layout->index_size, size = 0;
    for (uint64_t i = 0; i < layout->chunk_count; i++) {
        entries[i] = chunks[i].data
                         ? in_index_order(layout, (shard_entry){start + size, chunks[i].size})
                         : (shard_entry){SHARD_ABSENT, SHARD_ABSENT};
        size += chunks[i].data ? chunks[i].size : 0;
    }
    codec_scratch scratch = {0};
    byte_view index;
    int status = -1;
    if (chain_encode(layout->index_chain, entries, &index, &scratch, error) < 0 ||
        buffer_reserve(shard, size + index.size, error) < 0)
        goto done;
    status = assemble(layout, chunks, index, shard, error);
done:
    codec_scratch_free(&scratch);
    free(entries);
    return status;
}

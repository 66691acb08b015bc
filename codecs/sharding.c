/* sharding_indexed as one codec of a chain, which takes a shard whole. Only sharding that is nested
 * or lies among other codecs comes this way. A shard holds chains, so this file and chain.c call
 * each other. */
#include "codecs/box.h"
#include "codecs/codec.h"
#include "codecs/shard.h"

#include <stdlib.h>

typedef struct settings {
    shard_layout layout;
    chunk_form inner;
    codec_chain *chain;
    size_t inner_size;
    size_t strides[MAX_RANK], inner_strides[MAX_RANK];
} settings;

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    if (shard_parse(configuration, &self->decoded.chunk, &own->layout, &own->inner, &own->chain,
                    error) < 0)
        return -1;
    own->inner_size = self->decoded.size / own->layout.chunk_count;
    box_strides(&self->decoded.chunk, own->strides);
    box_strides(&own->inner, own->inner_strides);
    /* A writer may leave unused bytes between chunks. */
    self->encoded = (codec_form){.chunk.element_size = 1, .size = 2 * MAX_CHUNK_SIZE};
    return 0;
}

static void clear(codec *self)
{
    settings *own = self->settings;
    chain_free(own->chain);
    chain_free(own->layout.index_chain);
}

/* Where an inner chunk starts in the decoded shard. */
static size_t corner(const codec *self, uint64_t index)
{
    const settings *own = self->settings;
    size_t offset = 0;
    for (unsigned axis = own->inner.rank; axis-- > 0;) {
        uint64_t count = self->decoded.chunk.shape[axis] / own->inner.shape[axis];
        offset += index % count * own->inner.shape[axis] * own->strides[axis];
        index /= count;
    }
    return offset;
}

/* Copies the bytes of views that the next inner chunk would overwrite. `kept` may move as it grows,
 * so point_views sets the views' pointers only after the last copy. */
static int keep_values(const byte_view *views, size_t count, byte_buffer *kept, error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        if (kept->size + views[i].size > MAX_CHUNK_SIZE)
            return error_set(error, ERROR_UNSUPPORTED, "is over the limit of %d GiB for a chunk",
                             (int)(MAX_CHUNK_SIZE >> 30));
        if (buffer_append(kept, views[i].data, views[i].size, error) < 0)
            return -1;
    }
    return 0;
}

static const uint8_t *point_views(byte_view *views, size_t count, const uint8_t *bytes)
{
    for (size_t i = 0; i < count; i++) {
        if (views[i].data) {
            views[i].data = bytes;
            bytes += views[i].size;
        }
    }
    return bytes;
}

static void point_values(const codec *self, const byte_view *chunks, uint8_t *output,
                         struct codec_contexts *contexts)
{
    const settings *own = self->settings;
    uint8_t *block = contexts->block.data;
    const uint8_t *bytes = contexts->values.data;
    for (uint64_t i = 0; i < own->layout.chunk_count; i++) {
        if (!chunks[i].data)
            continue;
        box_copy(&own->inner, block, own->inner_strides, output + corner(self, i), own->strides);
        bytes = point_views((byte_view *)block, own->inner_size / sizeof(byte_view), bytes);
        box_copy(&own->inner, output + corner(self, i), own->strides, block, own->inner_strides);
    }
}

static int decode_chunks(const codec *self, const byte_view *chunks, uint8_t *output,
                         struct codec_contexts *contexts, error_report *error)
{
    static const size_t no_strides[MAX_RANK];
    const settings *own = self->settings;
    const chunk_form *inner = &own->inner;
    const uint8_t *fill = inner->is_variable ? (const uint8_t *)&inner->fill : inner->fill.data;
    uint8_t *block = contexts->block.data;
    contexts->values.size = 0;
    for (uint64_t i = 0; i < own->layout.chunk_count; i++) {
        if (!chunks[i].data) {
            box_copy(inner, output + corner(self, i), own->strides, fill, no_strides);
            continue;
        }
        if (chain_decode(own->chain, chunks[i], block, &contexts->inner, error) < 0 ||
            (inner->is_variable &&
             keep_values((byte_view *)block, own->inner_size / sizeof(byte_view), &contexts->values,
                         error) < 0))
            return -1;
        box_copy(inner, output + corner(self, i), own->strides, block, own->inner_strides);
    }
    if (inner->is_variable)
        point_values(self, chunks, output, contexts);
    return 0;
}

/* Makes room for one decoded inner chunk, and gives a view for each encoded one. */
static byte_view *prepare(const settings *own, codec_step *step, error_report *error)
{
    struct codec_contexts *contexts = step_contexts(step, error);
    if (!contexts || buffer_reserve(&contexts->block, own->inner_size, error) < 0)
        return NULL;
    byte_view *chunks = calloc(own->layout.chunk_count, sizeof *chunks);
    if (!chunks)
        error_no_memory(error);
    return chunks;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    int status = -1;
    byte_view *chunks = prepare(own, step, error);
    if (!chunks || shard_split(&own->layout, step->data, chunks, error) < 0)
        goto done;
    uint8_t *output = step_output(step, self->decoded.size, error);
    if (output)
        status = decode_chunks(self, chunks, output, step->scratch->contexts, error);
done:
    free(chunks);
    return status;
}

static bool is_all_fill(const codec *self, const uint8_t *block)
{
    const settings *own = self->settings;
    for (size_t at = 0; at < own->inner_size; at += own->inner.element_size) {
        byte_view element = {block + at, own->inner.element_size};
        if (own->inner.is_variable)
            memcpy(&element, block + at, sizeof element);
        if (!codec_is_fill(self, element.data, element.size))
            return false;
    }
    return true;
}

static int encode_chunks(const codec *self, const codec_step *step, byte_view *chunks,
                         byte_buffer *kept, error_report *error)
{
    const settings *own = self->settings;
    struct codec_contexts *contexts = step->scratch->contexts;
    uint8_t *block = contexts->block.data;
    for (uint64_t i = 0; i < own->layout.chunk_count; i++) {
        box_copy(&own->inner, block, own->inner_strides, step->data.data + corner(self, i),
                 own->strides);
        if (!is_all_fill(self, block) &&
            (chain_encode(own->chain, block, &chunks[i], &contexts->inner, error) < 0 ||
             keep_values(&chunks[i], 1, kept, error) < 0))
            return -1;
    }
    point_views(chunks, own->layout.chunk_count, kept->data);
    return 0;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    byte_buffer kept = {0}, *shard = step_output_buffer(step);
    int status = -1;
    byte_view *chunks = prepare(own, step, error);
    if (!chunks || encode_chunks(self, step, chunks, &kept, error) < 0)
        goto done;
    shard->size = 0;
    status = shard_join(&own->layout, chunks, shard, error);
    step->data = buffer_view(shard);
done:
    buffer_free(&kept);
    free(chunks);
    return status;
}

const codec_class sharding_codec = {"sharding_indexed",
                                    SHARD_KEYS,
                                    CODEC_ARRAY_TO_BYTES,
                                    sizeof(settings),
                                    configure,
                                    decode,
                                    encode,
                                    clear};

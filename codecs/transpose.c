/* Axis i of the encoded array is axis order[i] of the decoded one. */
#include "codecs/box.h"
#include "codecs/codec.h"

typedef struct settings {
    unsigned order[MAX_RANK + 1];
} settings;

/* "C" and "F" are version 2's spelling, and that of early version 3 stores. */
static bool read_order(const json *stated, unsigned rank, unsigned *order)
{
    if (json_is_text(stated, "C") || json_is_text(stated, "F")) {
        for (unsigned i = 0; i < rank; i++)
            order[i] = json_is_text(stated, "C") ? i : rank - 1 - i;
        return true;
    }
    if (json_kind_of(stated) != JSON_ARRAY || json_count(stated) != rank)
        return false;
    uint64_t seen = 0, axis;
    JSON_EACH (item, stated) {
        if (!json_to_uint64(item, &axis) || axis >= rank || seen >> axis & 1)
            return false;
        seen |= UINT64_C(1) << axis;
        *order++ = (unsigned)axis;
    }
    return true;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    const chunk_form *decoded = &self->decoded.chunk;
    if (!read_order(json_get(configuration, "order"), decoded->rank, own->order))
        return codec_bad_setting(self, "order", error);
    self->is_identity = true;
    for (unsigned i = 0; i < decoded->rank; i++) {
        self->encoded.chunk.shape[i] = decoded->shape[own->order[i]];
        self->is_identity &= own->order[i] == i;
    }
    return 0;
}

/* Both directions write sequentially and read with strides, which is faster than the reverse. */
static int transpose(const codec *self, codec_step *step, bool is_encoding, error_report *error)
{
    const settings *own = self->settings;
    const chunk_form *from = is_encoding ? &self->decoded.chunk : &self->encoded.chunk;
    const chunk_form *to = is_encoding ? &self->encoded.chunk : &self->decoded.chunk;
    size_t from_strides[MAX_RANK + 1], to_strides[MAX_RANK + 1], permuted[MAX_RANK + 1];
    box_strides(from, from_strides);
    box_strides(to, to_strides);
    for (unsigned i = 0; i < from->rank; i++)
        permuted[is_encoding ? i : own->order[i]] = from_strides[is_encoding ? own->order[i] : i];

    byte_view input = step->data;
    uint8_t *output = step_output(step, input.size, error);
    if (output)
        box_copy(to, output, to_strides, input.data, permuted);
    return output ? 0 : -1;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return transpose(self, step, false, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return transpose(self, step, true, error);
}

const codec_class transpose_codec = {
    "transpose", "order", CODEC_ARRAY_TO_ARRAY, sizeof(settings), configure, decode, encode, NULL};

/* numcodecs' JSON: a list of the chunk's rows, then NumPy's name for the type, then the shape.
 *
 * An object that is not a string decodes to its JSON text. Encoding could not tell the two apart,
 * and would turn the rest of a chunk into strings, so there is none. */
#include "codecs/codec.h"

typedef struct reader {
    const codec *self;
    uint8_t *next, *end;
    byte_buffer *values; /* may move as it grows, so the views get their pointers last */
    error_report *error;
} reader;

static int configure(codec *self, const json *configuration, error_report *error)
{
    static const char *const encodings[] = {"utf-8", "utf8", "UTF-8", "ascii", NULL};
    int encoding = 0;
    if (self->format != 2 || !(self->decoded.chunk.is_variable || self->decoded.chunk.number.kind))
        return codec_bad_type(self, error);
    self->encoded = (codec_form){.chunk.element_size = 1, .size = MAX_DOCUMENT_SIZE};
    return codec_choice(self, configuration, "encoding", encodings, &encoding, error);
}

static int read_element(reader *in, const json *item)
{
    const chunk_form *form = &in->self->decoded.chunk;
    uint8_t *element = in->next;
    if (element == in->end)
        return codec_damaged(in->self, in->error);
    in->next += form->element_size;
    if (!form->is_variable)
        return number_from_json(form->number, item, element) ? 0
                                                             : codec_damaged(in->self, in->error);
    size_t start = in->values->size;
    if ((json_kind_of(item) == JSON_STRING ? json_bytes : json_print)(item, in->values, in->error) <
        0)
        return -1;
    memcpy(element, &(byte_view){NULL, in->values->size - start}, sizeof(byte_view));
    return 0;
}

/* Reads the `count` rows from `row` on. `length` is their axis's entry in the shape. */
static int read_rows(reader *in, const json *row, size_t count, const json *length)
{
    uint64_t stated = 1;
    if ((length && !json_to_uint64(length, &stated)) || stated != count)
        return codec_damaged(in->self, in->error);
    const json *inner = json_next(length);
    for (; count > 0; count--, row = json_next(row)) {
        if (inner && json_kind_of(row) != JSON_ARRAY)
            return codec_damaged(in->self, in->error);
        if ((inner ? read_rows(in, json_first(row), json_count(row), inner)
                   : read_element(in, row)) < 0)
            return -1;
    }
    return 0;
}

static int read_chunk(reader *in, const json *items)
{
    const json *shape = NULL;
    JSON_EACH (item, items)
        shape = item;
    if (json_kind_of(items) != JSON_ARRAY || json_count(items) < 3 ||
        json_kind_of(shape) != JSON_ARRAY)
        return codec_damaged(in->self, in->error);
    if (read_rows(in, json_first(items), json_count(items) - 2, json_first(shape)) < 0)
        return -1;
    return in->next == in->end ? 0 : codec_damaged(in->self, in->error);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    json *items;
    byte_view text = step->data;
    struct codec_contexts *contexts = step_contexts(step, error);
    uint8_t *output = contexts ? step_output(step, self->decoded.size, error) : NULL;
    if (!output || buffer_reserve(&contexts->values, text.size, error) < 0)
        return -1;
    if (json_parse(text, &items, error) < 0)
        return error->kind == ERROR_NO_MEMORY ? -1 : codec_damaged(self, error);
    contexts->values.size = 0;
    int status = read_chunk(
        &(reader){self, output, output + self->decoded.size, &contexts->values, error}, items);
    json_free(items);
    if (status < 0 || !self->decoded.chunk.is_variable)
        return status;
    const uint8_t *bytes = contexts->values.data;
    byte_view *views = (byte_view *)output;
    for (size_t i = 0; i < self->decoded.size / sizeof *views; bytes += views[i++].size)
        views[i].data = bytes;
    return 0;
}

const codec_class json2_codec = {.name = "json2",
                                 .keys = "encoding skipkeys ensure_ascii check_circular allow_nan "
                                         "sort_keys indent separators strict",
                                 .role = CODEC_ARRAY_TO_BYTES,
                                 .configure = configure,
                                 .decode = decode};

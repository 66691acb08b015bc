/* Kerchunk's codec for HDF5's strings of variable length. A chunk holds their 16-byte IDs in the
 * file's heap, and the setting `id_map` gives the text of each, or one text for all. It is only
 * read. */
#include "codecs/codec.h"
#include "common/map.h"

#include <stdlib.h>

enum {
    ID_SIZE = 16
};

typedef struct heap_string {
    byte_buffer id;
    byte_buffer text;
} heap_string;

typedef struct settings {
    heap_string *strings;
    size_t count;
    hash_map by_id;
    bool is_mapped; /* or else the first string stands for all */
} settings;

static int read_strings(codec *self, const json *map, error_report *error)
{
    settings *own = self->settings;
    own->is_mapped = json_kind_of(map) == JSON_OBJECT;
    if (!(own->strings = calloc(json_count(map) + 1, sizeof *own->strings)))
        return error_no_memory(error);
    if (!own->is_mapped) {
        byte_buffer *text = &own->strings[own->count++].text;
        return json_kind_of(map) <= JSON_NULL ? buffer_append(text, "", 0, error)
                                              : json_bytes(map, text, error);
    }
    JSON_EACH (member, map) {
        heap_string *string = &own->strings[own->count++];
        if (json_key_bytes(member, &string->id, error) < 0 ||
            json_bytes(member, &string->text, error) < 0 ||
            map_put(&own->by_id, string->id.data, string->id.size, string, error) < 0)
            return -1;
    }
    return 0;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    const chunk_form *form = &self->decoded.chunk;
    if (!json_is_text(json_get(configuration, "dtype"), "S16"))
        return codec_bad_setting(self, "dtype", error);
    if (self->format != 2 || !form->is_variable || !self->decoded.is_exact)
        return codec_bad_type(self, error);
    self->encoded = (codec_form){
        {.element_size = ID_SIZE}, self->decoded.size / form->element_size * ID_SIZE, true};
    return read_strings(self, json_get(configuration, "id_map"), error);
}

static void clear(codec *self)
{
    settings *own = self->settings;
    for (size_t i = 0; i < own->count; i++) {
        buffer_free(&own->strings[i].id);
        buffer_free(&own->strings[i].text);
    }
    free(own->strings);
    map_free(&own->by_id);
}

/* NumPy drops the zeros at the end of an ID. One of all zeros was never written. */
static int decode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    byte_view ids = step->data;
    uint8_t *output = step_output(step, self->decoded.size, error);
    if (!output)
        return -1;
    for (size_t at = 0; at < ids.size; at += ID_SIZE, output += sizeof(byte_view)) {
        size_t size = ID_SIZE;
        while (size > 0 && ids.data[at + size - 1] == 0)
            size--;
        const heap_string *string =
            own->is_mapped ? map_get(&own->by_id, ids.data + at, size) : own->strings;
        if (!string && size > 0)
            return codec_damaged(self, error);
        byte_view text = string ? buffer_view(&string->text) : view_of_text("");
        memcpy(output, &text, sizeof text);
    }
    return 0;
}

const codec_class hdf_strings_codec = {.name = "fill_hdf_strings",
                                       .keys = "dtype id_map",
                                       .role = CODEC_ARRAY_TO_BYTES,
                                       .settings_size = sizeof(settings),
                                       .configure = configure,
                                       .decode = decode,
                                       .clear = clear};

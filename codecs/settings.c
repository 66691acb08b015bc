/* What codecs share in reading their configuration. */
#include "codecs/codec.h"

int codec_bad_setting(const codec *self, const char *key, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "codec %s has a missing or invalid \"%s\"",
                     self->class->name, key);
}

int codec_bad_type(const codec *self, error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "codec %s is not supported for this data type",
                     self->class->name);
}

static const json *find_setting(const json *configuration, const char *key)
{
    const json *setting = json_get(configuration, key);
    return json_kind_of(setting) == JSON_NULL ? NULL : setting;
}

int codec_integer(const codec *self, const json *configuration, const char *key, int64_t lowest,
                  int64_t highest, int *value, error_report *error)
{
    const json *setting = find_setting(configuration, key);
    int64_t number = *value;
    /* NCZarr quotes its numbers. */
    number_type type = {'i', sizeof number, false};
    uint8_t stored[sizeof number];
    if (setting && !number_from_json(type, setting, stored))
        return codec_bad_setting(self, key, error);
    if (setting)
        number = (int64_t)number_load_bits(type, stored);
    if (number < lowest || number > highest)
        return codec_bad_setting(self, key, error);
    *value = (int)number;
    return 0;
}

static int position_in(const char *const *list, const char *text)
{
    for (int i = 0; text && list[i]; i++)
        if (strcmp(list[i], text) == 0)
            return i;
    return -1;
}

int codec_choice(const codec *self, const json *configuration, const char *key,
                 const char *const *choices, int *value, error_report *error)
{
    const json *setting = find_setting(configuration, key);
    if (setting)
        *value = position_in(choices, json_text(setting));
    return *value < 0 ? codec_bad_setting(self, key, error) : 0;
}

void codec_compresses(codec *self)
{
    /* Room for any encoder's worst case, not only ours, and for padding up to a disk block. */
    self->encoded.size += self->encoded.size / 4 + 65536;
    self->encoded.is_exact = false;
}

int codec_converts(codec *self, number_type from, number_type to, error_report *error)
{
    const codec_form *decoded = &self->decoded;
    chunk_form *chunk = &self->encoded.chunk;
    if (chunk->is_variable || !decoded->is_exact || decoded->size % from.size != 0 ||
        (self->format == 3 && from.size != chunk->element_size))
        return codec_bad_type(self, error);
    self->from = from;
    self->to = to;
    self->encoded.size = decoded->size / from.size * to.size;
    if (chunk->number.kind && chunk->fill.size == chunk->number.size)
        number_store(to, self->encoded_fill, number_load(chunk->number, chunk->fill.data));
    chunk->fill = (byte_view){self->encoded_fill, to.size};
    chunk->number = chunk->part = to;
    chunk->part_bits = 8 * to.size;
    chunk->element_size = to.size;
    return 0;
}

int codec_filter_types(codec *self, const json *configuration, error_report *error)
{
    const json *dtype = find_setting(configuration, "dtype");
    const json *astype = find_setting(configuration, "astype");
    number_type from = self->decoded.chunk.number;
    if (dtype ? !number_type_parse(json_text(dtype), &from) : !from.kind)
        return codec_bad_type(self, error);
    number_type to = from;
    if (astype && !number_type_parse(json_text(astype), &to))
        return codec_bad_type(self, error);
    /* In Zarr 3 only the bytes codec sets the byte order. */
    if (self->format == 3)
        from.big_endian = to.big_endian = self->decoded.chunk.number.big_endian;
    return codec_converts(self, from, to, error);
}

int codec_encode_fill(codec *self, error_report *error)
{
    codec_scratch scratch = {0};
    codec_step step = {self->decoded.chunk.fill, NULL, &scratch};
    int status = self->class->encode(self, &step, error);
    if (status < 0) {
        if (error->kind != ERROR_NO_MEMORY)
            error_format(error, ERROR_CORRUPT, "codec %s cannot encode the fill value",
                         self->class->name);
        goto done;
    }
    memcpy(self->encoded_fill, step.data.data, step.data.size);
    self->encoded.chunk.fill = (byte_view){self->encoded_fill, step.data.size};
done:
    codec_scratch_free(&scratch);
    return status;
}

bool codec_is_fill(const codec *self, const uint8_t *element, size_t size)
{
    return views_equal(self->decoded.chunk.fill, (byte_view){element, size});
}

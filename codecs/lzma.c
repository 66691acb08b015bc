/* The settings are the arguments of Python's lzma module. GDAL adds "delta", a filter that each xz
 * stream describes for itself. */
#include "codecs/codec.h"

#include <lzma.h>

enum format {
    FORMAT_AUTO,
    FORMAT_XZ,
    FORMAT_ALONE,
    FORMAT_RAW
};

enum {
    XZ_FIRST_BYTE = 0xFD
};

/* Four times what the strongest preset needs. */
#define DECODER_MEMORY (UINT64_C(260) << 20)

typedef struct settings {
    int format, check;
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
    union {
        lzma_options_lzma lzma;
        lzma_options_delta delta;
        lzma_options_bcj branches;
    } options[LZMA_FILTERS_MAX];
} settings;

static uint32_t option(const json *source, const char *key, uint32_t otherwise)
{
    uint64_t value;
    return json_to_uint64(json_get(source, key), &value) ? (uint32_t)value : otherwise;
}

static bool read_lzma_options(const codec *self, const json *source, lzma_options_lzma *options)
{
    if (lzma_lzma_preset(options, option(source, "preset", LZMA_PRESET_DEFAULT)))
        return false;
    options->lc = option(source, "lc", options->lc);
    options->lp = option(source, "lp", options->lp);
    options->pb = option(source, "pb", options->pb);
    options->dict_size = option(source, "dict_size", options->dict_size);
    /* A dictionary larger than the chunk is memory spent for nothing. */
    while (options->dict_size / 2 >= self->decoded.size + LZMA_DICT_SIZE_MIN)
        options->dict_size /= 2;
    return options->dict_size <= DECODER_MEMORY / 2;
}

static bool read_filter(const codec *self, const json *source, lzma_vli id, size_t at)
{
    settings *own = self->settings;
    own->filters[at] = (lzma_filter){id, &own->options[at]};
    own->filters[at + 1].id = LZMA_VLI_UNKNOWN;
    if (id == LZMA_FILTER_LZMA1 || id == LZMA_FILTER_LZMA2)
        return read_lzma_options(self, source, &own->options[at].lzma);
    if (id == LZMA_FILTER_DELTA)
        own->options[at].delta.dist = option(source, "dist", 1);
    else
        own->options[at].branches.start_offset = option(source, "start_offset", 0);
    return id >= LZMA_FILTER_DELTA && id <= LZMA_FILTER_SPARC;
}

static bool read_filters(const codec *self, const json *configuration)
{
    settings *own = self->settings;
    const json *filters = json_get(configuration, "filters");
    if (json_count(filters) == 0)
        return read_filter(self, configuration,
                           own->format == FORMAT_ALONE ? LZMA_FILTER_LZMA1 : LZMA_FILTER_LZMA2, 0);
    size_t count = 0;
    uint64_t id;
    JSON_EACH (filter, filters)
        if (count == LZMA_FILTERS_MAX || !json_to_uint64(json_get(filter, "id"), &id) ||
            !read_filter(self, filter, id, count++))
            return false;
    return own->format != FORMAT_ALONE || own->filters[0].id == LZMA_FILTER_LZMA1;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    own->format = FORMAT_XZ;
    own->check = -1;
    codec_compresses(self);
    if (codec_integer(self, configuration, "format", FORMAT_AUTO, FORMAT_RAW, &own->format, error) <
            0 ||
        codec_integer(self, configuration, "check", -1, LZMA_CHECK_ID_MAX, &own->check, error) < 0)
        return -1;
    JSON_EACH (filter, json_get(configuration, "filters"))
        if (settings_check(filter,
                           "preset dict_size lc lp pb mode nice_len mf depth dist start_offset",
                           "codec", "lzma", error) < 0)
            return -1;
    if (own->check < 0)
        own->check = LZMA_CHECK_CRC64;
    return read_filters(self, configuration) ? 0 : codec_bad_setting(self, "filters", error);
}

/* Runs a stream to its end, and frees it. `status` is the outcome of setting it up. */
static decompress_result finish(lzma_stream *stream, lzma_ret status, byte_view *input,
                                uint8_t *output, size_t *size)
{
    stream->next_in = input->data;
    stream->avail_in = input->size;
    stream->next_out = output;
    stream->avail_out = *size;
    while (status == LZMA_OK)
        status = lzma_code(stream, LZMA_FINISH);
    bool is_full = stream->avail_out == 0;
    *size -= stream->avail_out;
    *input = (byte_view){stream->next_in, stream->avail_in};
    lzma_end(stream);
    if (status == LZMA_BUF_ERROR && is_full)
        return DECOMPRESS_NEEDS_ROOM;
    return status == LZMA_STREAM_END  ? DECOMPRESS_DONE
           : status == LZMA_MEM_ERROR ? DECOMPRESS_NO_MEMORY
                                      : DECOMPRESS_DAMAGED;
}

static decompress_result decompress(const codec *self, struct codec_contexts *contexts,
                                    byte_view input, uint8_t *output, size_t *size)
{
    (void)contexts;
    const settings *own = self->settings;
    size_t room = *size;
    decompress_result outcome;
    *size = 0;
    do { /* xz streams may be joined end to end, and padding may follow each */
        size_t made = room - *size;
        lzma_stream stream = LZMA_STREAM_INIT;
        lzma_ret status = own->format == FORMAT_RAW ? lzma_raw_decoder(&stream, own->filters)
                                                    : lzma_auto_decoder(&stream, DECODER_MEMORY, 0);
        outcome = finish(&stream, status, &input, output + *size, &made);
        *size += made;
        while (input.size > 0 && input.data[0] == 0)
            input = (byte_view){input.data + 1, input.size - 1};
    } while (outcome == DECOMPRESS_DONE && input.size > 0 && input.data[0] == XZ_FIRST_BYTE);
    return outcome;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return step_decompress(self, step, 0, decompress, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    byte_view input = step->data;
    uint8_t *output = step_output(step, input.size + input.size / 4 + 1024, error);
    if (!output)
        return -1;
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = own->format == FORMAT_RAW ? lzma_raw_encoder(&stream, own->filters)
                      : own->format == FORMAT_ALONE
                          ? lzma_alone_encoder(&stream, &own->options[0].lzma)
                          : lzma_stream_encoder(&stream, own->filters, (lzma_check)own->check);
    decompress_result outcome = finish(&stream, status, &input, output, &step->data.size);
    if (outcome == DECOMPRESS_NO_MEMORY)
        return error_no_memory(error);
    return outcome == DECOMPRESS_DONE ? 0 : codec_failed(self, error);
}

const codec_class lzma_codec = {"lzma",
                                "format check preset filters delta",
                                CODEC_BYTES_TO_BYTES,
                                sizeof(settings),
                                configure,
                                decode,
                                encode,
                                NULL};

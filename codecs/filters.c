#include "codecs/filters.h"

#include "codecs/blosc_zlib.h"

#include <blosc.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    SUM_SIZE = 4,
    LENGTH_SIZE = 4,    /* before each stream, in a Blosc buffer and in a filter's blocks */
    BLOCKS_HEADER = 12, /* a filter's: the chunk's size and a block's, both big-endian */
    ZLIB_HEADER = 2,
    GZIP_HEADER = 10,
    GZIP_TRAILER = 8,
    BITSHUFFLE_BLOCK = 8192, /* bytes, by default */
    BITSHUFFLE_UNIT = 8,     /* elements */
};

/* A chain of up to three codecs, in this order. Each may be NULL. */
typedef struct stored_form {
    const codec *shuffle;
    const codec_class *compressor;
    const codec_class *checksum;
} stored_form;

static bool describe_chain(const codec_chain *chain, stored_form *form)
{
    size_t next = 0;
    const codec *self = chain_codec(chain, next);
    *form = (stored_form){0};
    if (self && self->class == &shuffle_codec) {
        form->shuffle = self;
        self = chain_codec(chain, ++next);
    }
    if (self && self->class != &crc32c_codec && self->class != &fletcher32_codec) {
        form->compressor = self->class;
        self = chain_codec(chain, ++next);
    }
    if (self && (self->class == &crc32c_codec || self->class == &fletcher32_codec) &&
        checksum_is_at_end(self)) {
        form->checksum = self->class;
        next++;
    }
    return !chain_codec(chain, next);
}

static bool shuffles(const filter_pipeline *pipeline)
{
    return pipeline->shuffles && pipeline->element_size > 1;
}

static bool shuffles_alike(const filter_pipeline *pipeline, const stored_form *form)
{
    return form->shuffle ? shuffles(pipeline) &&
                               *(const size_t *)form->shuffle->settings == pipeline->element_size
                         : !shuffles(pipeline);
}

/* The codec that has the same bytes as the pipeline's compressor, if there is one. */
static const codec_class *same_codec(const filter_pipeline *pipeline)
{
    static const codec_class *const codecs[] = {[FILTERS_ZLIB] = &zlib_codec,
                                                [FILTERS_ZSTD] = &zstd_codec,
                                                [FILTERS_BLOSC] = &blosc_codec,
                                                [FILTERS_BZIP2] = &bz2_codec,
                                                [FILTERS_BITSHUFFLE_ZSTD] = NULL};
    return codecs[pipeline->compressor];
}

static bool has_blocks(const filter_pipeline *pipeline)
{
    return pipeline->compressor >= FILTERS_LZ4;
}

static bool shuffles_bits(const filter_pipeline *pipeline)
{
    return pipeline->compressor >= FILTERS_BITSHUFFLE_LZ4;
}

static uint32_t load_be32(const uint8_t *bytes)
{
    return __builtin_bswap32(load_le32(bytes));
}

static void store_be32(uint8_t *bytes, uint32_t value)
{
    store_le32(bytes, __builtin_bswap32(value));
}

static bool strip_checksum(const codec_class *checksum, byte_view *bytes)
{
    if (!checksum)
        return true;
    if (bytes->size < SUM_SIZE)
        return false;
    bytes->size -= SUM_SIZE;
    return checksum_of(checksum, *bytes) == load_le32(bytes->data + bytes->size);
}

/* What can be told of a compressor's output without decoding it. */
static bool has_sound_frame(const filter_pipeline *pipeline, byte_view bytes)
{
    const uint8_t *data = bytes.data;
    size_t size;
    switch (pipeline->compressor) {
    case FILTERS_NONE:
        return bytes.size == pipeline->chunk_size;
    case FILTERS_ZLIB:
        /* The method is deflate, with no dictionary, and the header passes its own check. */
        return bytes.size > ZLIB_HEADER + SUM_SIZE && (data[0] & 0x8F) == 8 && !(data[1] & 0x20) &&
               (data[0] << 8 | data[1]) % 31 == 0;
    case FILTERS_ZSTD:
        return ZSTD_getFrameContentSize(data, bytes.size) == pipeline->chunk_size &&
               ZSTD_findFrameCompressedSize(data, bytes.size) == bytes.size;
    case FILTERS_BLOSC:
        return blosc_cbuffer_validate(data, bytes.size, &size) == 0 &&
               size == pipeline->chunk_size && data[BLOSC_FLAGS_AT] >> 5 != BLOSC_SNAPPY_FORMAT;
    case FILTERS_BZIP2:
        return bytes.size > 3 && memcmp(data, "BZh", 3) == 0;
    default:
        return bytes.size >= BLOCKS_HEADER && load_be32(data) == 0 &&
               load_be32(data + 4) == pipeline->chunk_size;
    }
}

/* gzip and zlib hold the same stream, with different checksums of what it inflates to. False unless
 * the input starts with a stream that fills `inflated`; the input then ends where that does. */
static bool inflate_whole(byte_view *input, bool is_gzip, uint8_t *inflated, size_t size,
                          struct libdeflate_decompressor *inflater)
{
    size_t used = 0;
    if ((is_gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
            inflater, input->data, input->size, inflated, size, &used, NULL) != LIBDEFLATE_SUCCESS)
        return false;
    input->size = used;
    return true;
}

static bool append(byte_buffer *buffer, const void *data, size_t size)
{
    return buffer_append(buffer, data, size, ERROR_IGNORED) == 0;
}

static bool append_le32(byte_buffer *buffer, size_t value)
{
    uint8_t bytes[4];
    store_le32(bytes, (uint32_t)value);
    return append(buffer, bytes, sizeof bytes);
}

/* Deflate, with no name, time or system. */
static const uint8_t PLAIN_GZIP[GZIP_HEADER] = {0x1F, 0x8B, 8, [GZIP_HEADER - 1] = 0xFF};

static bool zlib_to_gzip(byte_view zlib, size_t size, byte_buffer *inflated, byte_buffer *gzip)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool has_room = inflater && buffer_reserve(inflated, size, ERROR_IGNORED) == 0;
    bool is_whole = has_room && inflate_whole(&zlib, false, inflated->data, size, inflater);
    libdeflate_free_decompressor(inflater);
    gzip->size = 0;
    return has_room && append(gzip, PLAIN_GZIP, GZIP_HEADER) &&
           append(gzip, zlib.data + ZLIB_HEADER, zlib.size - ZLIB_HEADER - SUM_SIZE) &&
           append_le32(gzip, is_whole ? libdeflate_crc32(0, inflated->data, size) : 0) &&
           append_le32(gzip, size);
}

static bool gzip_to_zlib(const filter_pipeline *pipeline, byte_view *bytes)
{
    if (bytes->size < GZIP_HEADER + GZIP_TRAILER || memcmp(bytes->data, PLAIN_GZIP, 4) != 0)
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    uint8_t *inflated = malloc(pipeline->chunk_size);
    byte_view member = *bytes;
    bool is_whole = inflater && inflated &&
                    inflate_whole(&member, true, inflated, pipeline->chunk_size, inflater) &&
                    member.size == bytes->size;
    uint32_t sum = is_whole ? libdeflate_adler32(1, inflated, pipeline->chunk_size) : 0;
    free(inflated);
    libdeflate_free_decompressor(inflater);
    if (!is_whole)
        return false;
    uint8_t *zlib = (uint8_t *)bytes->data + GZIP_HEADER - ZLIB_HEADER;
    size_t size = bytes->size - GZIP_HEADER - GZIP_TRAILER + ZLIB_HEADER + SUM_SIZE;
    /* zlib's second byte hints at the level. */
    zlib[0] = 0x78;
    zlib[1] = pipeline->level < 2    ? 0x01
              : pipeline->level < 6  ? 0x5E
              : pipeline->level == 6 ? 0x9C
                                     : 0xDA;
    store_be32(zlib + size - SUM_SIZE, sum);
    *bytes = (byte_view){zlib, size};
    return true;
}

/* The flags of a Blosc buffer whose blocks are the pipeline's streams, or 0 if there is none. */
static uint8_t blosc_flags(const filter_pipeline *pipeline)
{
    static const uint8_t formats[] = {[FILTERS_ZLIB] = BLOSC_ZLIB_FORMAT,
                                      [FILTERS_ZSTD] = BLOSC_ZSTD_FORMAT,
                                      [FILTERS_LZ4] = BLOSC_LZ4_FORMAT,
                                      [FILTERS_BITSHUFFLE_LZ4] = BLOSC_LZ4_FORMAT,
                                      [FILTERS_BITSHUFFLE_ZSTD] = BLOSC_ZSTD_FORMAT};
    uint8_t shuffle = shuffles(pipeline) ? BLOSC_DOSHUFFLE : 0;
    shuffle |= shuffles_bits(pipeline) ? BLOSC_DOBITSHUFFLE : 0;
    if (!formats[pipeline->compressor] || pipeline->chunk_size > BLOSC_MAX_BLOCKSIZE ||
        (shuffles(pipeline) && shuffles_bits(pipeline)) ||
        (shuffle && pipeline->element_size > BLOSC_MAX_TYPESIZE))
        return 0;
    return (uint8_t)(formats[pipeline->compressor] << 5 | BLOSC_UNSPLIT | shuffle);
}

/* How a chunk falls into Blosc's blocks. */
typedef struct block_layout {
    size_t size;
    size_t block_size;
    size_t count;
    /* Bitshuffle leaves the few elements after the last multiple of eight as they are, and Blosc
     * leaves all of that block. So such a block is stored decoded, and then as the filter had it.
     */
    bool has_odd_end;
} block_layout;

static bool lay_out(const filter_pipeline *pipeline, size_t block_size, block_layout *blocks)
{
    size_t size = pipeline->chunk_size, unit = BITSHUFFLE_UNIT * pipeline->element_size;
    if (block_size == 0 || (shuffles(pipeline) && block_size < size) ||
        (shuffles_bits(pipeline) && block_size < size && block_size % unit != 0))
        return false;
    *blocks =
        (block_layout){size, block_size < size ? block_size : size, (size - 1) / block_size + 1,
                       shuffles_bits(pipeline) && size % unit != 0};
    return true;
}

static size_t size_of_block(const block_layout *blocks, size_t index)
{
    return index + 1 < blocks->count ? blocks->block_size
                                     : blocks->size - index * blocks->block_size;
}

/* Leaves room for the blocks' offsets. */
static bool begin_blosc(const filter_pipeline *pipeline, const block_layout *blocks, size_t content,
                        byte_buffer *blosc)
{
    size_t type_size = pipeline->element_size > BLOSC_MAX_TYPESIZE ? 1 : pipeline->element_size;
    /* Each compressor's own format is still at its first version. */
    uint8_t head[] = {BLOSC_VERSION_FORMAT, 1, blosc_flags(pipeline), (uint8_t)type_size};
    size_t start = BLOSC_MIN_HEADER_LENGTH + 4 * blocks->count;
    if (buffer_reserve(blosc, start + content + LENGTH_SIZE + SUM_SIZE, ERROR_IGNORED) < 0 ||
        !append(blosc, head, sizeof head) || !append_le32(blosc, blocks->size) ||
        !append_le32(blosc, blocks->block_size))
        return false;
    blosc->size = start;
    return true;
}

static bool add_block(byte_buffer *blosc, size_t index, byte_view stream)
{
    store_le32(blosc->data + BLOSC_MIN_HEADER_LENGTH + 4 * index, (uint32_t)blosc->size);
    return append_le32(blosc, stream.size) && append(blosc, stream.data, stream.size);
}

static bool end_blosc(const byte_buffer *blosc)
{
    store_le32(blosc->data + BLOSC_ENCODED_SIZE_AT, (uint32_t)blosc->size);
    return blosc->size <= INT32_MAX;
}

/* Blosc takes a stream that has its block's size to be uncompressed, and only LZ4's filter agrees.
 */
static bool stream_to_blosc(const filter_pipeline *pipeline, size_t size, byte_view stream,
                            byte_buffer *blosc)
{
    return stream.size != size &&
           begin_blosc(pipeline, &(block_layout){size, size, 1, false}, stream.size, blosc) &&
           add_block(blosc, 0, stream) && end_blosc(blosc);
}

static bool take_stream(byte_view *rest, uint32_t (*load)(const uint8_t *), byte_view *stream)
{
    if (rest->size < LENGTH_SIZE || load(rest->data) > rest->size - LENGTH_SIZE)
        return false;
    *stream = (byte_view){rest->data + LENGTH_SIZE, load(rest->data)};
    *rest = (byte_view){stream->data + stream->size, rest->size - LENGTH_SIZE - stream->size};
    return true;
}

static bool add_odd_end(const filter_pipeline *pipeline, const block_layout *blocks, byte_view end,
                        byte_buffer *blosc)
{
    size_t size = size_of_block(blocks, blocks->count - 1);
    size_t plain = size % (BITSHUFFLE_UNIT * pipeline->element_size), packed = size - plain;
    byte_view rest = end, stream;
    byte_buffer alone = {0};
    uint8_t *elements = malloc(size);
    bool is_done =
        elements &&
        (packed == 0 || (take_stream(&rest, load_be32, &stream) &&
                         stream_to_blosc(pipeline, packed, stream, &alone) &&
                         blosc_decompress_ctx(alone.data, elements, packed, 1) == (int)packed)) &&
        rest.size == plain;
    if (is_done)
        memcpy(elements + packed, rest.data, plain);
    is_done = is_done && add_block(blosc, blocks->count - 1, (byte_view){elements, size}) &&
              append(blosc, end.data, end.size);
    buffer_free(&alone);
    free(elements);
    return is_done;
}

static bool blocks_to_blosc(const filter_pipeline *pipeline, byte_view filtered, byte_buffer *blosc)
{
    block_layout blocks;
    byte_view rest = {filtered.data + BLOCKS_HEADER, filtered.size - BLOCKS_HEADER}, stream;
    if (!lay_out(pipeline, load_be32(filtered.data + 8), &blocks) || blocks.count > filtered.size ||
        !begin_blosc(pipeline, &blocks, rest.size + blocks.has_odd_end * blocks.block_size, blosc))
        return false;
    for (size_t i = 0; i < blocks.count - blocks.has_odd_end; i++)
        if (!take_stream(&rest, load_be32, &stream) || stream.size == 0 ||
            (stream.size == size_of_block(&blocks, i) && pipeline->compressor != FILTERS_LZ4) ||
            !add_block(blosc, i, stream))
            return false;
    return (blocks.has_odd_end ? add_odd_end(pipeline, &blocks, rest, blosc) : rest.size == 0) &&
           end_blosc(blosc);
}

/* Takes the next block of a buffer whose blocks lie in order. */
static bool take_block(byte_view blosc, size_t index, byte_view *rest, byte_view *stream)
{
    return load_le32(blosc.data + BLOSC_MIN_HEADER_LENGTH + 4 * index) ==
               (size_t)(rest->data - blosc.data) &&
           take_stream(rest, load_le32, stream);
}

/* Blosc's block is no larger than the chunk. Bitshuffle's may be, and is whole units. */
static size_t stated_block_size(const filter_pipeline *pipeline, const block_layout *blocks)
{
    if (!shuffles_bits(pipeline) || blocks->count > 1)
        return blocks->block_size;
    size_t unit = BITSHUFFLE_UNIT * pipeline->element_size, usual = BITSHUFFLE_BLOCK / unit * unit;
    return blocks->size <= usual ? usual : (blocks->size + unit - 1) / unit * unit;
}

static bool blosc_to_filtered(const filter_pipeline *pipeline, byte_view *bytes)
{
    const byte_view blosc = *bytes;
    uint8_t flags = blosc_flags(pipeline);
    block_layout blocks;
    size_t size;
    if (!flags || blosc_cbuffer_validate(blosc.data, blosc.size, &size) < 0 ||
        size != pipeline->chunk_size || blosc.data[BLOSC_FLAGS_AT] != flags ||
        (flags & (BLOSC_DOSHUFFLE | BLOSC_DOBITSHUFFLE) &&
         blosc.data[BLOSC_TYPE_SIZE_AT] != pipeline->element_size) ||
        !lay_out(pipeline, load_le32(blosc.data + BLOSC_BLOCK_SIZE_AT), &blocks) ||
        (blocks.count > 1 && !has_blocks(pipeline)) ||
        BLOSC_MIN_HEADER_LENGTH + 4 * blocks.count > blosc.size)
        return false;
    uint8_t *first = (uint8_t *)blosc.data + BLOSC_MIN_HEADER_LENGTH + 4 * blocks.count;
    byte_view rest = {first, blosc.size - (size_t)(first - blosc.data)}, stream = {0};
    for (size_t i = 0; i < blocks.count - blocks.has_odd_end; i++) {
        if (!take_block(blosc, i, &rest, &stream) ||
            (stream.size == size_of_block(&blocks, i) && pipeline->compressor != FILTERS_LZ4))
            return false;
        store_be32((uint8_t *)stream.data - LENGTH_SIZE, (uint32_t)stream.size);
    }
    if (!has_blocks(pipeline)) {
        *bytes = stream;
        return true;
    }
    uint8_t *end = (uint8_t *)rest.data, *header = first - BLOCKS_HEADER;
    if (blocks.has_odd_end) {
        if (!take_block(blosc, blocks.count - 1, &rest, &stream) || rest.size == 0)
            return false;
        end = (uint8_t *)memmove(end, rest.data, rest.size) + rest.size;
    }
    store_be32(header, 0);
    store_be32(header + 4, (uint32_t)size);
    store_be32(header + 8, (uint32_t)stated_block_size(pipeline, &blocks));
    *bytes = (byte_view){header, (size_t)(end - header)};
    return true;
}

typedef enum framing {
    FRAMING_UNRELATED,
    FRAMING_SAME,
    FRAMING_GZIP,
    FRAMING_BLOSC,
} framing;

static framing framing_of(const filter_pipeline *pipeline, const codec_chain *chain,
                          stored_form *form)
{
    if (!describe_chain(chain, form))
        return FRAMING_UNRELATED;
    if (form->compressor == &blosc_codec && !form->shuffle && blosc_flags(pipeline))
        return FRAMING_BLOSC;
    if (has_blocks(pipeline) || !shuffles_alike(pipeline, form))
        return FRAMING_UNRELATED;
    if (form->compressor == &gzip_codec && pipeline->compressor == FILTERS_ZLIB)
        return FRAMING_GZIP;
    return form->compressor == same_codec(pipeline) ? FRAMING_SAME : FRAMING_UNRELATED;
}

bool filters_fit_chain(const filter_pipeline *pipeline, const codec_chain *chain)
{
    stored_form form;
    return framing_of(pipeline, chain, &form) != FRAMING_UNRELATED;
}

static bool frame_for_store(const filter_pipeline *pipeline, framing kind, byte_view filtered,
                            byte_buffer *stored)
{
    if (kind == FRAMING_BLOSC)
        return has_blocks(pipeline)
                   ? blocks_to_blosc(pipeline, filtered, stored)
                   : stream_to_blosc(pipeline, pipeline->chunk_size, filtered, stored);
    return buffer_reserve(stored, filtered.size + SUM_SIZE, ERROR_IGNORED) == 0 &&
           append(stored, filtered.data, filtered.size);
}

static bool add_checksum(const codec_class *checksum, byte_buffer *stored)
{
    return !checksum || append_le32(stored, checksum_of(checksum, buffer_view(stored)));
}

bool filters_to_stored(const filter_pipeline *pipeline, const codec_chain *chain,
                       byte_view filtered, byte_buffer *stored)
{
    stored_form form;
    framing kind = framing_of(pipeline, chain, &form);
    size_t added_later = kind == FRAMING_GZIP ? GZIP_HEADER + GZIP_TRAILER : 0;
    *stored = (byte_buffer){0};
    if (kind != FRAMING_UNRELATED &&
        strip_checksum(pipeline->has_fletcher32 ? &fletcher32_codec : NULL, &filtered) &&
        has_sound_frame(pipeline, filtered) && frame_for_store(pipeline, kind, filtered, stored) &&
        (kind == FRAMING_GZIP || add_checksum(form.checksum, stored)) &&
        stored->size + added_later <= chain_encoded_limit(chain))
        return true;
    buffer_free(stored);
    return false;
}

/* No zlib stream starts as gzip does. */
bool filters_is_unfinished(const codec_chain *chain, byte_view stored)
{
    stored_form form;
    return stored.size > ZLIB_HEADER + SUM_SIZE && stored.data[0] != PLAIN_GZIP[0] &&
           describe_chain(chain, &form) && form.compressor == &gzip_codec;
}

int filters_finish(const codec_chain *chain, size_t chunk_size, byte_view *stored,
                   codec_scratch *scratch, error_report *error)
{
    stored_form form;
    byte_buffer *gzip = &scratch->buffers[1];
    if (!filters_is_unfinished(chain, *stored))
        return 0;
    describe_chain(chain, &form);
    if (!zlib_to_gzip(*stored, chunk_size, &scratch->buffers[0], gzip) ||
        !add_checksum(form.checksum, gzip))
        return error_no_memory(error);
    *stored = buffer_view(gzip);
    return 0;
}

bool filters_from_stored(const filter_pipeline *pipeline, const codec_chain *chain,
                         byte_buffer *stored, byte_view *filtered)
{
    stored_form form;
    framing kind = framing_of(pipeline, chain, &form);
    if (kind == FRAMING_UNRELATED ||
        (pipeline->has_fletcher32 &&
         buffer_reserve(stored, stored->size + SUM_SIZE, ERROR_IGNORED) < 0))
        return false;
    *filtered = buffer_view(stored);
    if (!strip_checksum(form.checksum, filtered) ||
        (kind == FRAMING_BLOSC && !blosc_to_filtered(pipeline, filtered)) ||
        (kind == FRAMING_GZIP && !gzip_to_zlib(pipeline, filtered)) ||
        !has_sound_frame(pipeline, *filtered))
        return false;
    if (pipeline->has_fletcher32) {
        store_le32((uint8_t *)filtered->data + filtered->size,
                   checksum_of(&fletcher32_codec, *filtered));
        filtered->size += SUM_SIZE;
    }
    return true;
}

static json *with_codec(json *codecs, const codec_class *class, const char *key, int64_t value)
{
    json *entry = json_with(json_new_object(), "id", json_new_text(class->name));
    return json_with_item(codecs, key ? json_with(entry, key, json_new_int64(value)) : entry);
}

/* A chain that gives the same bytes as the filters, or NULL. */
static codec_chain *chain_like(const filter_pipeline *pipeline)
{
    const codec_class *compressor = same_codec(pipeline);
    chunk_form form = {.rank = 1, .shape = {pipeline->chunk_size}, .element_size = 1};
    codec_chain *chain = NULL;
    if (has_blocks(pipeline))
        return NULL;
    json *codecs = json_new_array();
    if (shuffles(pipeline))
        codecs = with_codec(codecs, &shuffle_codec, "elementsize", (int64_t)pipeline->element_size);
    if (compressor)
        codecs = with_codec(codecs, compressor, compressor == &blosc_codec ? NULL : "level",
                            pipeline->level);
    if (pipeline->has_fletcher32)
        codecs = with_codec(codecs, &fletcher32_codec, NULL, 0);
    json *document = json_with(json_new_object(), "filters", codecs);
    if (document)
        (void)!chain_parse_v2(document, &form, &chain, ERROR_IGNORED);
    json_free(document);
    return chain;
}

bool filters_decode(const filter_pipeline *pipeline, byte_view filtered, void *elements)
{
    codec_chain *chain = chain_like(pipeline);
    codec_scratch scratch = {0};
    byte_buffer blosc = {0};
    bool is_done = chain && chain_decode(chain, filtered, elements, &scratch, ERROR_IGNORED) == 0;
    if (has_blocks(pipeline))
        is_done = blosc_flags(pipeline) &&
                  strip_checksum(pipeline->has_fletcher32 ? &fletcher32_codec : NULL, &filtered) &&
                  has_sound_frame(pipeline, filtered) &&
                  blocks_to_blosc(pipeline, filtered, &blosc) &&
                  blosc_decompress_ctx(blosc.data, elements, pipeline->chunk_size, 1) ==
                      (int)pipeline->chunk_size;
    buffer_free(&blosc);
    codec_scratch_free(&scratch);
    chain_free(chain);
    return is_done;
}

/* Blosc's filter has settings of its own, and is as fast as our codec. */
bool filters_encode(const filter_pipeline *pipeline, const void *elements, byte_buffer *filtered)
{
    codec_chain *chain = pipeline->compressor == FILTERS_BLOSC ? NULL : chain_like(pipeline);
    codec_scratch scratch = {0};
    byte_view encoded;
    filtered->size = 0;
    bool is_done = chain && chain_encode(chain, elements, &encoded, &scratch, ERROR_IGNORED) == 0 &&
                   append(filtered, encoded.data, encoded.size);
    codec_scratch_free(&scratch);
    chain_free(chain);
    return is_done;
}

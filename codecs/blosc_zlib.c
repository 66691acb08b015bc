/* A buffer is a header, the offset of each block, and the blocks. A block is shuffled alone, and is
 * one stream or one for each byte of the type. A stream is its size and its bytes, which are not
 * compressed when that size is the decoded one. */
#include "codecs/blosc_zlib.h"
#include "codecs/shuffle.h"

#include <blosc.h>
#include <libdeflate.h>

enum {
    HEADER_SIZE = BLOSC_MIN_HEADER_LENGTH,
    FLAGS_ZLIB = BLOSC_ZLIB_FORMAT << 5,
    MOST_STREAMS = 16,
    SHORTEST_SPLIT_STREAM = 128,
    STREAM_SIZE = 256 << 10,
    DEFLATE_WINDOW = 32 << 10,
    PIECE_SIZE = 8 << 10,
    PROBE_SIZE = 6
};

typedef struct layout {
    size_t size, block_size, type_size;
    bool shuffle, split;
} layout;

static size_t block_count(const layout *blocks)
{
    return (blocks->size + blocks->block_size - 1) / blocks->block_size;
}

static size_t size_of_block(const layout *blocks, size_t index)
{
    size_t rest = blocks->size - index * blocks->block_size;
    return rest < blocks->block_size ? rest : blocks->block_size;
}

static size_t stream_count(const layout *blocks, size_t size)
{
    bool is_split = blocks->split && size == blocks->block_size &&
                    blocks->type_size <= MOST_STREAMS &&
                    size / blocks->type_size >= SHORTEST_SPLIT_STREAM;
    return is_split ? blocks->type_size : 1;
}

bool blosc_zlib_reads(byte_view input)
{
    return input.data[1] == BLOSC_ZLIB_VERSION_FORMAT &&
           (input.data[BLOSC_FLAGS_AT] & ~(BLOSC_DOSHUFFLE | BLOSC_UNSPLIT)) == FLAGS_ZLIB &&
           load_le32(input.data + BLOSC_DECODED_SIZE_AT) > 0;
}

static bool decompress_streams(struct libdeflate_decompressor *inflater, byte_view input, size_t at,
                               uint8_t *output, size_t size, size_t streams)
{
    size_t each = size / streams;
    for (size_t i = 0; i < streams; i++, output += each) {
        if (at + 4 > input.size)
            return false;
        size_t stored = load_le32(input.data + at);
        at += 4;
        if (stored > input.size - at)
            return false;
        if (stored == each)
            memcpy(output, input.data + at, each);
        else if (libdeflate_zlib_decompress(inflater, input.data + at, stored, output, each,
                                            NULL) != LIBDEFLATE_SUCCESS)
            return false;
        at += stored;
    }
    return size % streams == 0;
}

decompress_result blosc_zlib_decompress(struct codec_contexts *contexts, byte_view input,
                                        uint8_t *output)
{
    uint8_t flags = input.data[BLOSC_FLAGS_AT], type_size = input.data[BLOSC_TYPE_SIZE_AT];
    layout blocks = {load_le32(input.data + BLOSC_DECODED_SIZE_AT),
                     load_le32(input.data + BLOSC_BLOCK_SIZE_AT), type_size,
                     flags & BLOSC_DOSHUFFLE && type_size > 1, !(flags & BLOSC_UNSPLIT)};
    if (type_size == 0 || blocks.block_size == 0 || blocks.block_size > blocks.size ||
        HEADER_SIZE + 4 * block_count(&blocks) > input.size)
        return DECOMPRESS_DAMAGED;
    struct libdeflate_decompressor *inflater = deflate_decompressor(contexts);
    if (!inflater ||
        (blocks.shuffle && buffer_reserve(&contexts->block, blocks.block_size, ERROR_IGNORED) < 0))
        return DECOMPRESS_NO_MEMORY;

    for (size_t i = 0; i < block_count(&blocks); i++, output += blocks.block_size) {
        size_t size = size_of_block(&blocks, i);
        if (!decompress_streams(inflater, input, load_le32(input.data + HEADER_SIZE + 4 * i),
                                blocks.shuffle ? contexts->block.data : output, size,
                                stream_count(&blocks, size)))
            return DECOMPRESS_DAMAGED;
        if (blocks.shuffle)
            unshuffle_bytes(output, contexts->block.data, size, type_size);
    }
    return DECOMPRESS_DONE;
}

/* Whether the bytes' collision entropy is close to that of random ones. */
static bool is_uniform(const uint8_t *piece)
{
    uint32_t counts[256] = {0}, squares = 0;
    for (size_t i = 0; i < PIECE_SIZE; i++)
        counts[piece[i]]++;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        squares += counts[i] * counts[i];
    return squares <= PIECE_SIZE * PIECE_SIZE / 220; /* 7.8 bits a byte */
}

/* The low bytes of measured values are noise, on which deflate is slowest and gains nothing.
 * Huffman coding gains only from skewed bytes and LZ77 only from repeats, so each piece is probed
 * for both. */
static bool is_noise(const uint8_t *stream, size_t size)
{
    if (size < PIECE_SIZE)
        return false;
    for (size_t start = 0; start < size; start += PIECE_SIZE) {
        size_t end = start + PIECE_SIZE < size ? start + PIECE_SIZE : size;
        size_t probe = end - PROBE_SIZE, window = probe < DEFLATE_WINDOW ? probe : DEFLATE_WINDOW;
        if (!is_uniform(stream + end - PIECE_SIZE) ||
            memmem(stream + probe - window, window, stream + probe, PROBE_SIZE))
            return false;
    }
    return true;
}

/* Appends to `output`, within its capacity. */
static bool compress_streams(struct libdeflate_compressor *deflater, byte_view block,
                             size_t streams, byte_buffer *output)
{
    size_t each = block.size / streams;
    for (const uint8_t *stream = block.data; streams-- > 0; stream += each) {
        if (output->size + 4 > output->capacity)
            return false;
        uint8_t *target = output->data + output->size + 4;
        size_t room = output->capacity - output->size - 4;
        /* A saving of under 2% is not worth inflating on every read. */
        size_t worthwhile = each - each / 50 - 1;
        size_t stored = is_noise(stream, each)
                            ? 0
                            : libdeflate_zlib_compress(deflater, stream, each, target,
                                                       room < worthwhile ? room : worthwhile);
        if (stored == 0 && room < each)
            return false;
        if (stored == 0)
            memcpy(target, stream, stored = each);
        store_le32(target - 4, (uint32_t)stored);
        output->size += 4 + stored;
    }
    return true;
}

static layout plan_blocks(blosc_zlib_plan plan, size_t size)
{
    layout blocks = {size, size, plan.type_size, plan.shuffle && plan.type_size > 1, false};
    size_t wanted = STREAM_SIZE * (plan.type_size < 4 ? plan.type_size : 4);
    if (wanted < size)
        blocks.block_size = wanted;
    blocks.block_size -= blocks.block_size % plan.type_size;
    blocks.split = blocks.shuffle;
    blocks.split = stream_count(&blocks, blocks.block_size) > 1;
    return blocks;
}

static void write_header(const layout *blocks, const byte_buffer *output)
{
    output->data[0] = BLOSC_VERSION_FORMAT;
    output->data[1] = BLOSC_ZLIB_VERSION_FORMAT;
    output->data[BLOSC_FLAGS_AT] =
        FLAGS_ZLIB | (blocks->shuffle ? BLOSC_DOSHUFFLE : 0) | (blocks->split ? 0 : BLOSC_UNSPLIT);
    output->data[BLOSC_TYPE_SIZE_AT] = (uint8_t)blocks->type_size;
    store_le32(output->data + BLOSC_DECODED_SIZE_AT, (uint32_t)blocks->size);
    store_le32(output->data + BLOSC_BLOCK_SIZE_AT, (uint32_t)blocks->block_size);
    store_le32(output->data + BLOSC_ENCODED_SIZE_AT, (uint32_t)output->size);
}

int blosc_zlib_compress(struct codec_contexts *contexts, blosc_zlib_plan plan, byte_view input,
                        uint8_t *output, size_t *size, error_report *error)
{
    layout blocks = plan_blocks(plan, input.size);
    byte_buffer made = {output, 0, *size};
    *size = 0;
    if (blocks.block_size < 4)
        return 0;
    struct libdeflate_compressor *deflater = deflate_compressor(contexts, plan.level);
    if (!deflater || buffer_reserve(&contexts->block, blocks.block_size, error) < 0)
        return error_no_memory(error);

    made.size = HEADER_SIZE + 4 * block_count(&blocks);
    for (size_t i = 0; i < block_count(&blocks); i++) {
        byte_view block = {input.data + i * blocks.block_size, size_of_block(&blocks, i)};
        if (blocks.shuffle) {
            shuffle_bytes(contexts->block.data, block.data, block.size, blocks.type_size);
            block.data = contexts->block.data;
        }
        store_le32(output + HEADER_SIZE + 4 * i, (uint32_t)made.size);
        if (!compress_streams(deflater, block, stream_count(&blocks, block.size), &made))
            return 0;
    }
    write_header(&blocks, &made);
    *size = made.size;
    return 0;
}

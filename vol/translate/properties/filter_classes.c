#include "vol/translate/properties/filter_classes.h"

#include "common/limits.h"

#include <blosc.h>
#include <zstd.h>

typedef struct filter_call {
    size_t value_count;
    const unsigned *values;
    const void *input;
    size_t input_size;
} filter_call;

/* Gives the size of its output, or 0 for a failure, as HDF5's filters do. */
typedef size_t (*filter_step)(const filter_call *call, void *output, size_t capacity);

static size_t replace_buffer(filter_step step, const filter_call *call, uint64_t capacity,
                             size_t *buffer_size, void **buffer)
{
    if (capacity == 0 || capacity > ZSTD_COMPRESSBOUND(MAX_CHUNK_SIZE))
        return 0;
    void *output = H5allocate_memory(capacity, false);
    if (!output)
        return 0;
    size_t size = step(call, output, capacity);
    H5free_memory(size ? *buffer : output);
    if (size) {
        *buffer = output;
        *buffer_size = capacity;
    }
    return size;
}

static unsigned value_or(const filter_call *call, size_t place, unsigned absent)
{
    return place < call->value_count ? call->values[place] : absent;
}

static size_t zstd_pack(const filter_call *call, void *output, size_t capacity)
{
    int level = (int)value_or(call, 0, ZSTD_CLEVEL_DEFAULT);
    size_t size = ZSTD_compress(output, capacity, call->input, call->input_size, level);
    return ZSTD_isError(size) ? 0 : size;
}

static size_t zstd_unpack(const filter_call *call, void *output, size_t capacity)
{
    size_t size = ZSTD_decompress(output, capacity, call->input, call->input_size);
    return ZSTD_isError(size) ? 0 : size;
}

static size_t run_zstd(unsigned flags, size_t value_count, const unsigned values[], size_t size,
                       size_t *buffer_size, void **buffer)
{
    filter_call call = {value_count, values, *buffer, size};
    if (flags & H5Z_FLAG_REVERSE)
        return replace_buffer(zstd_unpack, &call, ZSTD_getFrameContentSize(*buffer, size),
                              buffer_size, buffer);
    return replace_buffer(zstd_pack, &call, ZSTD_compressBound(size), buffer_size, buffer);
}

static size_t blosc_pack(const filter_call *call, void *output, size_t capacity)
{
    const char *compressor;
    if (blosc_compcode_to_compname((int)value_or(call, BLOSC_AT_COMPRESSOR, BLOSC_BLOSCLZ),
                                   &compressor) < 0)
        return 0;
    unsigned element_size = value_or(call, BLOSC_AT_ELEMENT_SIZE, 1);
    int size = blosc_compress_ctx((int)value_or(call, BLOSC_AT_LEVEL, 5),
                                  (int)value_or(call, BLOSC_AT_SHUFFLE, BLOSC_SHUFFLE),
                                  element_size ? element_size : 1, call->input_size, call->input,
                                  output, capacity, compressor, 0, 1);
    return size > 0 ? (size_t)size : 0;
}

static size_t blosc_unpack(const filter_call *call, void *output, size_t capacity)
{
    int size = blosc_decompress_ctx(call->input, output, capacity, 1);
    return size > 0 ? (size_t)size : 0;
}

static size_t run_blosc(unsigned flags, size_t value_count, const unsigned values[], size_t size,
                        size_t *buffer_size, void **buffer)
{
    filter_call call = {value_count, values, *buffer, size};
    if (!(flags & H5Z_FLAG_REVERSE))
        return replace_buffer(blosc_pack, &call, size + BLOSC_MAX_OVERHEAD, buffer_size, buffer);

    /* Later filters may have left bytes after blosc's own. */
    size_t unpacked, packed, block;
    if (size < BLOSC_MIN_HEADER_LENGTH)
        return 0;
    blosc_cbuffer_sizes(*buffer, &unpacked, &packed, &block);
    if (packed > size || blosc_cbuffer_validate(*buffer, packed, &unpacked) < 0)
        return 0;
    return replace_buffer(blosc_unpack, &call, unpacked, buffer_size, buffer);
}

void filter_blosc_describe(size_t element_size, uint64_t chunk_size, unsigned *values)
{
    values[BLOSC_AT_REVISION] = 2;
    values[BLOSC_AT_FORMAT] = BLOSC_VERSION_FORMAT;
    values[BLOSC_AT_ELEMENT_SIZE] = element_size > BLOSC_MAX_TYPESIZE ? 1 : (unsigned)element_size;
    values[BLOSC_AT_CHUNK_SIZE] = (unsigned)chunk_size;
}

unsigned filter_blosc_compressor(const char *name)
{
    int code = blosc_compname_to_compcode(name);
    return code < 0 ? BLOSC_BLOSCLZ : (unsigned)code;
}

/* Shuffling goes by an array type's base. */
static size_t shuffled_size(hid_t type)
{
    if (H5Tget_class(type) != H5T_ARRAY)
        return H5Tget_size(type);
    hid_t base = H5Tget_super(type);
    size_t size = H5Tget_size(base);
    H5Tclose(base);
    return size;
}

static herr_t fit_blosc_to_dataset(hid_t list, hid_t type, hid_t space)
{
    (void)space;
    unsigned flags;
    unsigned values[BLOSC_VALUE_COUNT] = {0};
    size_t count = BLOSC_VALUE_COUNT;
    hsize_t chunk[H5S_MAX_RANK];
    int rank = H5Pget_chunk(list, H5S_MAX_RANK, chunk);
    if (rank < 0 ||
        H5Pget_filter_by_id2(list, FILTER_BLOSC, &flags, &count, values, 0, NULL, NULL) < 0)
        return -1;

    uint64_t chunk_size = H5Tget_size(type);
    for (int axis = 0; axis < rank; axis++)
        chunk_size *= chunk[axis];
    filter_blosc_describe(shuffled_size(type), chunk_size, values);
    if (count < BLOSC_AT_LEVEL)
        count = BLOSC_AT_LEVEL;
    return H5Pmodify_filter(list, FILTER_BLOSC, flags,
                            count < BLOSC_VALUE_COUNT ? count : BLOSC_VALUE_COUNT, values);
}

static size_t check_size(unsigned flags, size_t value_count, const unsigned values[], size_t size,
                         size_t *buffer_size, void **buffer)
{
    (void)flags, (void)buffer_size, (void)buffer;
    return value_count == 1 && size == values[0] ? size : 0;
}

const H5Z_class2_t filter_zstd_class = {
    .version = H5Z_CLASS_T_VERS,
    .id = FILTER_ZSTD,
    .encoder_present = 1,
    .decoder_present = 1,
    .name = "zstd",
    .filter = run_zstd,
};

const H5Z_class2_t filter_blosc_class = {
    .version = H5Z_CLASS_T_VERS,
    .id = FILTER_BLOSC,
    .encoder_present = 1,
    .decoder_present = 1,
    .name = "blosc",
    .set_local = fit_blosc_to_dataset,
    .filter = run_blosc,
};

const H5Z_class2_t filter_size_check_class = {
    .version = H5Z_CLASS_T_VERS,
    .id = FILTER_SIZE_CHECK,
    .encoder_present = 1,
    .decoder_present = 1,
    .name = "size check",
    .filter = check_size,
};

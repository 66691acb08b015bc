/* The filters that the connector registers. The numbers, parameters and chunks of zstd and blosc
 * are those registered with the HDF Group, so other programs' plugins read what these write, and
 * the reverse. */
#include "vol/translate/properties/filter.h"

#include <blosc.h>
#include <zstd.h>

/* The places of blosc's parameters. Those from the level on may be left out. */
enum {
    BLOSC_AT_REVISION,
    BLOSC_AT_FORMAT,
    BLOSC_AT_ELEMENT_SIZE,
    BLOSC_AT_CHUNK_SIZE,
    BLOSC_AT_LEVEL,
    BLOSC_AT_SHUFFLE,
    BLOSC_AT_COMPRESSOR,
    BLOSC_VALUE_COUNT
};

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

/* Fills in the parameters before the level, which describe the dataset. */
static void describe_for_blosc(size_t element_size, uint64_t chunk_size, unsigned *values)
{
    values[BLOSC_AT_REVISION] = 2;
    values[BLOSC_AT_FORMAT] = BLOSC_VERSION_FORMAT;
    values[BLOSC_AT_ELEMENT_SIZE] = element_size > BLOSC_MAX_TYPESIZE ? 1 : (unsigned)element_size;
    values[BLOSC_AT_CHUNK_SIZE] = (unsigned)chunk_size;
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
    describe_for_blosc(shuffled_size(type), chunk_size, values);
    if (count < BLOSC_AT_LEVEL)
        count = BLOSC_AT_LEVEL;
    return H5Pmodify_filter(list, FILTER_BLOSC, flags,
                            count < BLOSC_VALUE_COUNT ? count : BLOSC_VALUE_COUNT, values);
}

/* Changes nothing, and fails unless the chunk has as many bytes as its one parameter says. */
static size_t check_size(unsigned flags, size_t value_count, const unsigned values[], size_t size,
                         size_t *buffer_size, void **buffer)
{
    (void)flags, (void)buffer_size, (void)buffer;
    return value_count == 1 && size == values[0] ? size : 0;
}

/* Each has both an encoder and a decoder. */
static const H5Z_class2_t CLASSES[] = {
    {H5Z_CLASS_T_VERS, FILTER_ZSTD, true, true, "zstd", .filter = run_zstd},
    {H5Z_CLASS_T_VERS, FILTER_BLOSC, true, true, "blosc", .set_local = fit_blosc_to_dataset,
     .filter = run_blosc},
    {H5Z_CLASS_T_VERS, FILTER_SIZE_CHECK, true, true, "size check",
     .set_local = filters_add_later_ones, .filter = check_size},
};

int filters_register(error_report *error)
{
    for (size_t i = 0; i < COUNT_OF(CLASSES); i++) {
        htri_t available;
        H5E_BEGIN_TRY
        available = H5Zfilter_avail(CLASSES[i].id);
        H5E_END_TRY
        if (available <= 0 && H5Zregister(&CLASSES[i]) < 0)
            return error_set(error, ERROR_IO, "cannot register the %s filter", CLASSES[i].name);
    }
    return 0;
}

static herr_t add_blosc(const zarr_compression *codecs, size_t element_size, uint64_t chunk_size,
                        hid_t list)
{
    int compressor = blosc_compname_to_compcode(codecs->blosc_name);
    unsigned values[BLOSC_VALUE_COUNT] = {
        [BLOSC_AT_LEVEL] = (unsigned)codecs->level,
        [BLOSC_AT_SHUFFLE] = (unsigned)codecs->shuffle,
        [BLOSC_AT_COMPRESSOR] = compressor < 0 ? BLOSC_BLOSCLZ : (unsigned)compressor,
    };
    describe_for_blosc(element_size, chunk_size, values);
    return H5Pset_filter(list, FILTER_BLOSC, H5Z_FLAG_OPTIONAL, BLOSC_VALUE_COUNT, values);
}

/* For the compressors that have no shuffle of their own. One with no filter shows as deflate, so
 * that a copy is still compressed. */
static herr_t add_compressor(const zarr_compression *codecs, size_t element_size, hid_t list)
{
    unsigned width = (unsigned)element_size;
    unsigned level = (unsigned)codecs->level;
    if (codecs->shuffle &&
        H5Pset_filter(list, H5Z_FILTER_SHUFFLE, H5Z_FLAG_OPTIONAL, 1, &width) < 0)
        return -1;
    if (codecs->compressor == ZARR_COMPRESS_NONE)
        return 0;
    if (codecs->compressor == ZARR_COMPRESS_ZSTD)
        return H5Pset_filter(list, FILTER_ZSTD, H5Z_FLAG_OPTIONAL, 1, &level);
    return H5Pset_deflate(list, codecs->compressor == ZARR_COMPRESS_GZIP && level <= 9 ? level : 6);
}

int filters_like_codecs(const zarr_compression *codecs, size_t element_size, uint64_t chunk_size,
                        hid_t list, error_report *error)
{
    herr_t status = codecs->compressor == ZARR_COMPRESS_BLOSC
                        ? add_blosc(codecs, element_size, chunk_size, list)
                        : add_compressor(codecs, element_size, list);
    if (status < 0 || (codecs->checksum && H5Pset_fletcher32(list) < 0))
        return error_set(error, ERROR_INVALID, "cannot show the array's codecs as filters");
    return 0;
}

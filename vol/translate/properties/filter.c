#include "vol/translate/properties/filter.h"

#include "vol/translate/properties/filter_classes.h"

#include <stdlib.h>

static const H5Z_class2_t *const CLASSES[] = {&filter_zstd_class, &filter_blosc_class,
                                              &filter_size_check_class};

int filters_register(error_report *error)
{
    for (size_t i = 0; i < COUNT_OF(CLASSES); i++) {
        htri_t available;
        H5E_BEGIN_TRY
        available = H5Zfilter_avail(CLASSES[i]->id);
        H5E_END_TRY
        if (available <= 0 && H5Zregister(CLASSES[i]) < 0)
            return error_set(error, ERROR_IO, "cannot register the %s filter", CLASSES[i]->name);
    }
    return 0;
}

/* HDF5 takes a request for more values than this for a mistake, so longer lists are cut. */
enum {
    MAX_FILTER_VALUES = 256
};

static int filter_from_hdf5(hid_t list, unsigned index, model_filter *filter, error_report *error)
{
    size_t count = 0;
    H5Z_filter_t id = H5Pget_filter2(list, index, &filter->flags, &count, NULL, 0, NULL, NULL);
    if (id < 0)
        return error_set(error, ERROR_INVALID, "cannot read the list of filters");
    filter->id = (unsigned)id;
    if (count == 0)
        return 0;

    filter->value_count = count = count < MAX_FILTER_VALUES ? count : MAX_FILTER_VALUES;
    filter->values = calloc(count, sizeof *filter->values);
    if (!filter->values)
        return error_no_memory(error);
    if (H5Pget_filter2(list, index, NULL, &count, filter->values, 0, NULL, NULL) < 0)
        return error_set(error, ERROR_INVALID, "cannot read the parameters of filter %d", id);
    return 0;
}

int filters_from_hdf5(hid_t list, model_properties *properties, error_report *error)
{
    while (properties->filter_count)
        free(properties->filters[--properties->filter_count].values);
    free(properties->filters);
    properties->filters = NULL;

    int count = H5Pget_nfilters(list);
    if (count <= 0)
        return count < 0 ? error_set(error, ERROR_INVALID, "cannot read the list of filters") : 0;
    properties->filters = calloc((size_t)count, sizeof *properties->filters);
    if (!properties->filters)
        return error_no_memory(error);
    properties->filter_count = (size_t)count;
    for (int i = 0; i < count; i++)
        if (filter_from_hdf5(list, (unsigned)i, &properties->filters[i], error) < 0)
            return -1;
    return 0;
}

int filters_to_hdf5(const model_properties *properties, hid_t list, error_report *error)
{
    for (size_t i = 0; i < properties->filter_count; i++) {
        const model_filter *filter = &properties->filters[i];
        if (H5Pset_filter(list, (H5Z_filter_t)filter->id, filter->flags, filter->value_count,
                          filter->values) < 0)
            return error_set(error, ERROR_CORRUPT, "HDF5 does not accept the stored filter %u",
                             filter->id);
    }
    return 0;
}

int filters_prepend_size_check(hid_t list, unsigned chunk_size, error_report *error)
{
    model_properties own = {0};
    int status = -1;
    if (filters_from_hdf5(list, &own, error) < 0)
        goto done;
    if (H5Premove_filter(list, H5Z_FILTER_ALL) < 0 ||
        H5Pset_filter(list, FILTER_SIZE_CHECK, H5Z_FLAG_MANDATORY, 1, &chunk_size) < 0)
        status = error_set(error, ERROR_INVALID, "cannot add to the list of filters");
    else
        status = filters_to_hdf5(&own, list, error);
done:
    properties_clear(&own);
    return status;
}

static herr_t add_blosc(const zarr_compression *codecs, size_t element_size, uint64_t chunk_size,
                        hid_t list)
{
    unsigned values[BLOSC_VALUE_COUNT] = {
        [BLOSC_AT_LEVEL] = (unsigned)codecs->level,
        [BLOSC_AT_SHUFFLE] = (unsigned)codecs->shuffle,
        [BLOSC_AT_COMPRESSOR] = filter_blosc_compressor(codecs->blosc_name),
    };
    filter_blosc_describe(element_size, chunk_size, values);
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

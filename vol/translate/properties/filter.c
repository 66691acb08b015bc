#include "vol/translate/properties/filter.h"

#include "codecs/number.h"

#include <stdlib.h>

/* HDF5 takes a request for more values than this for a mistake. */
enum {
    MAX_FILTER_VALUES = 256
};

/* The rest show only in the encoded list, where a filter has its count, in as few bytes as hold it,
 * and then its values. `skipped` filters before it begin alike. */
static int read_further_values(hid_t list, model_filter *filter, size_t skipped,
                               error_report *error)
{
    uint8_t start[sizeof(size_t) + 4 * (size_t)MAX_FILTER_VALUES];
    size_t count_size = 0, size = 0;
    for (size_t rest = filter->value_count; rest > 0; rest >>= 8)
        start[count_size++] = (uint8_t)rest;
    for (size_t i = 0; i < MAX_FILTER_VALUES; i++)
        store_le32(start + count_size + 4 * i, filter->values[i]);
    size_t start_size = count_size + 4 * (size_t)MAX_FILTER_VALUES;
    size_t whole = count_size + 4 * filter->value_count;

    uint8_t *encoded = H5Pencode2(list, NULL, &size, H5P_DEFAULT) < 0 ? NULL : malloc(size);
    const uint8_t *found = NULL;
    if (encoded && H5Pencode2(list, encoded, &size, H5P_DEFAULT) >= 0)
        for (size_t at = 0, i = 0; i <= skipped; i++) {
            found = memmem(encoded + at, size - at, start, start_size);
            if (!found || (at = (size_t)(found - encoded) + whole) > size) {
                found = NULL;
                break;
            }
        }
    for (size_t i = MAX_FILTER_VALUES; found && i < filter->value_count; i++)
        filter->values[i] = load_le32(found + count_size + 4 * i);
    free(encoded);
    return found ? 0
                 : error_set(error, ERROR_INVALID, "cannot read the parameters of filter %u",
                             filter->id);
}

static size_t count_alike(const model_filter *first, const model_filter *filter)
{
    size_t count = 0;
    for (const model_filter *other = first; other < filter; other++)
        count += other->value_count == filter->value_count &&
                 memcmp(other->values, filter->values, MAX_FILTER_VALUES * sizeof(unsigned)) == 0;
    return count;
}

static int filter_from_hdf5(hid_t list, unsigned index, model_filter *filter, error_report *error)
{
    size_t count = 0;
    H5Z_filter_t id = H5Pget_filter2(list, index, &filter->flags, &count, NULL, 0, NULL, NULL);
    if (id < 0)
        return error_set(error, ERROR_INVALID, "cannot read the list of filters");
    filter->id = (unsigned)id;
    if (count == 0)
        return 0;

    filter->value_count = count;
    filter->values = calloc(count, sizeof *filter->values);
    count = count < MAX_FILTER_VALUES ? count : MAX_FILTER_VALUES;
    if (!filter->values)
        return error_no_memory(error);
    if (H5Pget_filter2(list, index, NULL, &count, filter->values, 0, NULL, NULL) < 0)
        return error_set(error, ERROR_INVALID, "cannot read the parameters of filter %d", id);
    if (filter->value_count <= MAX_FILTER_VALUES)
        return 0;
    return read_further_values(list, filter, count_alike(filter - index, filter), error);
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

/* A filter's set_local changes its parameters, and may not be able to run on them twice. HDF5 runs
 * it only for the filters that a list has to begin with, so the size check adds the others. */
static const char LATER_FILTERS[] = "vol-zarr later filters";

int filters_prepend_size_check(hid_t list, unsigned chunk_size, model_properties *own,
                               error_report *error)
{
    if (filters_from_hdf5(list, own, error) < 0)
        return -1;
    if (H5Premove_filter(list, H5Z_FILTER_ALL) < 0 ||
        H5Pset_filter(list, FILTER_SIZE_CHECK, H5Z_FLAG_MANDATORY, 1, &chunk_size) < 0 ||
        H5Pinsert2(list, LATER_FILTERS, sizeof(model_properties *), (void *)&own, NULL, NULL, NULL,
                   NULL, NULL, NULL) < 0)
        return error_set(error, ERROR_INVALID, "cannot add to the list of filters");
    return 0;
}

herr_t filters_add_later_ones(hid_t list, hid_t type, hid_t space)
{
    (void)type, (void)space;
    const model_properties *own;
    if (H5Pget(list, LATER_FILTERS, (void *)&own) < 0)
        return -1;
    return filters_to_hdf5(own, list, ERROR_IGNORED);
}

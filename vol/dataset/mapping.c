#include "vol/dataset/mapping.h"

#include "storage/model/format/hints.h"
#include "vol/core/report.h"
#include "vol/translate/selection/space.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A selection is text, since lists of numbers would take many times as long to load. */
static bool append_number(byte_buffer *text, char before, hsize_t number, error_report *error)
{
    char spelt[24];
    int length = snprintf(spelt, sizeof spelt, number == H5S_UNLIMITED ? "%cU" : "%c%" PRIu64,
                          before, (uint64_t)number);
    return buffer_append(text, spelt, (size_t)length, error) == 0;
}

/* It begins with its separator. */
static bool append_hyperslab(byte_buffer *text, const hyperslab *slab, error_report *error)
{
    for (unsigned axis = 0; axis < slab->rank; axis++)
        if (!append_number(text, axis ? ',' : ' ', slab->start[axis], error) ||
            !append_number(text, '+', slab->block[axis], error) ||
            (slab->count[axis] != 1 && (!append_number(text, '*', slab->count[axis], error) ||
                                        !append_number(text, '/', slab->stride[axis], error))))
            return false;
    return true;
}

static bool append_blocks(byte_buffer *text, hid_t space, hyperslab *slab, error_report *error)
{
    unsigned rank = slab->rank;
    hssize_t count = H5Sget_select_hyper_nblocks(space);
    hsize_t *corners = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *corners * 2 * rank);
    bool is_whole =
        corners && H5Sget_select_hyper_blocklist(space, 0, (hsize_t)count, corners) >= 0;
    for (hssize_t i = 0; is_whole && i < count; i++) {
        const hsize_t *first = corners + 2 * i * rank, *last = first + rank;
        for (unsigned axis = 0; axis < rank; axis++) {
            slab->start[axis] = first[axis];
            slab->count[axis] = 1;
            slab->block[axis] = last[axis] - first[axis] + 1;
        }
        is_whole = append_hyperslab(text, slab, error);
    }
    free(corners);
    return is_whole;
}

/* Like json_with, which it leaves out for all of the space. */
static json *with_selection(json *mapping, const char *key, hid_t space)
{
    H5S_sel_type type = H5Sget_select_type(space);
    if (type == H5S_SEL_ALL)
        return mapping;
    if (type != H5S_SEL_HYPERSLABS)
        return json_with(mapping, key, type == H5S_SEL_NONE ? json_new_text("") : NULL);
    hyperslab slab;
    byte_buffer text = {0};
    error_report unused;
    slab.rank = (unsigned)H5Sget_simple_extent_ndims(space);
    bool is_regular =
        H5Sis_regular_hyperslab(space) > 0 &&
        H5Sget_regular_hyperslab(space, slab.start, slab.stride, slab.count, slab.block) >= 0;
    bool is_spelt = is_regular ? append_hyperslab(&text, &slab, &unused)
                               : append_blocks(&text, space, &slab, &unused);
    mapping = json_with(
        mapping, key,
        is_spelt && text.size ? json_new_bytes((byte_view){text.data + 1, text.size - 1}) : NULL);
    buffer_free(&text);
    return mapping;
}

static json *describe_name(hid_t list, size_t index,
                           ssize_t (*get)(hid_t list, size_t index, char *name, size_t size))
{
    ssize_t length = get(list, index, NULL, 0);
    char *name = length < 0 ? NULL : malloc((size_t)length + 1);
    json *text =
        name && get(list, index, name, (size_t)length + 1) >= 0 ? value_name_to_json(name) : NULL;
    free(name);
    return text;
}

static json *describe_mapping(hid_t list, size_t index)
{
    hsize_t shape[MAX_RANK];
    hid_t virtual = H5Pget_virtual_vspace(list, index);
    hid_t source = H5Pget_virtual_srcspace(list, index);
    json *made = json_new_object();
    made = json_with(made, "file", describe_name(list, index, H5Pget_virtual_filename));
    made = json_with(made, "path", describe_name(list, index, H5Pget_virtual_dsetname));
    made = with_selection(with_selection(made, "virtual", virtual), "source", source);
    /* A native file does not keep it for a selection of everything. */
    int rank = H5Sget_simple_extent_ndims(source);
    if (rank > 0 && H5Sget_simple_extent_dims(source, shape, NULL) == rank)
        made = json_with(made, "shape", hints_new_lengths(shape, (unsigned)rank));
    id_close(source);
    id_close(virtual);
    return made;
}

static json *describe_raw_file(hid_t list, size_t index)
{
    char name[PATH_MAX + 1] = "";
    hsize_t size;
#if H5_VERSION_GE(2, 0, 0)
    HDoff_t offset;
#else
    off_t offset;
#endif
    if (H5Pget_external(list, (unsigned)index, sizeof name - 1, name, &offset, &size) < 0)
        return NULL;
    json *made = json_with(json_new_object(), "file", value_name_to_json(name));
    made = json_with(made, "offset", json_new_int64(offset));
    return size == H5F_UNLIMITED ? made : json_with(made, "size", json_new_uint64(size));
}

int mappings_from_hdf5(hid_t list, model_properties *properties, error_report *error)
{
    H5D_layout_t layout = H5Pget_layout(list);
    bool is_virtual = layout == H5D_VIRTUAL;
    size_t count = (size_t)MAX(H5Pget_external_count(list), 0);
    if (layout == H5D_CHUNKED && count > 0)
        return error_set(error, ERROR_INVALID, "external storage cannot be chunked");
    if (!is_virtual && (layout != H5D_CONTIGUOUS || count == 0))
        return 0;
    json *sources =
        !is_virtual || H5Pget_virtual_count(list, &count) >= 0 ? json_new_array() : NULL;
    for (size_t i = 0; sources && i < count; i++)
        sources =
            json_with_item(sources, (is_virtual ? describe_mapping : describe_raw_file)(list, i));
    if (!sources)
        return error_from_hdf5(error, "cannot list the dataset's sources");
    properties->layout = is_virtual ? LAYOUT_VIRTUAL : LAYOUT_EXTERNAL;
    properties->sources = sources;
    return 0;
}

char *mapping_name(const json *entry, const char *key, error_report *error)
{
    char *name = NULL;
    if (hints_read_text(json_text(json_get(entry, key)), &name, error) == 0 && !name)
        error_format(error, ERROR_CORRUPT, MAPPING_IS_DAMAGED);
    return name;
}

/* Whether HDF5 would take it, and no position on it overflows. */
static bool check_axis(hyperslab *slab, unsigned axis)
{
    hsize_t count = slab->count[axis], block = slab->block[axis], stride = slab->stride[axis], span;
    if (count == 0 || block == 0 || stride == 0 || stride > INT64_MAX ||
        (count > 1 && stride < block))
        return false;
    if (count == H5S_UNLIMITED || block == H5S_UNLIMITED) {
        if (slab->unlimited_axis != LIMITED)
            return false;
        slab->unlimited_axis = (int)axis;
        count = 1;
        block = block == H5S_UNLIMITED ? 1 : block;
    }
    return !__builtin_mul_overflow(count - 1, stride, &span) &&
           !__builtin_add_overflow(span, block, &span) &&
           !__builtin_add_overflow(span, slab->start[axis], &span) && span <= INT64_MAX;
}

const char *mapping_selection(const json *mapping, const char *key)
{
    const json *text = json_get(mapping, key);
    return text && !json_text(text) ? "no text" : json_text(text);
}

/* `before` is 0 where nothing precedes it. */
static bool read_number(const char **text, char before, hsize_t *number)
{
    if (before && **text != before)
        return false;
    const char *first = *text += before != 0;
    if (*first == 'U') {
        ++*text;
        *number = H5S_UNLIMITED;
        return true;
    }
    for (*number = 0; **text >= '0' && **text <= '9' && *number <= INT64_MAX / 10; ++*text)
        *number = *number * 10 + (hsize_t)(**text - '0');
    return *text > first;
}

bool hyperslab_read(const char **text, hyperslab *slab)
{
    hsize_t elements = 1;
    slab->unlimited_axis = LIMITED;
    for (slab->rank = 0; slab->rank == 0 || **text == ',';) {
        unsigned axis = slab->rank++;
        if (axis == MAX_RANK || !read_number(text, axis ? ',' : 0, &slab->start[axis]) ||
            !read_number(text, '+', &slab->block[axis]))
            return false;
        slab->stride[axis] = slab->count[axis] = 1;
        if ((**text == '*' && (!read_number(text, '*', &slab->count[axis]) ||
                               !read_number(text, '/', &slab->stride[axis]))) ||
            !check_axis(slab, axis) ||
            ((int)axis != slab->unlimited_axis &&
             __builtin_mul_overflow(elements, slab->count[axis] * slab->block[axis], &elements)))
            return false;
    }
    if (**text != ' ')
        return !**text;
    return *++*text && slab->unlimited_axis == LIMITED;
}

bool mapping_read_unlimited(const json *mapping, const char *key, hyperslab *slab)
{
    const char *text = mapping_selection(mapping, key);
    return text && strchr(text, 'U') && hyperslab_read(&text, slab) &&
           slab->unlimited_axis != LIMITED;
}

hsize_t hyperslab_end(const hyperslab *slab, unsigned axis)
{
    return slab->start[axis] + (slab->count[axis] - 1) * slab->stride[axis] + slab->block[axis];
}

herr_t hyperslab_select(hid_t space, H5S_seloper_t operation, const hyperslab *slab)
{
    return H5Sselect_hyperslab(space, operation, slab->start, slab->stride, slab->count,
                               slab->block);
}

int mapping_select(hid_t space, const char *slabs, error_report *error)
{
    int rank = H5Sget_simple_extent_ndims(space);
    herr_t status = H5Sselect_none(space);
    H5S_seloper_t operation = H5S_SELECT_SET;
    while (*slabs && status >= 0) {
        hyperslab slab;
        if (!hyperslab_read(&slabs, &slab))
            return error_set(error, ERROR_CORRUPT, MAPPING_IS_DAMAGED);
        if ((int)slab.rank != rank)
            return error_set(error, ERROR_INVALID, "a mapping has %u axes, and the dataset %d",
                             slab.rank, rank);
        status = hyperslab_select(space, operation, &slab);
        operation = H5S_SELECT_OR;
    }
    return status < 0 ? error_from_hdf5(error, "cannot select what a mapping covers") : 0;
}

/* Of one block, where there are any number. */
static hsize_t count_elements(const json *mapping, hid_t space)
{
    hyperslab slab;
    hsize_t count = 1;
    if (!mapping_read_unlimited(mapping, "virtual", &slab))
        return (hsize_t)H5Sget_select_npoints(space);
    for (unsigned axis = 0; axis < slab.rank; axis++)
        count *= slab.block[axis] * ((int)axis == slab.unlimited_axis ? 1 : slab.count[axis]);
    return count;
}

static int add_mapping(const json *mapping, const model_space *space, hid_t list,
                       error_report *error)
{
    const json *shape = json_get(mapping, "shape");
    const char *virtual_slabs = mapping_selection(mapping, "virtual");
    const char *source_slabs = mapping_selection(mapping, "source");
    unsigned rank = (unsigned)MIN(json_count(shape), MAX_RANK);
    hsize_t extent[MAX_RANK];
    hid_t virtual = 0, source = 0;
    char *file = mapping_name(mapping, "file", error), *path = NULL;
    int status = -1;
    if (!file || !(path = mapping_name(mapping, "path", error)) ||
        space_to_hdf5(space, &virtual, error) < 0 ||
        (virtual_slabs && mapping_select(virtual, virtual_slabs, error) < 0))
        goto done;
    /* HDF5 asks only that the two selections have as many elements. */
    if (rank == 0 || !hints_read_lengths(shape, rank, extent)) {
        rank = 1;
        extent[0] = count_elements(mapping, virtual);
    }
    source = H5Screate_simple((int)rank, extent, NULL);
    if (source_slabs && mapping_select(source, source_slabs, error) < 0)
        goto done;
    status = H5Pset_virtual(list, virtual, file, path, source) < 0
                 ? error_from_hdf5(error, "HDF5 does not accept the stored mapping to %s", file)
                 : 0;
done:
    id_close(source);
    id_close(virtual);
    free(path);
    free(file);
    return status;
}

int mappings_to_hdf5(const json *mappings, const model_space *space, hid_t list,
                     error_report *error)
{
    if (H5Pset_layout(list, H5D_VIRTUAL) < 0)
        return error_from_hdf5(error, "cannot set the layout");
    JSON_EACH (mapping, mappings) {
        if (add_mapping(mapping, space, list, error) < 0)
            return -1;
    }
    return 0;
}

int raw_files_to_hdf5(const json *files, raw_file_finder find, void *context, hid_t list,
                      error_report *error)
{
    if (json_count(files) == 0)
        return error_set(error, ERROR_CORRUPT, MAPPING_IS_DAMAGED);
    uint64_t position = 0;
    JSON_EACH (file, files) {
        int64_t offset;
        uint64_t size = H5F_UNLIMITED;
        if (!json_to_int64(json_get(file, "offset"), &offset) ||
            (json_get(file, "size") && !json_to_uint64(json_get(file, "size"), &size)))
            return error_set(error, ERROR_CORRUPT, MAPPING_IS_DAMAGED);
        char *name = mapping_name(file, "file", error);
        if (!name || (find && !(name = find(context, name, position, error))))
            return -1;
        herr_t status = H5Pset_external(list, name, offset, size);
        free(name);
        position += size;
        if (status < 0)
            return error_from_hdf5(error, "HDF5 does not accept the stored external files");
    }
    return 0;
}

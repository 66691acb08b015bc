#include "convert/layout.h"

#include "convert/axes.h"
#include "vol/translate/properties/filter.h"

#include <stdlib.h>
#include <string.h>

enum {
    NEW_CHUNK_SIZE = 4 << 20
};

static int parse_rule(const char *text, size_t length, chunk_rule *rule, error_report *error)
{
    const char *equals = memrchr(text, '=', length), *stop = text + length;
    char *end = NULL;
    long long number = equals ? strtoll(equals + 1, &end, 10) : 0;
    if (number < 1 || number > UINT32_MAX || end + strspn(end, " ") != stop)
        return error_set(error, ERROR_INVALID, "--chunks takes NAME=LENGTH, not \"%.*s\"",
                         (int)length, text);
    text += strspn(text, " ");
    while (equals > text && equals[-1] == ' ')
        equals--;
    *rule = (chunk_rule){text_format(error, "%.*s", (int)(equals - text), text), (hsize_t)number,
                         false};
    return rule->dimension ? 0 : -1;
}

int layout_parse_chunks(const char *text, layout_choices *choices, error_report *error)
{
    size_t capacity = 0;
    do {
        size_t length = strcspn(text, ",");
        if (array_reserve(&choices->chunk_rules, &capacity, choices->chunk_rule_count + 1,
                          sizeof *choices->chunk_rules, error) < 0 ||
            parse_rule(text, length, &choices->chunk_rules[choices->chunk_rule_count], error) < 0)
            return -1;
        choices->chunk_rule_count++;
        text += length;
    } while (*text++);
    return 0;
}

void layout_free(layout_choices *choices)
{
    for (size_t i = 0; i < choices->chunk_rule_count; i++)
        free(choices->chunk_rules[i].dimension);
    free(choices->chunk_rules);
}

/* Gives whether any rule applied. */
static bool apply_rules(convert_job *job, hid_t dataset, unsigned rank, hsize_t *chunk)
{
    bool applied = false;
    for (size_t i = 0; i < job->layout->chunk_rule_count; i++)
        for (unsigned axis = 0; axis < rank; axis++)
            if (source_axis_is(&job->first, dataset, axis, job->layout->chunk_rules[i].dimension)) {
                chunk[axis] = job->layout->chunk_rules[i].length;
                applied = job->layout->chunk_rules[i].was_used = true;
            }
    return applied;
}

int layout_check_chunks(convert_job *job, error_report *error)
{
    size_t next = 0;
    for (size_t i = 0; i < job->layout->chunk_rule_count; i++) {
        for (; !job->layout->chunk_rules[i].was_used && next < job->first.count; next++) {
            const source_dataset *dataset = &job->first.datasets[next];
            hsize_t unused[MAX_RANK];
            hid_t id = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT);
            apply_rules(job, id, dataset->whole.rank, unused);
            id_close(id);
        }
        if (!job->layout->chunk_rules[i].was_used)
            return error_set(error, ERROR_INVALID, "%s: no dimension is named %s", job->first.name,
                             job->layout->chunk_rules[i].dimension);
    }
    return 0;
}

/* Sets the chunk lengths that are still 0, fastest axis first, to make a chunk of modest size. */
static void complete_chunk(unsigned rank, const hsize_t *extent, size_t element_size,
                           hsize_t *chunk)
{
    hsize_t room = NEW_CHUNK_SIZE / element_size;
    for (unsigned axis = 0; axis < rank; axis++)
        room /= chunk[axis] ? chunk[axis] : 1;
    for (unsigned axis = rank; axis-- > 0;) {
        if (chunk[axis] > 0)
            continue;
        chunk[axis] = extent[axis] < room ? extent[axis] : room;
        chunk[axis] += chunk[axis] == 0;
        room /= chunk[axis];
    }
}

/* A store gets its codec from the option compressor=, and shows these filters to HDF5 programs. */
static herr_t set_filters(const zarr_compression *compression, hid_t list)
{
    enum {
        BLOSC_SHUFFLE = 1,
        BLOSC_LZ4 = 1
    };
    unsigned level = (unsigned)compression->level;
    const unsigned blosc[] = {0, 0, 0, 0, level, BLOSC_SHUFFLE, BLOSC_LZ4};
    switch (compression->compressor) {
    case ZARR_COMPRESS_GZIP:
        return H5Pset_deflate(list, level);
    case ZARR_COMPRESS_ZSTD:
        return H5Pset_filter(list, FILTER_ZSTD, H5Z_FLAG_OPTIONAL, 1, &level);
    case ZARR_COMPRESS_BLOSC:
        return H5Pset_filter(list, FILTER_BLOSC, H5Z_FLAG_OPTIONAL, COUNT_OF(blosc), blosc);
    default:
        return 0;
    }
}

/* A store's zstd or blosc would make a file that only programs with a plugin can read. */
static herr_t replace_plugin_filters(hid_t list)
{
    enum {
        DEFLATE_LEVEL = 4
    };
    bool needs_plugin = false;
    for (int i = 0; i < H5Pget_nfilters(list); i++)
        needs_plugin |= H5Pget_filter2(list, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL) >=
                        H5Z_FILTER_RESERVED;
    if (!needs_plugin)
        return 0;
    if (H5Premove_filter(list, H5Z_FILTER_ALL) < 0 || H5Pset_shuffle(list) < 0)
        return -1;
    return H5Pset_deflate(list, DEFLATE_LEVEL);
}

static herr_t choose_filters(const convert_job *job, hid_t list)
{
    if (H5Pget_layout(list) != H5D_CHUNKED)
        return 0;
    if (!job->options.has_compression)
        return job->to_native ? replace_plugin_filters(list) : 0;
    if (H5Pget_nfilters(list) > 0 && H5Premove_filter(list, H5Z_FILTER_ALL) < 0)
        return -1;
    return set_filters(&job->options.compression, list);
}

typedef struct dataset_layout {
    unsigned rank;
    hsize_t extent[MAX_RANK];
    hsize_t maximum[MAX_RANK];
    hsize_t chunk[MAX_RANK];
} dataset_layout;

static herr_t lengthen(dataset_layout *layout, int axis, hsize_t length, hid_t space, hid_t list)
{
    layout->extent[axis] = length;
    if (layout->maximum[axis] < length)
        layout->maximum[axis] = length;
    if (H5Pget_layout(list) == H5D_COMPACT && H5Pset_layout(list, H5D_CONTIGUOUS) < 0)
        return -1;
    return H5Sset_extent_simple(space, (int)layout->rank, layout->extent, layout->maximum);
}

static herr_t set_chunk(dataset_layout *layout, hid_t original, hid_t list)
{
    hid_t type = H5Dget_type(original);
    if (type < 0)
        return -1;
    complete_chunk(layout->rank, layout->extent, H5Tget_size(type), layout->chunk);
    id_close(type);
    for (unsigned axis = 0; axis < layout->rank; axis++)
        if (layout->chunk[axis] > layout->maximum[axis] && layout->maximum[axis] > 0)
            layout->chunk[axis] = layout->maximum[axis];
    return H5Pset_chunk(list, (int)layout->rank, layout->chunk);
}

int layout_adjust(void *context, hid_t original, hid_t space, hid_t list, error_report *error)
{
    convert_job *job = context;
    const source_dataset *dataset = source_find(&job->first, original);
    if (!dataset || H5Sget_simple_extent_ndims(space) == 0)
        return 0;
    dataset_layout layout = {.rank = dataset->whole.rank};
    bool needs_chunks =
        job->options.has_compression && job->to_native && job->options.compression.compressor;
    if (H5Sget_simple_extent_dims(space, layout.extent, layout.maximum) < 0 ||
        (H5Pget_layout(list) == H5D_CHUNKED && H5Pget_chunk(list, MAX_RANK, layout.chunk) < 0) ||
        (dataset->join_axis != NO_AXIS &&
         lengthen(&layout, dataset->join_axis, dataset->whole.shape[dataset->join_axis], space,
                  list) < 0))
        return error_from_hdf5(error, "cannot lay out the copy");
    needs_chunks |= apply_rules(job, original, layout.rank, layout.chunk);
    if ((needs_chunks && set_chunk(&layout, original, list) < 0) || choose_filters(job, list) < 0)
        return error_from_hdf5(error, "cannot set the copy's chunks and filters");
    return 0;
}

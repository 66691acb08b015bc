#include "result/layout.h"

#include "core/progress.h"
#include "job/axes.h"
#include "join/join.h"
#include "result/plain.h"
#include "vol/core/id.h"
#include "vol/dataset/dataset.h"
#include "vol/translate/properties/filter.h"

#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    NEW_CHUNK_SIZE = 4 << 20,
    TINY_CHUNK_SIZE = 4 << 10
};

/* The file of each external link stays open while the source is. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

int layout_open_first(convert_job *job, error_report *error)
{
    if (job->layout->is_plain)
        allow_many_files();
    if (variables_choose(job, error) < 0 ||
        source_open(job, job->source_names[0], &job->first, error) < 0 ||
        source_check_codecs(&job->first, error) < 0 ||
        rules_check(&job->layout->chunks, &job->first, error) < 0 ||
        rules_check(&job->layout->shards, &job->first, error) < 0)
        return -1;
    return plain_check(job, error);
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
    size_t element_size; /* with its strings or sequences, where those are large */
    bool has_large_elements;
    hsize_t extent[MAX_RANK];
    hsize_t maximum[MAX_RANK];
    hsize_t chunk[MAX_RANK];
    /* By the user's rules, with 0 for an axis that none names. */
    hsize_t asked_chunk[MAX_RANK];
    hsize_t asked_shard[MAX_RANK];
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

static double bytes_of(const dataset_layout *layout, const hsize_t *shape)
{
    double bytes = (double)layout->element_size;
    for (unsigned axis = 0; axis < layout->rank; axis++)
        bytes *= (double)shape[axis];
    return bytes;
}

static hsize_t whole_length(const dataset_layout *layout, unsigned axis)
{
    return MAX(layout->extent[axis], 1);
}

static void choose_chunk(dataset_layout *layout)
{
    for (unsigned axis = 0; axis < layout->rank; axis++) {
        hsize_t asked = layout->asked_chunk[axis];
        if (asked)
            layout->chunk[axis] = asked == WHOLE_AXIS ? whole_length(layout, axis) : asked;
    }
    complete_chunk(layout->rank, layout->extent, layout->element_size, layout->chunk);
}

/* HDF5 keeps strings and sequences outside its chunks, so these say nothing of a store's sizes. */
static void resize_chunk(dataset_layout *layout)
{
    double bytes = bytes_of(layout, layout->chunk);
    hsize_t longest[MAX_RANK];
    if (bytes > TINY_CHUNK_SIZE && bytes <= NEW_CHUNK_SIZE)
        return;
    memcpy(longest, bytes > NEW_CHUNK_SIZE ? layout->chunk : layout->extent, sizeof longest);
    for (unsigned axis = 0; axis < layout->rank; axis++)
        if (!layout->asked_chunk[axis])
            layout->chunk[axis] = 0;
    complete_chunk(layout->rank, longest, layout->element_size, layout->chunk);
}

/* HDF5 allows no chunk to be longer than its axis can become. */
static void clip_chunk(dataset_layout *layout)
{
    for (unsigned axis = 0; axis < layout->rank; axis++)
        if (layout->maximum[axis] > 0)
            layout->chunk[axis] = MIN(layout->chunk[axis], layout->maximum[axis]);
}

/* Readers take a coordinate or its bounds whole, so a rule that is meant for the variables must not
 * cut these into crumbs. */
static bool is_coordinate_or_bounds(const convert_source *source, hid_t dataset,
                                    const dataset_layout *layout)
{
    axis_name names[MAX_RANK];
    if (source_axis_names(source, dataset, names) == 0 || !names[0].scale)
        return false;
    const char *scale = names[0].scale->path;
    return names[0].scale == source_find(source, dataset) ||
           (layout->rank == 2 && layout->extent[1] == 2 &&
            H5Aexists_by_name(source->file, scale, "bounds", H5P_DEFAULT) > 0);
}

/* The one that differs from `wanted` by the least factor. */
static hsize_t nearest_divisor(hsize_t number, hsize_t wanted)
{
    hsize_t below = 1, above = number;
    for (hsize_t small = 1; small * small <= number; small++) {
        const hsize_t pair[] = {small, number / small};
        for (size_t i = 0; i < COUNT_OF(pair) && number % small == 0; i++)
            if (pair[i] <= wanted)
                below = MAX(below, pair[i]);
            else
                above = MIN(above, pair[i]);
    }
    return (double)wanted / (double)below <= (double)above / (double)wanted ? below : above;
}

/* A shard is whole chunks. Of the two lengths, one that the user did not give yields. */
static int fit_shard(dataset_layout *layout, unsigned axis, hsize_t *shard, error_report *error)
{
    hsize_t asked = layout->asked_shard[axis], *chunk = &layout->chunk[axis];
    if (asked)
        *shard = asked == WHOLE_AXIS ? whole_length(layout, axis) : asked;
    bool is_exact = asked && asked != WHOLE_AXIS && asked < layout->maximum[axis];
    if (!is_exact)
        *shard = roundup(MAX(*shard, 1), *chunk);
    else if (!layout->asked_chunk[axis])
        *chunk = nearest_divisor(*shard, *chunk);
    else if (*shard % *chunk != 0)
        return error_set(error, ERROR_INVALID,
                         "a shard holds whole chunks, and %llu is no multiple of %llu",
                         (unsigned long long)*shard, (unsigned long long)*chunk);
    return 0;
}

/* Halves the axis with the most chunks, among those that no rule names, until the shard fits. */
static void shrink_shard(const dataset_layout *layout, double most_bytes, hsize_t *shard)
{
    while (bytes_of(layout, shard) > most_bytes) {
        hsize_t most = 1;
        unsigned chosen = 0;
        for (unsigned axis = 0; axis < layout->rank; axis++)
            if (!layout->asked_shard[axis] && shard[axis] / layout->chunk[axis] > most) {
                most = shard[axis] / layout->chunk[axis];
                chosen = axis;
            }
        if (most == 1)
            return;
        shard[chosen] = howmany(most, 2) * layout->chunk[chosen];
    }
}

/* `shard` starts as the source's, or as zeros. */
static int choose_shard(dataset_layout *layout, bool is_asked, hsize_t *shard, error_report *error)
{
    /* Rounded up to chunks of another shape, the source's shard could grow without bound. */
    double most_bytes = is_asked ? LARGEST_SHARD : MIN(2 * bytes_of(layout, shard), LARGEST_SHARD);
    for (unsigned axis = 0; axis < layout->rank; axis++)
        if (fit_shard(layout, axis, &shard[axis], error) < 0)
            return -1;
    shrink_shard(layout, most_bytes, shard);
    char size[SIZE_TEXT_SIZE];
    if (bytes_of(layout, shard) > LARGEST_SHARD)
        return error_set(
            error, ERROR_INVALID,
            "a shard would hold %s, and the limit is 4 GiB, since it is built in memory",
            size_text(bytes_of(layout, shard), size));
    return 0;
}

/* The original's, if its copy is to have them too. */
static const zarr_array *kept_shards(const convert_job *job, hid_t original)
{
    return job->to_native || job->options.format == 2 || job->layout->drops_shards
               ? NULL
               : sharded_array_of(original);
}

static int set_shapes(const convert_job *job, hid_t original, dataset_layout *layout, hid_t list,
                      error_report *error)
{
    const convert_source *first = &job->first;
    const zarr_array *sharded = kept_shards(job, original);
    unsigned rank = layout->rank;
    bool asks_chunk = rules_apply(&job->layout->chunks, first, original, rank, layout->asked_chunk);
    bool asks_shard = rules_apply(&job->layout->shards, first, original, rank, layout->asked_shard);
    bool is_asked = asks_chunk || asks_shard;
    bool must_chunk = is_asked || (job->to_native && job->options.has_compression &&
                                   job->options.compression.compressor);
    bool must_resize = layout->has_large_elements && !job->to_native && !sharded &&
                       (job->options.chunks != CHUNKS_EXACT || !layout->chunk[0]);
    if (!must_chunk && !must_resize && !sharded)
        return 0;

    hsize_t shard[MAX_RANK] = {0};
    if (sharded) {
        memcpy(layout->chunk, sharded->chunk_shape, rank * sizeof *shard);
        memcpy(shard, sharded->object_shape, rank * sizeof *shard);
    }
    if (must_chunk) {
        choose_chunk(layout);
        clip_chunk(layout);
    }
    if (must_resize)
        resize_chunk(layout);
    bool is_exact = sharded || must_resize ||
                    (is_asked && !job->to_native &&
                     (bytes_of(layout, layout->chunk) > TINY_CHUNK_SIZE ||
                      !is_coordinate_or_bounds(first, original, layout)));
    if (is_exact && (sharded || asks_shard) && choose_shard(layout, asks_shard, shard, error) < 0)
        return -1;
    stored_shapes shapes;
    memcpy(shapes.chunk, layout->chunk, sizeof shapes.chunk);
    memcpy(shapes.shard, shard, sizeof shapes.shard);
    clip_chunk(layout);
    if ((must_chunk && H5Pset_chunk(list, (int)rank, layout->chunk) < 0) ||
        (is_exact && dataset_ask_for_shapes(list, &shapes) < 0))
        return error_from_hdf5(error, "cannot set the copy's chunks");
    return 0;
}

static int adjust_layout(void *context, hid_t original, hid_t space, hid_t list,
                         error_report *error)
{
    convert_job *job = context;
    const source_dataset *dataset = source_find(&job->first, original);
    if (!dataset || H5Sget_simple_extent_ndims(space) == 0)
        return 0;
    dataset_layout layout = {.rank = dataset->whole.rank, .element_size = dataset->element_size};
    if (H5Sget_simple_extent_dims(space, layout.extent, layout.maximum) < 0 ||
        (H5Pget_layout(list) == H5D_CHUNKED && H5Pget_chunk(list, MAX_RANK, layout.chunk) < 0) ||
        (dataset->join_axis != NO_AXIS &&
         lengthen(&layout, dataset->join_axis, dataset->whole.shape[dataset->join_axis], space,
                  list) < 0))
        return error_from_hdf5(error, "cannot lay out the copy");
    size_t sampled = 0;
    if (!dataset->has_references && source_sample_size(original, &sampled, error) < 0)
        return -1;
    if ((layout.has_large_elements = sampled > USUAL_VARIABLE_SIZE))
        layout.element_size += sampled;
    if (join_set_fill(dataset, list, error) < 0 ||
        set_shapes(job, original, &layout, list, error) < 0)
        return -1;
    return choose_filters(job, list) < 0 ? error_from_hdf5(error, "cannot set the copy's filters")
                                         : 0;
}

static bool keeps_link(void *context, const char *path)
{
    const convert_job *job = context;
    return variables_keep(&job->layout->variables, path);
}

static void note_link(void *context, const char *path, hid_t group, const char *name)
{
    const convert_job *job = context;
    notes_add_link(job, &job->layout->notes, path, group, name);
}

static int adjust_type(void *context, hid_t original, hid_t *type, error_report *error)
{
    convert_job *job = context;
    if (job->join)
        join_adjust_type(source_find(&job->first, original), type);
    return job->layout->is_plain ? plain_adjust_type(job, original, type, error) : 0;
}

copy_callbacks layout_callbacks(convert_job *job)
{
    const layout_choices *choices = job->layout;
    return (copy_callbacks){job,
                            adjust_layout,
                            .keeps_link = choices->variables.names ? keeps_link : NULL,
                            .note_link = note_link,
                            .adjust_type = adjust_type,
                            .expands_links = choices->is_plain};
}

/* A transfer is cut into pieces, each of one source. Those in stores are read or written as one
 * batch.
 *
 * Where they may leave something out, all of a read is filled first. */
#include "vol/dataset/virtual.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/dataset/dataset.h"
#include "vol/dataset/fill.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* What waits for a batch is bounded, since each piece takes kilobytes, and each point a hundred
 * bytes. */
enum {
    MOST_PIECES = 4096,
    MOST_POINTS = 1 << 20
};

typedef struct piece {
    vol_handle *source;
    hid_t file;
    hid_t memory;
} piece;

/* What a part spans on one axis. */
typedef struct span {
    uint64_t first;
    uint64_t end;
    uint64_t stride; /* 0 where it is irregular */
    uint64_t block;
} span;

typedef struct division {
    dataset_sources *sources;
    const transfer_batch *call;
    hid_t file_id; /* the call's, unless that stands for one in the transfer list */
    pattern file;
    pattern memory;
    void *buffer;     /* where `memory` counts from */
    uint64_t covered; /* elements in all pieces so far */
    virtual_fill fill;
    piece *pieces; /* those that wait */
    size_t piece_count;
    size_t capacity;
    uint64_t point_count;
    byte_buffer spans; /* of their parts */
    /* Of the part that is being cut. */
    vol_handle *source;
    bool source_is_scalar;
} division;

/* The program's own selection in memory. The caller closes it. */
static hid_t whole_memory(const division *work)
{
    hid_t space =
        work->call->memory_spaces[0] == H5S_ALL ? work->file_id : work->call->memory_spaces[0];
    if (space == H5S_ALL || space == H5S_BLOCK)
        return H5Screate_simple(1, &work->file.held.plain.element_count, NULL);
    return H5Scopy(space);
}

static int fill_once(division *work, error_report *error)
{
    if (work->call->writing || work->fill.memory)
        return 0;
    return fill_begin(work->sources->dataset, work->call, work->call->buffers[0],
                      whole_memory(work), &work->fill, error);
}

/* A batch of native datasets would have to be of one file. */
static int run_pieces(const division *work, error_report *error)
{
    const transfer_batch *call = work->call;
    const piece *pieces = work->pieces;
    size_t count = work->piece_count;
    void **pointers = (void **)calloc(2 * count + 1, sizeof *pointers);
    hid_t *ids = calloc(3 * count + 1, sizeof *ids);
    int status = pointers && ids ? 0 : error_no_memory(error);
    for (size_t i = 0; i < count && status == 0; i++) {
        pointers[i] = pieces[i].source;
        pointers[count + i] = work->buffer;
        ids[i] = call->memory_types[0];
        ids[count + i] = pieces[i].memory;
        ids[2 * count + i] = pieces[i].file;
    }
    for (size_t first = 0, end = 1; first < count && status == 0; first = end++) {
        while (end < count && pieces[first].source->tag == HANDLE_STORE &&
               pieces[end].source->tag == HANDLE_STORE)
            end++;
        transfer_batch run = {end - first,
                              pointers + first,
                              ids + first,
                              ids + count + first,
                              ids + 2 * count + first,
                              call->transfer_list,
                              pointers + count + first,
                              call->writing};
        if (dataset_transfer(&run) < 0)
            status = error_from_hdf5(error, "in a source");
    }
    free(ids);
    free((void *)pointers);
    const char *missing = work->sources->missing_file;
    return status < 0 && missing && access(missing, F_OK) < 0
               ? error_wrap(error, "%s is missing", missing)
               : status;
}

/* No later flush of the dataset's own file would reach another, and no close could report on it. */
static int flush_other_files(const division *work, error_report *error)
{
    H5VL_file_specific_args_t flush = {H5VL_FILE_FLUSH,
                                       .args.flush = {H5I_DATASET, H5F_SCOPE_LOCAL}};
    for (size_t i = 0; i < work->piece_count && !work->sources->is_external; i++) {
        const vol_handle *source = work->pieces[i].source;
        if (source->tag == HANDLE_NATIVE) {
            if (native_vol->file_cls.specific(source->native, &flush, H5P_DEFAULT, NULL) < 0)
                return error_from_hdf5(error, "cannot flush a source");
        } else if (!handle_shares_store(source, work->sources->dataset) &&
                   handle_flush(source, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Runs the pieces that wait, unless `status` is a failure, and closes them. */
static int finish_pieces(division *work, int status, error_report *error)
{
    if (status == 0 && (run_pieces(work, error) < 0 ||
                        (work->call->writing && flush_other_files(work, error) < 0)))
        status = -1;
    for (; work->piece_count > 0; work->piece_count--) {
        id_close(work->pieces[work->piece_count - 1].file);
        id_close(work->pieces[work->piece_count - 1].memory);
    }
    work->point_count = 0;
    work->spans.size = 0;
    return status;
}

/* Before it is known whether the pieces will cover everything. */
static int finish_early(division *work, error_report *error)
{
    return finish_pieces(work, fill_once(work, error), error);
}

static int take_piece(void *context, hid_t file, hid_t memory, uint64_t count, error_report *error)
{
    division *work = context;
    int status =
        file < 0 || memory < 0 ? error_from_hdf5(error, "cannot select a source's elements") : 0;
    if (status == 0 && (work->piece_count == MOST_PIECES || work->point_count >= MOST_POINTS))
        status = finish_early(work, error);
    if (status < 0 || array_reserve(&work->pieces, &work->capacity, work->piece_count + 1,
                                    sizeof(piece), error) < 0) {
        id_close(file);
        id_close(memory);
        return -1;
    }
    if (work->source_is_scalar)
        id_close(file);
    work->pieces[work->piece_count++] =
        (piece){work->source, work->source_is_scalar ? H5S_ALL : file, memory};
    work->covered += count;
    work->point_count += H5Sget_select_type(memory) == H5S_SEL_POINTS ? count : 0;
    return 0;
}

static int take_as_fill(void *context, hid_t file, hid_t memory, uint64_t count,
                        error_report *error)
{
    (void)count;
    const division *work = context;
    virtual_fill fill = {0};
    id_close(file);
    return fill_end(&fill, fill_begin(work->source, work->call, work->buffer, memory, &fill, error),
                    error);
}

/* Mappings that take turns have one stride, and blocks that keep clear of each other. */
static bool are_apart(const span *a, const span *b)
{
    if (a->first >= b->end || b->first >= a->end)
        return true;
    if (a->stride == 0 || a->stride != b->stride)
        return false;
    uint64_t shift = (b->first % b->stride + a->stride - a->first % a->stride) % a->stride;
    return shift >= a->block && shift + b->block <= a->stride;
}

/* A part that may lie over an earlier one waits until that has been read. */
static int keep_order(division *work, const pattern *virtual, error_report *error)
{
    const selection *plain = &virtual->held.plain;
    span own[MAX_RANK];
    size_t size = plain->rank * sizeof *own;
    for (unsigned axis = 0; axis < plain->rank; axis++) {
        const selection_axis *along = &plain->axes[axis];
        bool is_regular = plain->form == SELECTION_PRODUCT && !along->index;
        own[axis] = (span){virtual->first[axis], virtual->end[axis], is_regular ? along->stride : 0,
                           along->block};
    }
    for (size_t at = 0; at < work->spans.size; at += size) {
        const span *other = (const span *)(work->spans.data + at);
        unsigned axis = 0;
        while (axis < plain->rank && !are_apart(&own[axis], &other[axis]))
            axis++;
        if (axis == plain->rank && finish_early(work, error) < 0)
            return -1;
    }
    return buffer_append(&work->spans, own, size, error);
}

static bool reaches_past_extent(const pattern *source)
{
    for (unsigned axis = 0; axis < source->held.plain.rank; axis++)
        if (source->end[axis] > source->held.plain.extent[axis])
            return true;
    return false;
}

/* HDF5 reads what a mapping has beyond its source's extent as the source's fill value. */
static int project(division *work, const pattern *virtual, const pattern *source,
                   error_report *error)
{
    projection job = {&work->file, &work->memory, virtual, source, false, take_as_fill, work};
    bool is_reading = !work->call->writing, is_short = reaches_past_extent(source);
    if (is_short && work->sources->origin.first->options.is_source)
        return error_set(error, ERROR_INVALID, "a source is smaller than its mapping says");
    if (is_reading && is_short &&
        (finish_early(work, error) < 0 || projection_run(&job, error) < 0))
        return -1;
    job.is_clipped = is_short;
    job.take = take_piece;
    return is_reading && keep_order(work, virtual, error) < 0 ? -1 : projection_run(&job, error);
}

static int add_source(division *work, const virtual_part *part, pattern *virtual,
                      error_report *error)
{
    dataset_sources *sources = work->sources;
    model_space space;
    pattern source = {0};
    if (sources_are_many(sources)) {
        if (finish_early(work, error) < 0)
            return -1;
        sources_close(sources);
    }
    if (sources_open(sources, part->mapping, part->number, true, &work->source, error) < 0 ||
        (work->source && sources_get_space(work->source, &space, error) < 0))
        return -1;
    if (!work->source)
        return 0;
    work->source_is_scalar = space.rank == 0;
    int status = virtual_select_source(sources, part, &space, virtual, &source, error);
    if (status == 0 && source.held.plain.element_count > 0)
        status = project(work, virtual, &source, error);
    pattern_clear(&source);
    return status;
}

/* No source is opened unless the selection meets it. */
static int add_part(void *context, const virtual_part *part, error_report *error)
{
    division *work = context;
    pattern virtual = {0};
    if (!part->is_counted && !work->sources->origin.first->options.is_source)
        return 0;
    int status = virtual_select(work->sources, part, &virtual, error);
    if (status == 0 && virtual.held.plain.element_count > 0 && patterns_meet(&work->file, &virtual))
        status = add_source(work, part, &virtual, error);
    pattern_clear(&virtual);
    return status;
}

static int divide(division *work, error_report *error)
{
    dataset_sources *sources = work->sources;
    const pattern *file = &work->file;
    virtual_open_ahead(sources, file);
    if (sources_are_left_to_hdf5(sources) &&
        virtual_look_for_stores(sources, file->first, file->end, error) < 0)
        return -1;
    if (sources_are_left_to_hdf5(sources))
        return 0;
    int status = virtual_visit(sources, file->first, file->end, add_part, work, error);
    if (status == 0 && work->covered != file->held.plain.element_count)
        status = work->call->writing
                     ? error_set(error, ERROR_INVALID,
                                 "write requested to unmapped portion of virtual dataset")
                     : fill_once(work, error);
    return fill_end(&work->fill, finish_pieces(work, status, error), error);
}

/* A stretch of memory takes the shape of the file's selection, so that their axes step together. */
static void reshape_memory(division *work)
{
    selection *memory = &work->memory.held.plain;
    uint64_t count = memory->element_count;
    if (memory->form != SELECTION_PRODUCT || work->file.held.plain.form != SELECTION_PRODUCT)
        return;
    uint64_t first = selection_product_offset(memory, 0);
    if (selection_product_offset(memory, count - 1) - first + 1 != count)
        return;
    work->buffer = (uint8_t *)work->buffer + first * H5Tget_size(work->call->memory_types[0]);
    selection_set_all(memory, work->file.held.plain.rank, work->file.size);
}

static int select_memory(division *work, error_report *error)
{
    const selection *file = &work->file.held.plain;
    selection *memory = &work->memory.held.plain;
    hid_t space = work->call->memory_spaces[0];
    if (space == H5S_ALL)
        *memory = *file;
    else if (space == H5S_BLOCK)
        selection_set_all(memory, 1, &file->element_count);
    else if (selection_of_space(space, &work->memory.held, error) < 0)
        return error_wrap(error, "memory dataspace");
    if (memory->element_count != file->element_count)
        return error_set(error, ERROR_INVALID,
                         "src and dest dataspaces have different number of elements selected");
    if (file->element_count == 0)
        return 0;
    if (!(work->buffer = work->call->buffers[0]))
        return error_set(error, ERROR_INVALID, "no %s buffer",
                         work->call->writing ? "input" : "output");
    reshape_memory(work);
    return pattern_complete(&work->memory, error);
}

/* Clears the work. `status` is that of selecting in the file. */
static int run(division *work, int status, error_report *error)
{
    if (status < 0 || pattern_complete(&work->file, error) < 0 || select_memory(work, error) < 0)
        status = -1;
    else if (work->file.held.plain.element_count > 0)
        status = divide(work, error);
    sources_end_call(work->sources);
    pattern_clear(&work->file);
    pattern_clear(&work->memory);
    buffer_free(&work->spans);
    free(work->pieces);
    return status;
}

int virtual_transfer(dataset_sources *sources, const transfer_batch *call, error_report *error)
{
    const vol_handle *dataset = sources->dataset;
    division work = {sources, call, .file_id = call->file_spaces[0]};
    bool is_listed = work.file_id == H5S_PLIST;
    int status = 0;
    if (call->writing && !(sources->origin.intent & H5F_ACC_RDWR))
        status = error_set(error, ERROR_READ_ONLY, "no write intent on file: %s is open read-only",
                           sources->origin.name);
    else if (is_listed)
        status =
            selection_space_in_list(call->transfer_list, &sources->space, &work.file_id, error);
    if (status == 0) {
        status = run(
            &work,
            selection_of_file(work.file_id, H5P_DEFAULT, &sources->space, &work.file.held, error),
            error);
        id_close(is_listed ? work.file_id : 0);
    }
    if (status == 0 || sources_are_left_to_hdf5(sources))
        return 0;
    return dataset->tag == HANDLE_STORE && sources->depth == 0
               ? transfer_name_in_error(dataset, call->writing, error)
               : -1;
}

int virtual_read_indexed(dataset_sources *sources, const read_indexed_arguments *arguments,
                         error_report *error)
{
    hid_t type = arguments->memory_type, memory = H5S_BLOCK, file = H5S_ALL;
    void *buffer = arguments->buffer;
    transfer_batch call = {1,       NULL, &type, &memory, &file, H5P_DATASET_XFER_DEFAULT,
                           &buffer, false};
    division work = {sources, .call = &call};
    if (virtual_measure(sources, error) < 0)
        return -1;
    return run(&work,
               selection_of_lists(arguments->index, arguments->count, &sources->space,
                                  &work.file.held, error),
               error);
}

static void *allocate_counted(size_t size, void *total)
{
    *(hsize_t *)total += size;
    return malloc(size);
}

int virtual_measure_elements(dataset_sources *sources,
                             const H5VL_native_dataset_get_vlen_buf_size_t *query,
                             error_report *error)
{
    hid_t type = query->type_id, file = query->space_id, list = H5Pcreate(H5P_DATASET_XFER);
    hsize_t count = (hsize_t)MAX(H5Sget_select_npoints(file), 0);
    hid_t memory = H5Screate_simple(1, &count, NULL);
    void *buffer = calloc(count + 1, H5Tget_size(type));
    transfer_batch call = {1, NULL, &type, &memory, &file, list, &buffer, false};
    int status = buffer ? 0 : error_no_memory(error);
    *query->size = 0;
    if (status == 0 && H5Pset_vlen_mem_manager(list, allocate_counted, query->size, NULL, NULL) < 0)
        status = error_from_hdf5(error, "cannot make a transfer list");
    if (status == 0) {
        status = virtual_transfer(sources, &call, error);
        H5Treclaim(type, memory, H5P_DEFAULT, buffer);
    }
    free(buffer);
    id_close(memory);
    id_close(list);
    return status;
}

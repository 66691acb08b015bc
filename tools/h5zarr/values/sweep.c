#include "values/sweep.h"

#include "source/part.h"
#include "storage/kv/resolver/resolver.h"
#include "values/share.h"
#include "vol/core/id.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LARGEST_ROW = 32 << 20,
    /* What is fetched of remote files must still be in memory for their last dataset. */
    MOST_REMOTE_BYTES = 32 << 20,
};

/* A step is a place along the joined dimension, and a row is the chunks that share their steps. */
typedef struct swept_dataset {
    const dataset_pair *pair;
    hsize_t row_length;
    hsize_t done;     /* steps */
    hsize_t held_end; /* the steps from `done` up to here are in `row` */
    block_buffer row; /* all zeros for a dataset that holds none */
    size_t next_part; /* no earlier source is needed any more */
} swept_dataset;

/* A pair that has only some steps, and only the sources of those. */
typedef struct narrowed_pair {
    dataset_pair pair;
    convert_job job;
    source_dataset dataset;
} narrowed_pair;

bool sweep_takes(const convert_job *job, const source_dataset *dataset)
{
    return !job->to_native && dataset->join_axis != NO_AXIS && source_bytes(dataset) > 0 &&
           variable_is_joined(dataset->variable);
}

static hsize_t length_of(const source_dataset *dataset)
{
    return dataset->whole.shape[dataset->join_axis];
}

static dataset_block steps_of(const source_dataset *dataset, hsize_t start, hsize_t end)
{
    dataset_block steps = dataset->whole;
    steps.start[dataset->join_axis] = start;
    steps.shape[dataset->join_axis] = MIN(end, length_of(dataset)) - start;
    return steps;
}

static hsize_t end_of(const join_part *part)
{
    return part->start + part->length;
}

static void narrow(swept_dataset *swept, hsize_t start, hsize_t end, narrowed_pair *narrowed)
{
    const dataset_pair *pair = swept->pair;
    *narrowed = (narrowed_pair){*pair, *pair->job, *pair->dataset};
    narrowed->pair.job = &narrowed->job;
    narrowed->pair.dataset = &narrowed->dataset;
    narrowed->dataset.whole = steps_of(pair->dataset, start, end);
    while (end_of(&pair->job->parts[swept->next_part]) <= swept->done)
        swept->next_part++;
    narrowed->job.parts += swept->next_part;
    for (narrowed->job.source_count = 1;
         end_of(&narrowed->job.parts[narrowed->job.source_count - 1]) < end;)
        narrowed->job.source_count++;
}

static int walk_to(swept_dataset *swept, hsize_t end, error_report *error)
{
    narrowed_pair steps;
    narrow(swept, swept->done, end, &steps);
    steps.pair.held = swept->held_end > swept->done ? &swept->row : NULL;
    swept->done = swept->held_end = end;
    return convert_copy_values(&steps.pair, error);
}

static int hold_to(swept_dataset *swept, hsize_t end, error_report *error)
{
    narrowed_pair steps;
    block_buffer buffer;
    int status = -1;
    narrow(swept, swept->held_end, end, &steps);
    const dataset_block *block = &steps.dataset.whole;
    if (variable_buffer_init(steps.dataset.variable, &buffer, error) < 0 ||
        block_buffer_reset(&buffer, block, error) < 0 ||
        read_original(&steps.pair, true, &buffer, error) < 0)
        goto done;
    part_deliver(buffer.elements, block, block, &swept->row);
    swept->held_end = end;
    status = 0;
done:
    block_buffer_free(&buffer);
    return status;
}

static int start_row(swept_dataset *swept, hsize_t end, error_report *error)
{
    const source_dataset *dataset = swept->pair->dataset;
    const dataset_block row = steps_of(dataset, swept->done, swept->done + swept->row_length);
    if (share_wants(swept->pair->share, &row))
        return block_buffer_reset(&swept->row, &row, error) < 0 ? -1 : hold_to(swept, end, error);
    swept->done = swept->held_end = swept->done + row.shape[dataset->join_axis];
    return 0;
}

/* Takes all that the sources have up to this step, as far as it can. */
static int advance(swept_dataset *swept, hsize_t end, error_report *error)
{
    hsize_t length = length_of(swept->pair->dataset);
    hsize_t rows_end = end == length ? end : end - end % swept->row_length;
    if (swept->held_end > swept->done) {
        hsize_t row_end = MIN(swept->done + swept->row_length, length);
        if (end < row_end)
            return hold_to(swept, end, error);
        if (hold_to(swept, row_end, error) < 0 || walk_to(swept, row_end, error) < 0)
            return -1;
    }
    if (swept->done < rows_end && walk_to(swept, rows_end, error) < 0)
        return -1;
    return swept->done < end && swept->row.type ? start_row(swept, end, error) : 0;
}

static double step_size(const source_dataset *dataset)
{
    return (double)source_bytes(dataset) / (double)length_of(dataset);
}

/* `room` is the memory that rows may still take. */
static int prepare(swept_dataset *swept, double *room, error_report *error)
{
    const source_dataset *dataset = swept->pair->dataset;
    const zarr_array *array = model_dataset_metadata(handle_of_id(swept->pair->copy)->object);
    swept->row_length = MIN(length_of(dataset), array->object_shape[dataset->join_axis]);
    double size = step_size(dataset) * (double)swept->row_length;
    if (swept->row_length == 1 || size > MIN(*room, LARGEST_ROW))
        return 0;
    if (variable_buffer_init(dataset->variable, &swept->row, error) < 0)
        return -1;
    if (type_is_variable(swept->row.type)) {
        block_buffer_free(&swept->row);
        swept->row = (block_buffer){0};
    } else {
        *room -= size;
    }
    return 0;
}

/* Passes the next few sources, and gives the step at which they end. Empty ones come last. */
static hsize_t take_sources(const convert_job *job, double bytes_per_step, size_t *next)
{
    hsize_t end = 0;
    double remote_bytes = 0;
    for (size_t count = 0; count < SOURCES_KEPT_OPEN && *next < job->source_count; count++) {
        const join_part *part = &job->parts[*next];
        remote_bytes += resolver_is_url(part->name) ? bytes_per_step * (double)part->length : 0;
        if (part->length == 0 || (count > 0 && remote_bytes > MOST_REMOTE_BYTES))
            break;
        end = end_of(part);
        ++*next;
    }
    return end;
}

int sweep_values(const dataset_pair *pairs, size_t count, error_report *error)
{
    if (count == 0)
        return 0;
    const convert_job *job = pairs->job;
    swept_dataset *swept = calloc(count, sizeof *swept);
    double room = (double)job->options.cache / 2, bytes_per_step = 0;
    size_t at, next_part = 0;
    int status = -1;
    if (!swept)
        return error_no_memory(error);
    for (at = 0; at < count; at++) {
        swept[at] = (swept_dataset){.pair = &pairs[at]};
        bytes_per_step += step_size(pairs[at].dataset);
        if (prepare(&swept[at], &room, error) < 0)
            goto done;
    }
    for (hsize_t end; (end = take_sources(job, bytes_per_step, &next_part)) > 0;)
        for (at = 0; at < count; at++)
            if (advance(&swept[at], end, error) < 0)
                goto done;
    status = 0;
done:
    for (size_t i = 0; i < count; i++)
        block_buffer_free(&swept[i].row);
    free(swept);
    return status < 0 ? error_wrap(error, "%s", pairs[at].dataset->path) : 0;
}

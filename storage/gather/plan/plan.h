/* A transfer split by chunk, so that each chunk touched has one task.
 *
 * A plan's size follows what was selected, never the grid: the sum of a product's axes, or the
 * number of runs or points. One thread takes the tasks in turn, object by object. To walk a task is
 * to visit its spans, which any thread may do. */
#ifndef STORAGE_GATHER_PLAN_H
#define STORAGE_GATHER_PLAN_H

#include "storage/gather/array.h"
#include "storage/gather/plan/span.h"

typedef struct chunk_task {
    uint64_t id;
    size_t slot;
    uint64_t element_count;
    unsigned part;  /* which share of the chunk's work this is, when threads divide it */
    unsigned parts; /* how many shares there are; 0 when the work is not divided */

    /* For the read or write that runs the task. */
    struct cached_chunk *chunk;
    shard_entry stored;
    bool damaged;
} chunk_task;

/* The positions of one axis that fall in one chunk. */
typedef struct axis_slice {
    uint64_t chunk;
    uint64_t first; /* among the axis's positions in ascending order */
    uint64_t count;
} axis_slice;

typedef struct plan_axis {
    selection_axis selected;
    uint64_t memory_step;
    axis_slice *slices;
    size_t slice_count;
    uint32_t *within;   /* an index list's positions inside their chunks, in ascending order */
    uint32_t *ordinals; /* where each stood in the list; NULL when it was sorted */
    axis_slice only_slice;
} plan_axis;

/* The runs or points of one chunk. */
typedef struct plan_bucket {
    uint64_t object; /* its index in the grid of objects over the selection's extent */
    size_t slot;
    size_t first;
    size_t count;
    uint64_t element_count;
} plan_bucket;

typedef struct plan_piece {
    uint32_t within;
    uint32_t length;
    uint64_t ordinal;
} plan_piece;

typedef struct plan_lists {
    plan_bucket *buckets; /* by object, then slot */
    size_t next;
    size_t object_end;
    plan_piece *pieces; /* for runs */
    uint32_t *within;   /* for points */
    uint32_t *ordinals;
    uint64_t memory_step;
} plan_lists;

/* For each axis, the slices of the current object, and the one that comes next. */
typedef struct plan_cursor {
    uint64_t first[MAX_RANK];
    uint64_t end[MAX_RANK];
    uint64_t at[MAX_RANK];
    bool started;
    bool has_task;
} plan_cursor;

typedef struct transfer_plan {
    gather_transfer *transfer;
    gather_array *array;
    uint64_t task_count;
    bool may_repeat;
    bool same_bytes; /* the map changes nothing */
    bool writing;
    bool non_temporal; /* the buffer is too large to stay in the processor's cache */
    bool whole_values; /* a write sets every byte of a stored element */

    /* Set when fixed steps cannot address the memory selection. A span's memory side then counts
     * selected elements (the Nth is N), and plan_walk looks up the offset of each. */
    bool located;
    uint64_t memory_base;
    uint64_t *run_ordinals;

    plan_lists lists;
    plan_cursor cursor;
    plan_axis axes[MAX_RANK];
} transfer_plan;

/* The selection may not be empty. Close the plan even after a failure. */
MUST_CHECK int plan_open(transfer_plan *plan, gather_transfer *transfer, bool writing,
                         error_report *error);
void plan_close(transfer_plan *plan);

/* Cuts a call into batches in which no array comes twice, and runs each with room for its plans. */
typedef int (*plan_batch)(gather_transfer *transfers, size_t count, transfer_plan *plans,
                          error_report *error);
MUST_CHECK int plan_in_batches(gather_transfer *transfers, size_t count, plan_batch run,
                               error_report *error);

bool plan_next_object(transfer_plan *plan, uint64_t *object_position);
/* The current object's tasks, by ascending slot. */
bool plan_next_task(transfer_plan *plan, chunk_task *task);

/* A task by its id, which is below `task_count`. Only for a product, in an array with no shards. */
chunk_task plan_task_at(const transfer_plan *plan, uint64_t id, uint64_t *object_position);

/* Visits the task's elements. Repeats of one element come in the selection's order. */
int plan_walk(const transfer_plan *plan, const chunk_task *task, span_visitor visit, void *context);

/* The task names every element of its chunk. */
bool plan_is_whole(const transfer_plan *plan, const chunk_task *task);
/* Where the caller's buffer holds the task's chunk just as it is decoded; else NULL. */
uint8_t *plan_chunk_in_buffer(const transfer_plan *plan, const chunk_task *task);

/* The rest is between this folder's files: products, lists of runs or points, and the memory side.
 */
MUST_CHECK int product_split(transfer_plan *plan, error_report *error);
bool product_next_object(transfer_plan *plan, uint64_t *object_position);
bool product_next_task(transfer_plan *plan, chunk_task *task);
int product_walk(const transfer_plan *plan, const chunk_task *task, span_visitor visit,
                 void *context);

MUST_CHECK int lists_split(transfer_plan *plan, error_report *error);
/* How many objects the selection's extent spans on an axis. */
uint64_t lists_objects_along(const transfer_plan *plan, unsigned d);
bool lists_next_object(transfer_plan *plan, uint64_t *object_position);
bool lists_next_task(transfer_plan *plan, chunk_task *task);
int lists_walk(const transfer_plan *plan, const chunk_task *task, span_visitor visit,
               void *context);

/* Finds the steps through memory for a file selection of these sizes, or sets `located`. */
MUST_CHECK int placement_fit(transfer_plan *plan, unsigned rank, const uint64_t *sizes,
                             uint64_t *steps, error_report *error);

typedef struct located_walk {
    const transfer_plan *plan;
    span_visitor visit;
    void *context;
} located_walk;

/* A span_visitor for a located_walk. It passes on, at their real places, the elements of a span
 * whose memory side only counts them. */
int placement_visit(void *context, const element_span *span);

#endif

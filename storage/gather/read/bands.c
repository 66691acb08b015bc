/* A large read of an uncompressed local array. Each thread fills a band of the caller's buffer from
 * all the chunks that cross it. The kernel clears a new page as it is first touched, and so the
 * page is overwritten while the processor's cache still has it. Small chunks need no job each. */
#include "common/runtime.h"
#include "common/stats.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/profile/profile.h"
#include "storage/gather/read/read.h"

#include <stdlib.h>

/* In bytes. */
enum {
    BAND = 6 << 20,
    WIDEST_BAND = 4 * BAND,
    LEAST_READ = 8 << 20,
    LEAST_SHARE = 256 << 10,
    TASK_COST = 32 << 10,
    BANDS_PER_THREAD = 4,
};

typedef struct band_reader {
    const transfer_plan *plan;
    band_layout layout;
    _Atomic uint64_t *versions; /* a hash for each task, once a share of it has been read */
    _Atomic uint64_t waste;
    _Atomic uint64_t bytes_read;
    atomic_bool met_absence;
} band_reader;

/* How many tasks lie side by side in the buffer, so that their rows alternate. */
static uint64_t count_abreast(const transfer_plan *plan)
{
    uint64_t count = 1;
    bool has_rows = false;
    for (unsigned d = 0; d < plan->array->rank; d++) {
        count *= has_rows ? plan->axes[d].slice_count : 1;
        has_rows |= selection_axis_size(&plan->axes[d].selected) > plan->axes[d].slice_count;
    }
    return count;
}

static bool lay_out(const transfer_plan *plan, band_layout *layout)
{
    const gather_transfer *transfer = plan->transfer;
    uint64_t bytes = transfer->file->element_count / plan->task_count * transfer->map->memory_size;
    uint64_t cost = saturating_product(plan->task_count, bytes + TASK_COST);
    if (cost < LEAST_READ)
        return false;
    uint64_t band = lesser(BAND, cost / BANDS_PER_THREAD / runtime_threads());
    uint64_t abreast = count_abreast(plan);
    uint64_t shares = abreast > 1 ? lesser(abreast * bytes / band, bytes / LEAST_SHARE) : 1;
    layout->shares = (unsigned)greater(shares, 1);
    layout->tasks = shares > 1 ? abreast : greater(band / (bytes + TASK_COST), 1);
    if (shares <= 1 && layout->tasks > abreast / 2)
        layout->tasks = divide_up(layout->tasks, abreast) * abreast;
    return abreast * bytes / layout->shares <= WIDEST_BAND &&
           divide_up(plan->task_count, layout->tasks) * layout->shares >=
               2 * (uint64_t)runtime_threads();
}

bool bands_plan(const transfer_plan *plan, band_layout *layout)
{
    const gather_array *array = plan->array;
    if (plan->task_count == 1 || !array->raw || !array->capabilities.has_readers ||
        array->metadata->shard || array->objects.count > 0 || plan->located ||
        plan->transfer->map->converter || plan->transfer->file->form != SELECTION_PRODUCT ||
        !lay_out(plan, layout))
        return false;
    for (uint64_t id = 0; id < plan->task_count; id++) {
        uint64_t position[MAX_RANK];
        chunk_task task = plan_task_at(plan, id, position);
        if (admission_wanted(plan, position, &task))
            return false;
    }
    return true;
}

/* All shares of a chunk must come from one version of it. */
static bool agrees(band_reader *work, const chunk_task *task, const kv_version *version)
{
    uint64_t hash = version ? zarr_version_hash(version) | 2 : 1;
    uint64_t earlier = work->versions ? atomic_exchange(&work->versions[task->id], hash) : 0;
    return earlier == 0 || earlier == hash;
}

static bool read_share(band_reader *work, const chunk_task *task, const char *key, workspace *space,
                       error_report *error)
{
    const gather_array *array = work->plan->array;
    kv_reader reader;
    kv_status status = kv_reader_open(array->store, key, &reader, error);
    if (status == KV_ABSENT) {
        work->met_absence = true;
        return agrees(work, task, NULL) && copy_to_memory(work->plan, task, NULL, error) == 0;
    }
    if (status != KV_OK)
        return false;
    uint64_t waste = 0;
    bool is_read = reader.size == array->chunk_bytes && agrees(work, task, &reader.version) &&
                   partial_read(work->plan, task, &reader, 0, space, &waste, error) == 0 &&
                   kv_reader_confirm(&reader, error) == KV_OK;
    work->waste += waste;
    work->bytes_read += reader.bytes_read;
    kv_reader_close(&reader);
    return is_read;
}

static int read_band(void *context, size_t band, error_report *error)
{
    band_reader *work = context;
    const transfer_plan *plan = work->plan;
    band_layout layout = work->layout;
    workspace *space = workspace_take();
    char *key = malloc(array_key_size(plan->array));
    bool is_read = space && key;
    uint64_t first = band / layout.shares * layout.tasks;
    for (uint64_t id = first; id < lesser(first + layout.tasks, plan->task_count) && is_read;
         id++) {
        uint64_t position[MAX_RANK];
        chunk_task task = plan_task_at(plan, id, position);
        task.part = (unsigned)(band % layout.shares);
        task.parts = layout.shares > 1 ? layout.shares : 0;
        array_key(plan->array, position, key);
        is_read = read_share(work, &task, key, space, error);
    }
    free(key);
    workspace_give_back(space);
    return is_read ? 0 : error_set(error, ERROR_IO, "a band was not read");
}

static void note_outcome(const band_reader *work)
{
    const transfer_plan *plan = work->plan;
    gather_array *array = plan->array;
    bool could_stay = cache_suits(array, plan->task_count);
    array->guard.has_fetched = true;
    array->guard.met_absence |= work->met_absence;
    stats_add(STATS_CACHE_MISSES, plan->task_count);
    if (array->profile)
        profile_note_moved(array, false, work->bytes_read);
    for (uint64_t id = 0; id < plan->task_count && (could_stay || array->profile); id++) {
        uint64_t position[MAX_RANK];
        bool is_whole = plan_task_at(plan, id, position).element_count >= array->chunk_elements;
        if (could_stay)
            admission_note(array, position, 0, work->waste / plan->task_count);
        if (array->profile)
            profile_note_visit(array, false, position, 0, is_whole ? VISIT_WHOLE : VISIT_PART);
    }
}

bool bands_read(const transfer_plan *plan, band_layout layout)
{
    band_reader work = {.plan = plan, .layout = layout};
    if (layout.shares > 1 && !(work.versions = calloc(plan->task_count, sizeof *work.versions)))
        return false;
    size_t count = divide_up(plan->task_count, layout.tasks) * layout.shares;
    bool is_read = executor_for_each(count, read_band, &work, ERROR_IGNORED) == 0;
    free((void *)work.versions);
    if (is_read)
        note_outcome(&work);
    return is_read;
}

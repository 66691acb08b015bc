/* Random operations on an array, beside the same ones on a flat copy in memory. */
#include "gather_helpers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANK_LIMIT = 4,
    OPERATIONS = 24,
};

typedef enum map_kind {
    MAP_SAME,
    MAP_SWAPPED,
    MAP_LOW_HALF,
    MAP_CONVERTED,
    MAP_KINDS
} map_kind;

typedef struct trial {
    uint64_t random;
    array_recipe recipe; /* its shape is the largest that the array takes */
    watched_store *store;
    test_array array;
    uint32_t *flat;
    void *lists[2 * (RANK_LIMIT + 2)];
    size_t list_count;
    char texts[1 << 13][12];
} trial;

static uint64_t below(trial *t, uint64_t bound)
{
    return random_below(&t->random, bound);
}

static void *new_list(trial *t, size_t count, size_t size)
{
    void *list = calloc(count + 1, size);
    if (!list)
        abort();
    return t->lists[t->list_count++] = list;
}

static uint64_t volume(unsigned rank, const uint64_t *extent)
{
    uint64_t count = 1;
    for (unsigned d = 0; d < rank; d++)
        count *= extent[d];
    return count;
}

static selection_axis random_axis(trial *t, uint64_t extent)
{
    uint64_t start = below(t, extent);
    uint64_t kind = below(t, 6);
    if (kind <= 1)
        return (selection_axis){0, 1, extent, 1, NULL};
    if (kind == 2)
        return (selection_axis){start, 1, 1, 1 + below(t, extent - start), NULL};
    if (kind == 3) {
        uint64_t count = 1 + below(t, extent);
        uint64_t *index = new_list(t, count, sizeof *index);
        for (uint64_t i = 0; i < count; i++)
            index[i] = below(t, extent);
        return (selection_axis){.count = count, .index = index};
    }
    start = below(t, 2) ? start : 0;
    uint64_t block = kind == 4 ? 1 : 1 + below(t, (extent - start + 1) / 2);
    block = below(t, 2) && block > 3 ? 3 : block;
    uint64_t stride = block + below(t, below(t, 4) ? 3 : extent);
    return (selection_axis){start, stride, (extent - start - block) / stride + 1, block, NULL};
}

/* Runs that make up `count` elements, or with a count of 0, that reach the end of the space. */
static void choose_runs(trial *t, selection *chosen, uint64_t room, uint64_t count)
{
    selection_run *runs = new_list(t, room, sizeof *runs);
    uint64_t longest = 1 + below(t, below(t, 2) ? 4 : room);
    chosen->form = SELECTION_RUNS;
    chosen->runs = runs;
    chosen->element_count = 0;
    for (uint64_t at = 0; count ? chosen->element_count < count : at < room;) {
        uint64_t length = 1 + below(t, longest);
        uint64_t left = count ? count - chosen->element_count : room - at;
        length = length < left ? length : left;
        runs[chosen->run_count++] = (selection_run){at, length};
        chosen->element_count += length;
        at += length + below(t, length + 1);
    }
}

static selection random_file_selection(trial *t)
{
    selection chosen = select_everything(&t->array);
    uint64_t room = chosen.element_count;
    uint64_t kind = below(t, 8);
    if (kind == 0) {
        choose_runs(t, &chosen, room, 0);
    } else if (kind == 1) {
        chosen.form = SELECTION_POINTS;
        chosen.element_count = 1 + below(t, below(t, 2) ? 20 : room);
        uint64_t *points = new_list(t, chosen.element_count, sizeof *points);
        for (uint64_t i = 0; i < chosen.element_count; i++)
            points[i] = below(t, room);
        chosen.points = points;
    } else if (kind > 2) {
        chosen.element_count = 1;
        for (unsigned d = 0; d < chosen.rank; d++) {
            chosen.axes[d] = random_axis(t, chosen.extent[d]);
            chosen.element_count *= selection_axis_size(&chosen.axes[d]);
        }
    }
    return chosen;
}

/* Its space has at most three times as many elements as it selects, and three more. */
static selection random_memory_selection(trial *t, const selection *file)
{
    uint64_t count = file->element_count;
    uint64_t kind = below(t, 8);
    selection chosen;
    selection_set_all(&chosen, 1, &(uint64_t){3 * count + 3});
    chosen.element_count = count;
    chosen.axes[0] = (selection_axis){below(t, 3), kind == 0 ? 2 : 1, count, 1, NULL};
    if (kind == 1) {
        choose_runs(t, &chosen, chosen.extent[0], count);
    } else if (kind == 2) {
        uint64_t *points = new_list(t, count, sizeof *points);
        for (uint64_t i = 0; i < count; i++)
            points[i] = 2 * (count - i);
        chosen.form = SELECTION_POINTS;
        chosen.points = points;
    } else if (kind == 3) {
        uint64_t block = 1 + below(t, count < 50 ? count : 50);
        while (count % block != 0)
            block--;
        chosen.axes[0] = (selection_axis){1, block + 1, count / block, block, NULL};
    }
    return chosen;
}

static uint64_t *list_offsets(const selection *chosen)
{
    uint64_t *offsets = calloc(chosen->element_count + 1, sizeof *offsets);
    if (!offsets)
        abort();
    for (size_t run = 0, i = 0; run < chosen->run_count; run++)
        for (uint64_t along = 0; along < chosen->runs[run].length; along++)
            offsets[i++] = chosen->runs[run].offset + along;
    if (chosen->form == SELECTION_POINTS)
        memcpy(offsets, chosen->points, chosen->element_count * sizeof *offsets);
    for (uint64_t i = 0; chosen->form == SELECTION_PRODUCT && i < chosen->element_count; i++) {
        uint64_t rest = i;
        uint64_t step = 1;
        for (unsigned d = chosen->rank; d-- > 0; step *= chosen->extent[d]) {
            const selection_axis *axis = &chosen->axes[d];
            uint64_t n = rest % selection_axis_size(axis);
            rest /= selection_axis_size(axis);
            offsets[i] += step * (axis->index ? axis->index[n]
                                              : axis->start + n / axis->block * axis->stride +
                                                    n % axis->block);
        }
    }
    return offsets;
}

static uint32_t *flat_element(trial *t, uint64_t offset)
{
    uint64_t place = 0;
    uint64_t step = 1;
    for (unsigned d = t->recipe.rank; d-- > 0; step *= t->recipe.shape[d]) {
        place += offset % t->array.shape[d] * step;
        offset /= t->array.shape[d];
    }
    return &t->flat[place];
}

static int invert(void *context, const void *from, void *to, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)to)[i] = ~((const uint32_t *)from)[i];
    return 0;
}

/* A string array holds the same numbers in decimal, and its fill is the fill's four bytes. */
static int parse(void *context, const void *from, void *to, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        byte_view view = ((const byte_view *)from)[i];
        uint32_t value = 0;
        for (size_t at = 0; at < view.size; at++)
            value = value * 10 + view.data[at] - '0';
        ((uint32_t *)to)[i] = view.size > 0 && view.data[0] == 7 ? TEST_FILL : value;
    }
    return 0;
}

static int print(void *context, const void *from, void *to, size_t count, error_report *error)
{
    trial *t = context;
    assert_true(count <= COUNT_OF(t->texts));
    for (size_t i = 0; i < count; i++) {
        int length = snprintf(t->texts[i], sizeof t->texts[i], "%u", ((const uint32_t *)from)[i]);
        ((byte_view *)to)[i] = (byte_view){(const uint8_t *)t->texts[i], (size_t)length};
    }
    return 0;
}

static uint32_t mapped(map_kind kind, uint32_t from, uint32_t to)
{
    if (kind == MAP_LOW_HALF) {
        memcpy(&to, &from, 2);
        return to;
    }
    return kind == MAP_SAME ? from : kind == MAP_SWAPPED ? __builtin_bswap32(from) : ~from;
}

static int run_transfer(trial *t, gather_transfer transfer, map_kind kind, bool writing)
{
    element_step step = {kind == MAP_SWAPPED ? STEP_SWAP : STEP_COPY, 0,
                         kind == MAP_SWAPPED ? 4 : 2, 0};
    element_converter converter = {invert, invert, t, false, NULL};
    if (t->recipe.text)
        converter = (element_converter){parse, print, t, below(t, 2), NULL};
    element_map map = {4, &step, kind == MAP_SWAPPED || kind == MAP_LOW_HALF,
                       kind == MAP_CONVERTED || t->recipe.text ? &converter : NULL};
    transfer.map = &map;
    return (writing ? gather_write : gather_read)(&transfer, 1, &report);
}

static void transfer_and_compare(trial *t, const selection *file, bool writing)
{
    for (unsigned d = 0; d < file->rank; d++)
        writing &= !file->axes[d].index; /* which of a list's repeats wins is not promised */
    selection memory = random_memory_selection(t, file);
    map_kind kind = t->recipe.text || below(t, 2) ? MAP_SAME : (map_kind)below(t, MAP_KINDS);
    uint64_t *file_offsets = list_offsets(file);
    uint64_t *memory_offsets = list_offsets(&memory);
    size_t room = memory.extent[0];
    uint32_t *buffer = counting_values(room, (uint32_t)random_next(&t->random));
    uint32_t *expected = counting_values(room, buffer[0]);
    for (uint64_t i = 0; i < file->element_count; i++) {
        uint32_t *stored = flat_element(t, file_offsets[i]);
        uint32_t *held = &expected[memory_offsets[i]];
        if (writing)
            *stored = mapped(kind, *held, *stored);
        else
            *held = mapped(kind, *stored, *held);
    }
    gather_transfer transfer = {
        .array = t->array.chunks, .file = file, .memory = &memory, .buffer = buffer};
    succeeds(run_transfer(t, transfer, kind, writing));
    assert_true(memcmp(buffer, expected, room * sizeof *buffer) == 0);
    free(file_offsets);
    free(memory_offsets);
    free(buffer);
    free(expected);
    while (t->list_count > 0)
        free(t->lists[--t->list_count]);
}

static void resize(trial *t)
{
    unsigned rank = t->recipe.rank;
    for (unsigned d = 0; d < rank; d++)
        t->array.shape[d] = below(t, 2) ? t->recipe.shape[d] : 1 + below(t, t->recipe.shape[d]);
    succeeds(array_resize(&t->array, t->array.shape));
    for (uint64_t i = volume(rank, t->recipe.shape); i-- > 0;) {
        uint64_t rest = i;
        for (unsigned d = rank; d-- > 0; rest /= t->recipe.shape[d])
            if (rest % t->recipe.shape[d] >= t->array.shape[d])
                t->flat[i] = TEST_FILL;
    }
}

static void walk_first_axis(trial *t)
{
    uint64_t step = t->recipe.chunk[0];
    for (uint64_t at = 0; t->recipe.rank > 0 && at < t->array.shape[0] && at < 6 * step;
         at += step) {
        selection slice = select_everything(&t->array);
        slice.element_count /= slice.extent[0];
        slice.axes[0] = (selection_axis){at, 1, 1, 1, NULL};
        transfer_and_compare(t, &slice, false);
    }
}

static void export_and_import(trial *t)
{
    const uint64_t first_object[RANK_LIMIT] = {0};
    byte_buffer packed = {0};
    succeeds(gather_export(t->array.chunks, first_object, &packed, &report));
    succeeds(gather_import(t->array.chunks, first_object, buffer_view(&packed), &report));
    buffer_free(&packed);
}

static void operate(trial *t)
{
    uint64_t kind = below(t, 16);
    if (kind == 0) {
        resize(t);
    } else if (kind == 1) {
        succeeds(array_flush(&t->array));
    } else if (kind == 2) {
        gather_forget(t->array.chunks);
    } else if (kind == 3) {
        walk_first_axis(t);
    } else if (kind == 4) {
        export_and_import(t);
    } else {
        selection file = random_file_selection(t);
        transfer_and_compare(t, &file, kind % 2);
    }
}

static void choose_recipe(trial *t, bool large)
{
    static const uint64_t small_sides[] = {1, 300, 40, 12, 7};
    static const uint64_t large_sides[] = {1, 700000, 900, 100, 30};
    array_recipe *recipe = &t->recipe;
    recipe->rank = (unsigned)(large ? 1 + below(t, RANK_LIMIT) : below(t, RANK_LIMIT + 1));
    recipe->compressor = below(t, 2) ? ZARR_COMPRESS_NONE : ZARR_COMPRESS_ZSTD;
    recipe->text = !large && below(t, 5) == 0;
    bool sharded = below(t, 3) == 0;
    uint64_t side = (large ? large_sides : small_sides)[recipe->rank];
    for (unsigned d = 0; d < recipe->rank; d++) {
        uint64_t shape = recipe->shape[d] = side - below(t, large ? side / 2 : side);
        recipe->chunk[d] = below(t, 2) ? (shape + 3) / (1 + below(t, 4)) : shape;
        if (!large && below(t, 2))
            recipe->chunk[d] = 1 + below(t, shape);
        recipe->shard[d] = sharded ? recipe->chunk[d] * (1 + below(t, 3)) : 0;
    }
}

static void run_trial(uint64_t seed, bool large)
{
    static const uint64_t cache_sizes[] = {0, 4 << 10, 1 << 20, 256 << 20};
    trial *t = calloc(1, sizeof *t);
    if (!t)
        abort();
    t->random = seed;
    choose_recipe(t, large);
    uint64_t cache_size = cache_sizes[below(t, COUNT_OF(cache_sizes))];
    configure(1 + (unsigned)below(t, 4), cache_size);
    t->store = watched_open(below(t, 3) == 0);
    t->array = array_open(t->store, &t->recipe);
    size_t count = volume(t->recipe.rank, t->recipe.shape);
    t->flat = counting_values(count, 0);
    for (size_t i = 0; i < count; i++)
        t->flat[i] = TEST_FILL;
    for (int i = 0; i < OPERATIONS; i++)
        operate(t);

    succeeds(array_flush(&t->array));
    array_close(&t->array);
    t->array = array_open(t->store, &t->recipe);
    selection all = select_everything(&t->array);
    transfer_and_compare(t, &all, false);
    array_close(&t->array);
    succeeds(kv_close(&t->store->base, &report));
    free(t->flat);
    free(t);
}

/* GATHER_SEEDS=first,count runs other trials than the usual ones, and names each. */
static void run_trials(uint64_t count, bool large)
{
    char *given = getenv("GATHER_SEEDS");
    uint64_t first = given ? strtoull(given, &given, 10) : 0;
    if (given && *given == ',')
        count = strtoull(given + 1, NULL, 10) / (large ? 20 : 1);
    for (uint64_t seed = first; seed < first + count; seed++) {
        if (given)
            print_message("seed %llu\n", (unsigned long long)seed);
        run_trial(seed, large);
    }
}

static void small_arrays_match_a_flat_copy(void **state)
{
    run_trials(150, false);
}

static void arrays_of_large_chunks_match_a_flat_copy(void **state)
{
    run_trials(6, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_arrays_match_a_flat_copy),
        cmocka_unit_test(arrays_of_large_chunks_match_a_flat_copy),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    runtime_shutdown();
    return failures;
}

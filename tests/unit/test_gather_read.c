/* What reads ask of a store, and what they make of a bad answer. */
#include "gather_helpers.h"
#include "kv_helpers.h"

#include <stdlib.h>
#include <string.h>

static const array_recipe PLAIN = {1, {1000}, {100}, {0}, ZARR_COMPRESS_NONE, false, NULL};
static const array_recipe PACKED = {1, {1000}, {100}, {0}, ZARR_COMPRESS_ZSTD, false, NULL};
static const array_recipe SHARDED = {1, {1000}, {100}, {500}, ZARR_COMPRESS_ZSTD, false, NULL};

/* Written in full, with nothing cached and no request counted. */
static test_array stored_array(watched_store *store, const array_recipe *recipe)
{
    test_array array = array_open(store, recipe);
    succeeds(write_range(&array, 0, recipe->shape[0]));
    succeeds(array_flush(&array));
    gather_forget(array.chunks);
    watched_reset(store);
    return array;
}

static void each_chunk_is_fetched_once_whatever_the_order_of_points(void **state)
{
    watched_store *store = *state;
    set_cache_size(0);
    test_array array = stored_array(store, &PACKED);
    uint64_t points[3000];
    uint32_t values[COUNT_OF(points)];
    for (size_t i = 0; i < COUNT_OF(points); i++)
        points[i] = i * 337 % 700;
    selection scattered = select_everything(&array);
    scattered.form = SELECTION_POINTS;
    scattered.points = points;
    scattered.element_count = COUNT_OF(points);
    succeeds(read_dense(&array, scattered, values));
    for (size_t i = 0; i < COUNT_OF(points); i++)
        assert_int_equal(values[i], points[i]);
    assert_int_equal(store->gets, 7);
    array_close(&array);
}

static void a_cached_chunk_costs_no_request_until_it_is_forgotten(void **state)
{
    watched_store *store = *state;
    test_array array = stored_array(store, &PACKED);
    assert_range(&array, 110, 5, true);
    assert_range(&array, 150, 50, true);
    assert_int_equal(store->gets, 1);
    gather_forget(array.chunks);
    assert_range(&array, 110, 5, true);
    assert_int_equal(store->gets, 2);
    array_close(&array);
}

static void short_rows_of_cached_chunks_come_from_the_right_place(void **state)
{
    test_array array = stored_array(*state, &SHARDED);
    for (int pass = 0; pass < 2; pass++)
        for (uint64_t start = 0; start < 997; start++)
            assert_range(&array, start, 1 + start % 4, true);
    array_close(&array);
}

static void a_scan_larger_than_the_cache_leaves_it_alone(void **state)
{
    watched_store *store = *state;
    set_cache_size(3000);
    test_array array = stored_array(store, &PACKED);
    assert_range(&array, 110, 5, true);
    assert_range(&array, 0, 1000, true);
    assert_range(&array, 110, 5, true);
    assert_int_equal(store->gets, 10);
    array_close(&array);
}

static void an_uncompressed_chunk_is_read_only_in_part(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {1 << 20}, .chunk = {1 << 20}};
    test_array array = stored_array(store, &recipe);
    assert_range(&array, 500000, 10, true);
    assert_int_equal(store->bytes_read, 10 * sizeof(uint32_t));
    array_close(&array);
}

static void a_chunk_read_in_parts_again_and_again_comes_to_be_cached(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {1 << 20}, .chunk = {1 << 20}};
    test_array array = stored_array(store, &recipe);
    for (uint64_t i = 0; i < 1000; i++)
        assert_range(&array, i * 1000, 1, true);
    assert_in_range(store->gets, 2, 100);
    array_close(&array);
}

enum {
    ROW = 256, /* elements */
    ROW_BYTES = ROW * sizeof(uint32_t),
    CHUNK_ROWS = 512,
    ROWS = 16 * CHUNK_ROWS,
};

static test_array table_of_rows(watched_store *store, bool sharded, uint64_t cached_chunks)
{
    array_recipe recipe = {.rank = 1, .shape = {ROWS * ROW}, .chunk = {CHUNK_ROWS * ROW}};
    recipe.shard[0] = sharded ? 4 * recipe.chunk[0] : 0;
    recipe.prefix = sharded ? "sharded/" : "plain/";
    set_cache_size(cached_chunks * (CHUNK_ROWS * ROW_BYTES + 1024));
    return stored_array(store, &recipe);
}

static uint64_t random_row(uint64_t *seed, uint64_t rows)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % rows;
}

static void read_random_rows(test_array *array, size_t count, uint64_t rows)
{
    for (uint64_t seed = 1; count > 0; count--)
        assert_range(array, random_row(&seed, rows) * ROW, ROW, true);
}

static void scan_rows(test_array *array)
{
    for (uint64_t row = 0; row < ROWS; row++)
        assert_range(array, row * ROW, ROW, true);
    gather_drain(array->chunks);
}

static void shuffled_rows_of_more_than_the_cache_cost_their_own_bytes(void **state)
{
    watched_store *store = *state;
    for (int i = 0; i < 4; i++) {
        test_array array = table_of_rows(store, i & 1, i & 2 ? 13 : 2);
        read_random_rows(&array, 3000, ROWS);
        assert_in_range(store->bytes_read, 1, 2 * 3000 * ROW_BYTES);
        assert_in_range(store->gets, 1, 3004);
        array_close(&array);
    }
}

static int copy_values(void *context, const void *stored, void *memory, size_t count,
                       error_report *error)
{
    (void)context, (void)error;
    memcpy(memory, stored, count * sizeof(uint32_t));
    return 0;
}

/* As a list of positions, or as points, in no order. */
static void read_random_batch(test_array *array, uint64_t *seed, bool as_points, bool converted)
{
    uint64_t positions[32 * ROW];
    uint32_t values[COUNT_OF(positions)];
    for (size_t i = 0; i < COUNT_OF(positions); i++)
        positions[i] = i % ROW ? positions[i - 1] + 1 : random_row(seed, ROWS) * ROW;
    selection batch = select_everything(array);
    batch.form = as_points ? SELECTION_POINTS : SELECTION_PRODUCT;
    batch.points = batch.axes[0].index = positions;
    batch.element_count = batch.axes[0].count = COUNT_OF(positions);
    element_converter converter = {.to_memory = copy_values};
    element_map map = {sizeof(uint32_t), .converter = converted ? &converter : NULL};
    gather_transfer transfer = {array->chunks, &batch, .map = &map, .buffer = values};
    succeeds(gather_read(&transfer, 1, &report));
    for (size_t i = 0; i < COUNT_OF(positions); i++)
        assert_int_equal(values[i], positions[i]);
}

static void shuffled_batches_cost_about_their_own_bytes(void **state)
{
    watched_store *store = *state;
    for (int i = 0; i < 8; i++) {
        test_array array = table_of_rows(store, i & 1, 13);
        uint64_t seed = 1;
        for (int batch = 0; batch < 30; batch++)
            read_random_batch(&array, &seed, (i & 2) && store->base.backend->start, i & 4);
        assert_in_range(store->bytes_read, 1, 4 * 30 * 32 * ROW_BYTES);
        array_close(&array);
    }
}

static void a_scan_of_more_than_the_cache_loads_each_chunk_once(void **state)
{
    watched_store *store = *state;
    bool is_remote = store->base.backend->start;
    test_array array = table_of_rows(store, false, 8);
    scan_rows(&array);
    size_t fresh = store->gets;
    assert_in_range(fresh, 16, is_remote ? 16 : 16 * 9);
    read_random_rows(&array, 100, ROWS);
    gather_forget(array.chunks);
    watched_reset(store);
    scan_rows(&array);
    assert_in_range(store->gets, 16, fresh + 10);
    array_close(&array);
}

static void shuffled_rows_that_fit_the_cache_come_to_be_cached(void **state)
{
    watched_store *store = *state;
    bool is_remote = store->base.backend->start;
    test_array array = table_of_rows(store, false, 16);
    read_random_rows(&array, 3000, ROWS);
    assert_in_range(store->gets, 16, is_remote ? 16 : 16 * 9);
    array_close(&array);

    array = table_of_rows(store, false, 6);
    read_random_rows(&array, 3000, 5 * CHUNK_ROWS);
    assert_in_range(store->gets, 5, 200);
    array_close(&array);
}

enum {
    SIDE = 1900
};

/* Its last rows were never written. */
static test_array large_grid(watched_store *store, const char *prefix, uint64_t chunk_side)
{
    array_recipe recipe = {2, {SIDE, SIDE}, {chunk_side, chunk_side}, .prefix = prefix};
    test_array array = array_open(store, &recipe);
    uint32_t *values = counting_values(SIDE * SIDE, 0);
    selection written = select_box(&array, (uint64_t[]){0, 0}, (uint64_t[]){1400, SIDE});
    succeeds(write_dense(&array, written, values));
    succeeds(array_flush(&array));
    gather_forget(array.chunks);
    watched_reset(store);
    free(values);
    return array;
}

static void assert_grid(test_array *array, uint64_t first, uint64_t stride)
{
    selection box = select_box(array, (uint64_t[]){first, first},
                               (uint64_t[]){SIDE - first, (SIDE - first) / stride});
    uint64_t width = box.axes[1].count;
    uint32_t *values = counting_values(box.element_count, 7);
    size_t wrong = 0;
    box.axes[1].stride = stride;
    succeeds(read_dense(array, box, values));
    for (uint64_t i = 0; i < box.element_count; i++) {
        uint64_t row = first + i / width;
        wrong += values[i] != (row < 1400 ? row * SIDE + first + i % width * stride : TEST_FILL);
    }
    assert_int_equal(wrong, 0);
    free(values);
}

static void a_large_read_takes_each_byte_once_from_large_or_small_chunks(void **state)
{
    watched_store *store = *state;
    configure(2, 1 << 20);
    for (int small = 0; small < 2; small++) {
        test_array array = large_grid(store, small ? "small/" : "large/", small ? 50 : 700);
        assert_grid(&array, 0, 1);
        assert_in_range(store->bytes_read, 1400 * SIDE * 4, 1400 * 2100 * 4);
        assert_true(small ? store->gets == 38 * 38 : store->gets > 9);
        assert_grid(&array, 13, 1);
        assert_grid(&array, 5, small ? 3 : 1);
        put_text(store->inner, small ? "small/c/1/1" : "large/c/1/1", "short");
        uint32_t *values = counting_values(SIDE * SIDE, 0);
        fails_with(read_dense(&array, select_everything(&array), values), "c/1/1 of watched");
        free(values);
        array_close(&array);
    }
}

static void a_large_read_sees_waiting_writes_and_comes_to_be_cached(void **state)
{
    watched_store *store = *state;
    test_array array = large_grid(store, NULL, 50);
    for (int pass = 0; pass < 3; pass++)
        assert_grid(&array, 0, 1);
    assert_in_range(store->gets, 2 * 38 * 38, 5 * 38 * 38 / 2);
    gather_forget(array.chunks);
    uint32_t *values = counting_values(SIDE * SIDE, 0);
    succeeds(write_dense(&array, select_box(&array, (uint64_t[]){0, 1}, (uint64_t[]){1, 1}),
                         (uint32_t[]){99}));
    succeeds(read_dense(&array, select_everything(&array), values));
    assert_memory_equal(values, ((uint32_t[]){0, 99, 2}), 3 * sizeof *values);
    free(values);
    array_close(&array);
}

static void an_inner_chunk_takes_two_requests_and_then_one(void **state)
{
    watched_store *store = *state;
    test_array array = stored_array(store, &SHARDED);
    assert_range(&array, 300, 100, true);
    assert_int_equal(store->gets, 2);
    assert_range(&array, 0, 300, true);
    assert_int_equal(store->gets, 3);
    array_close(&array);
}

static void a_shard_replaced_since_its_index_was_read_is_read_again(void **state)
{
    watched_store *store = *state;
    for (int compressed = 0; compressed < 2; compressed++) {
        array_recipe recipe = {.rank = 1, .shape = {60000}, .chunk = {20000}, .shard = {60000}};
        recipe.compressor = compressed ? ZARR_COMPRESS_ZSTD : ZARR_COMPRESS_NONE;
        recipe.prefix = compressed ? "packed/" : "plain/";
        test_array reader = array_open(store, &recipe);
        test_array writer = array_open(store, &recipe);
        succeeds(write_range(&writer, 20000, 40000));
        succeeds(array_flush(&writer));
        assert_range(&reader, 20000, 10, true);
        succeeds(write_range(&writer, 0, 20000));
        succeeds(array_flush(&writer));
        assert_range(&reader, 40000, 20000, true);
        array_close(&reader);
        array_close(&writer);
    }
}

static void a_remote_read_has_its_whole_batch_in_flight(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {128 << 16}, .chunk = {1 << 16}};
    test_array array = stored_array(store, &recipe);
    watched_await(store, 128);
    assert_range(&array, 0, recipe.shape[0], true);
    assert_int_equal(store->gets, 128);
    array_close(&array);
}

static void a_walk_is_read_prefetch_and_no_chunk_twice(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {20 << 13}, .chunk = {1 << 13}};
    recipe.compressor = ZARR_COMPRESS_ZSTD;
    test_array array = stored_array(store, &recipe);
    for (uint64_t step = 0; step < 20; step++) {
        assert_range(&array, step << 13, 1 << 13, true);
        gather_drain(array.chunks);
        assert_true(step < 2 || step == 19 ? store->gets == step + 1 : store->gets > step + 1);
    }
    array_close(&array);
}

static void random_reads_of_an_array_that_fits_bring_in_each_chunk_once(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {31 << 13}, .chunk = {1 << 13}};
    recipe.compressor = ZARR_COMPRESS_ZSTD;
    test_array array = stored_array(store, &recipe);
    for (uint64_t i = 0; i < 31; i++) {
        assert_range(&array, (i * 7 % 31) << 13, 3, true);
        gather_drain(array.chunks);
        if (i == 2 || i == 15)
            assert_true(i == 2 ? store->gets == 3 : store->gets > 16);
    }
    assert_int_equal(store->gets, 31);
    array_close(&array);
}

static void a_damaged_prefetched_chunk_fails_only_the_read_that_wants_it(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {8 << 13}, .chunk = {1 << 13}};
    recipe.compressor = ZARR_COMPRESS_ZSTD;
    test_array array = stored_array(store, &recipe);
    put_text(store->inner, "a/c/5", "damaged");
    for (uint64_t step = 0; step < 5; step++)
        assert_range(&array, step << 13, 1, true);
    uint32_t value = 0;
    fails_with(
        read_dense(&array, select_box(&array, (uint64_t[]){5 << 13}, (uint64_t[]){1}), &value),
        "chunk a/c/5 of watched");
    array_close(&array);
}

static void short_and_empty_objects_are_errors_and_never_fill(void **state)
{
    watched_store *store = *state;
    const array_recipe *recipes[] = {&PLAIN, &PACKED, &SHARDED};
    uint32_t values[1000];
    for (size_t i = 0; i < 4 * COUNT_OF(recipes); i++) {
        set_cache_size(i & 2 ? 1 << 20 : 0);
        test_array array = stored_array(store, recipes[i / 4]);
        put_text(store->inner, "a/c/1", i & 1 ? "short" : "");
        fails_with(read_dense(&array, select_everything(&array), values), "a/c/1 of watched");
        assert_int_equal(report.kind, ERROR_CORRUPT);
        fails_with(read_dense(&array, select_everything(&array), values), "a/c/1 of watched");
        assert_range(&array, 0, 100, true);
        array_close(&array);
    }
}

static void a_failed_request_is_an_error_and_is_not_remembered(void **state)
{
    watched_store *store = *state;
    test_array array = stored_array(store, &SHARDED);
    uint32_t values[1000];
    store->failing_reads = true;
    fails_with(read_dense(&array, select_everything(&array), values), "the test refuses");
    store->failing_reads = false;
    assert_range(&array, 0, 1000, true);
    array_close(&array);
}

static int note_chunk(void *context, const uint64_t *position, uint64_t size, error_report *error)
{
    return buffer_printf(context, error, "%d:%d ", (int)position[0], (int)size);
}

static void encoded_chunks_are_listed_in_order_read_and_replaced(void **state)
{
    watched_store *store = *state;
    for (uint64_t shard = 0; shard <= 6; shard += 6) {
        array_recipe recipe = {.rank = 1, .shape = {40}, .chunk = {2}, .shard = {shard}};
        recipe.prefix = shard ? "sharded/" : "plain/";
        test_array array = array_open(store, &recipe);
        succeeds(write_range(&array, 21, 2));
        assert_range(&array, 4, 2, false);
        byte_buffer given = {0};
        succeeds(buffer_append(&given, (uint32_t[]){4, 5}, 8, &report));
        succeeds(gather_put_encoded(array.chunks, (uint64_t[]){2}, &given, &report));
        assert_range(&array, 4, 2, true);

        byte_buffer bytes = {0};
        succeeds(gather_visit_chunks(array.chunks, note_chunk, &bytes, &report));
        assert_string_equal((char *)bytes.data, "2:8 10:8 11:8 ");
        succeeds(gather_get_encoded(array.chunks, (uint64_t[]){10}, &bytes, &report));
        assert_int_equal(bytes.size, 8);
        assert_memory_equal(bytes.data, ((uint32_t[]){TEST_FILL, 21}), 8);
        assert_int_equal(gather_get_encoded(array.chunks, (uint64_t[]){9}, &bytes, &report),
                         KV_ABSENT);
        buffer_free(&bytes);
        array_close(&array);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_both_stores(each_chunk_is_fetched_once_whatever_the_order_of_points),
        on_both_stores(a_cached_chunk_costs_no_request_until_it_is_forgotten),
        on_both_stores(short_rows_of_cached_chunks_come_from_the_right_place),
        on_both_stores(a_scan_larger_than_the_cache_leaves_it_alone),
        on_both_stores(an_uncompressed_chunk_is_read_only_in_part),
        on_both_stores(a_chunk_read_in_parts_again_and_again_comes_to_be_cached),
        on_both_stores(shuffled_rows_of_more_than_the_cache_cost_their_own_bytes),
        on_both_stores(shuffled_batches_cost_about_their_own_bytes),
        on_both_stores(a_scan_of_more_than_the_cache_loads_each_chunk_once),
        on_both_stores(shuffled_rows_that_fit_the_cache_come_to_be_cached),
        on_local_store(a_large_read_takes_each_byte_once_from_large_or_small_chunks),
        on_local_store(a_large_read_sees_waiting_writes_and_comes_to_be_cached),
        on_both_stores(an_inner_chunk_takes_two_requests_and_then_one),
        on_both_stores(a_shard_replaced_since_its_index_was_read_is_read_again),
        on_remote_store(a_remote_read_has_its_whole_batch_in_flight),
        on_both_stores(a_walk_is_read_prefetch_and_no_chunk_twice),
        on_local_store(random_reads_of_an_array_that_fits_bring_in_each_chunk_once),
        on_both_stores(a_damaged_prefetched_chunk_fails_only_the_read_that_wants_it),
        on_both_stores(short_and_empty_objects_are_errors_and_never_fill),
        on_both_stores(a_failed_request_is_an_error_and_is_not_remembered),
        on_both_stores(encoded_chunks_are_listed_in_order_read_and_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

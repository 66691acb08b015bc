/* A write that cannot be stored is reported, keeps waiting, and costs no other. */
#include "codecs/shard.h"
#include "gather_helpers.h"
#include "kv_helpers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CHUNK = 10000, /* elements of LARGE */
    LENGTH = 2000 * CHUNK,
    CACHE = 400000,
    RESERVE = 16 << 20,
};

static const array_recipe SMALL = {1, {1000}, {100}, {0}, ZARR_COMPRESS_ZSTD, false, NULL};
static const array_recipe LARGE = {1, {LENGTH}, {CHUNK}, {0}, ZARR_COMPRESS_ZSTD, false, "l/"};
static const array_recipe OTHER = {1, {LENGTH}, {CHUNK}, {0}, ZARR_COMPRESS_ZSTD, false, "o/"};

static void what_failed_to_be_stored_is_reported_and_keeps_waiting(void **state)
{
    watched_store *store = *state;
    test_array array = array_open(store, &LARGE);
    store->failing_writes = true;
    succeeds(write_range(&array, 0, 20000));
    fails_with(array_flush(&array), "the test refuses");
    succeeds(write_range(&array, 20000, 5));
    fails_with(array_flush(&array), "the test refuses");
    assert_range(&array, 0, 20005, true);
    store->failing_writes = false;
    succeeds(array_flush(&array));
    assert_stored(store, &LARGE, 0, 20005, true);
    array_close(&array);
}

static void a_write_fails_when_the_cache_is_full_of_what_cannot_be_stored(void **state)
{
    watched_store *store = *state;
    set_cache_size(150000);
    test_array array = array_open(store, &LARGE);
    store->failing_writes = true;
    uint64_t written = 0;
    while (written < 100000 && write_range(&array, written, 5000) == 0)
        written += 5000;
    assert_in_range(written, 5000, 40000);
    assert_contains(report.message, "the test refuses");
    fails_with(write_range(&array, 50000, 50000), "the test refuses");
    store->failing_writes = false;
    succeeds(array_flush(&array));
    assert_stored(store, &LARGE, 0, written, true);
    array_close(&array);
}

static void a_damaged_chunk_is_kept_from_a_partial_write_but_blocks_no_other(void **state)
{
    watched_store *store = *state;
    put_text(store->inner, "a/c/0", "damaged");
    test_array array = array_open(store, &SMALL);
    succeeds(write_range(&array, 50, 100));
    fails_with(array_flush(&array), "chunk a/c/0 of watched");
    assert_object(store->inner, "a/c/0", "damaged");
    assert_stored(store, &SMALL, 100, 50, true);
    succeeds(write_range(&array, 0, 50));
    succeeds(array_flush(&array));
    assert_stored(store, &SMALL, 0, 150, true);
    array_close(&array);
}

/* Writes a little to each chunk until one write is refused, and gives how many were not. */
static uint64_t write_until_refused(test_array *array)
{
    uint64_t chunks = 0;
    while (chunks < LENGTH / CHUNK && write_range(array, chunks * CHUNK, 5) == 0)
        chunks++;
    return chunks;
}

/* Writes and reads several times what the cache holds. */
static void assert_usable(watched_store *store, const array_recipe *recipe)
{
    test_array array = array_open(store, recipe);
    for (uint64_t start = 0; start < 30 * CHUNK; start += CHUNK / 4)
        succeeds(write_range(&array, start, CHUNK / 4));
    assert_range(&array, 0, 30 * CHUNK, true);
    succeeds(array_flush(&array));
    assert_stored(store, recipe, 0, 30 * CHUNK, true);
    array_close(&array);
}

static void a_failing_store_that_fills_the_cache_costs_no_other_store(void **state)
{
    watched_store *failing = *state;
    watched_store *healthy = watched_open(false);
    set_cache_size(CACHE);
    test_array array = array_open(failing, &LARGE);
    failing->failing_writes = true;
    uint64_t accepted = write_until_refused(&array);
    assert_in_range(accepted, 1, CACHE / CHUNK / 4 + 1);
    gather_drain(array.chunks);
    watched_reset(failing);
    assert_usable(healthy, &OTHER);
    assert_int_equal(failing->puts + failing->updates, 0);
    assert_int_equal(healthy->updates, 0); /* the parts of each chunk still met in the cache */

    failing->failing_writes = false;
    succeeds(array_flush(&array));
    for (uint64_t i = 0; i <= accepted; i++)
        assert_stored(failing, &LARGE, i * CHUNK, 5, i < accepted);
    array_close(&array);
    succeeds(kv_close(&healthy->base, &report));
}

/* A write that waited for the silent store would never return. */
static void a_write_never_waits_for_another_store_that_is_silent(void **state)
{
    for (unsigned threads = 1; threads <= 2; threads++) {
        watched_store *healthy = watched_open(threads == 2);
        configure(threads, CACHE);
        test_array array = array_open(*state, &LARGE);
        for (uint64_t i = 0; i < 8; i++)
            succeeds(write_range(&array, i * CHUNK, 5));
        watched_await(*state, SIZE_MAX);
        assert_usable(healthy, &OTHER);
        watched_await(*state, 0);
        succeeds(array_flush(&array));
        assert_stored(*state, &LARGE, 0, 5, true);
        array_close(&array);
        succeeds(kv_close(&healthy->base, &report));
    }
}

static void logged_writes_that_cannot_be_stored_keep_waiting_in_their_own_room(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = LARGE;
    const uint64_t length = recipe.chunk[0] = 2 * CHUNK, count = 1000;
    set_cache_size(CACHE);
    test_array array = array_open(store, &recipe);
    store->failing_writes = true;
    uint64_t accepted = 0;
    while (accepted < CACHE / count && write_range(&array, accepted * length, count) == 0)
        accepted++;
    assert_in_range(accepted, CACHE / count / 8, CACHE / count / 4);
    for (uint64_t i = 0; i < accepted; i++)
        assert_range(&array, i * length, count, true);
    uint64_t end = (accepted - 1) * length + count;
    assert_false(gather_has_writes_outside(array.chunks, &end));
    assert_true(gather_has_writes_outside(array.chunks, (uint64_t[]){end - 1}));
    store->failing_writes = false;
    succeeds(array_flush(&array));
    for (uint64_t i = 0; i <= accepted; i++)
        assert_stored(store, &recipe, i * length, count, i < accepted);
    array_close(&array);
}

static void encoded_chunks_that_cannot_be_stored_are_read_changed_and_stored_later(void **state)
{
    watched_store *store = *state;
    test_array source = array_open(store, &OTHER), array = array_open(store, &LARGE);
    succeeds(write_range(&source, 0, 3 * CHUNK - 5));
    store->forbidden = "l/";
    for (uint64_t i = 0; i < 3; i++) {
        byte_buffer encoded = {0};
        assert_int_equal(gather_get_encoded(source.chunks, &i, &encoded, &report), KV_OK);
        succeeds(gather_put_encoded(array.chunks, &i, &encoded, &report));
    }
    fails_with(array_flush(&array), "and 2 more were not stored");
    assert_range(&array, CHUNK, 100, true);
    succeeds(write_range(&array, 3 * CHUNK - 5, 5));
    store->forbidden = NULL;
    succeeds(array_flush(&array));
    assert_stored(store, &LARGE, 0, 3 * CHUNK, true);
    array_close(&array);
    array_close(&source);
}

static void a_forbidden_array_costs_no_other_of_its_store(void **state)
{
    watched_store *store = *state;
    set_cache_size(CACHE);
    test_array array = array_open(store, &LARGE);
    store->forbidden = "l/";
    assert_in_range(write_until_refused(&array), 1, CACHE / CHUNK / 4 + 1);
    assert_contains(report.message, "the test forbids l/");
    assert_usable(store, &OTHER);
    fails_with(array_flush(&array), "the test forbids l/");
    assert_int_equal(report.system_code, EACCES);
    array_close(&array);
}

static void many_failing_arrays_stay_within_the_memory_bound(void **state)
{
    watched_store *store = *state;
    static test_array arrays[2 * RESERVE / CHUNK / 4];
    size_t accepted = 0;
    set_cache_size(CACHE);
    store->forbidden = "l/";
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        arrays[i] = array_open(store, &LARGE);
        accepted += write_range(&arrays[i], 0, 5) == 0;
    }
    assert_in_range(accepted, 1, (CACHE + RESERVE) / CHUNK / 4 + 1);
    assert_usable(store, &OTHER);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        array_close(&arrays[i]);
}

static void a_store_that_recovers_takes_its_failed_writes_without_a_flush(void **state)
{
    watched_store *store = *state;
    set_cache_size(CACHE);
    test_array array = array_open(store, &LARGE);
    store->failing_writes = true;
    uint64_t accepted = write_until_refused(&array);
    gather_drain(array.chunks);
    store->failing_writes = false;
    for (uint64_t i = 100; i < 130; i++)
        succeeds(write_range(&array, i * CHUNK, 5));
    gather_drain(array.chunks);
    for (uint64_t i = 0; i < accepted; i++)
        assert_stored(store, &LARGE, i * CHUNK, 5, true);
    array_close(&array);
}

static void damage(watched_store *store, const char *prefix, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        char *key = text_format(&report, "%sc/%u", prefix, i);
        put_text(store->inner, key, "damaged");
        free(key);
    }
}

static void damaged_chunks_that_fill_the_cache_block_no_other_chunk(void **state)
{
    watched_store *store = *state;
    set_cache_size(CACHE);
    damage(store, "l/", 0, 50);
    test_array array = array_open(store, &LARGE);
    assert_in_range(write_until_refused(&array), 1, CACHE / CHUNK / 4 + 1);
    assert_int_equal(report.kind, ERROR_CORRUPT);
    for (uint64_t start = 50 * CHUNK; start < 80 * CHUNK; start += CHUNK / 2)
        succeeds(write_range(&array, start, CHUNK / 2));
    fails_with(array_flush(&array), "more were not stored");
    assert_stored(store, &LARGE, 50 * CHUNK, 30 * CHUNK, true);
    array_close(&array);
}

static void a_write_too_large_for_the_cache_goes_on_past_damaged_chunks(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = SMALL;
    recipe.shape[0] = 100000;
    set_cache_size(0);
    damage(store, "a/", 0, 2);
    test_array array = array_open(store, &recipe);
    selection firsts = select_everything(&array);
    firsts.element_count = 1000;
    firsts.axes[0] = (selection_axis){0, 100, 1000, 1, NULL};
    uint32_t values[1000];
    for (uint32_t i = 0; i < COUNT_OF(values); i++)
        values[i] = 100 * i;
    fails_with(write_dense(&array, firsts, values), "writes to 2 damaged chunks were not stored");
    for (uint64_t i = 2; i < 1000; i++)
        assert_range(&array, 100 * i, 1, true);
    array_close(&array);
}

static void a_damaged_chunk_of_a_shard_blocks_no_other_in_it(void **state)
{
    const zarr_compressor compressors[] = {ZARR_COMPRESS_ZSTD, ZARR_COMPRESS_NONE};
    for (size_t i = 0; i < COUNT_OF(compressors); i++) {
        array_recipe recipe = {1, {500}, {100}, {500}, compressors[i], false, i ? "r/" : "s/"};
        test_array array = array_open(*state, &recipe);
        byte_view chunks[5] = {[1] = view_of_text("damaged")};
        byte_buffer encoded = {0};
        succeeds(shard_join(array.metadata->shard, chunks, &encoded, &report));
        byte_view shard = buffer_view(&encoded);
        kv_request put = {KV_PUT, i ? "r/c/0" : "s/c/0", .parts = &shard, .part_count = 1};
        succeeds(kv_run_all(*state, &put, 1, &report));
        succeeds(write_range(&array, 50, 100));
        succeeds(write_range(&array, 250, 10));
        fails_with(array_flush(&array), "writes to shard c/0 were not stored");
        assert_stored(*state, &recipe, 50, 50, true);
        assert_stored(*state, &recipe, 250, 10, true);
        assert_int_equal(gather_get_encoded(array.chunks, (uint64_t[]){2}, &encoded, &report),
                         KV_OK);
        assert_int_equal(gather_get_encoded(array.chunks, (uint64_t[]){1}, &encoded, &report),
                         KV_FAILED);
        succeeds(write_range(&array, 150, 50));
        succeeds(array_flush(&array));
        assert_stored(*state, &recipe, 50, 150, true);
        buffer_free(&encoded);
        array_close(&array);
    }
}

static void keep_report(void *reports, size_t index, const error_report *error)
{
    error_report *kept = (error_report *)reports + index;
    assert_string_equal(kept->message, "");
    *kept = *error;
}

static void a_flush_gives_each_array_its_own_outcome(void **state)
{
    watched_store *store = *state;
    watched_store *down = watched_open(true);
    array_recipe tiny = {.rank = 1, .shape = {4000}, .chunk = {2}};
    test_array arrays[] = {array_open(down, &tiny), array_open(store, &SMALL),
                           array_open(store, &LARGE), array_open(store, &OTHER),
                           array_open(down, &OTHER)};
    gather_array *chunks[COUNT_OF(arrays)];
    error_report reports[COUNT_OF(arrays)] = {0};
    damage(store, "a/", 0, 1);
    store->forbidden = "l/";
    down->failing_writes = true;
    succeeds(write_range(&arrays[0], 5, 3995));
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        chunks[i] = arrays[i].chunks;
        succeeds(write_range(&arrays[i], 50, 100));
    }
    assert_int_equal(gather_flush_each(chunks, COUNT_OF(chunks), keep_report, reports), -1);
    assert_contains(reports[0].message, " and 1997 more were not stored");
    assert_contains(reports[0].message, "the test refuses");
    assert_in_range(down->puts + down->updates, 8, 1000);
    assert_contains(reports[1].message, "writes to chunk c/0 were not stored");
    assert_int_equal(reports[1].kind, ERROR_CORRUPT);
    assert_int_equal(reports[2].system_code, EACCES);
    assert_string_equal(reports[3].message, "");
    assert_contains(reports[4].message, "the test refuses");
    assert_stored(store, &SMALL, 100, 50, true);
    assert_stored(store, &OTHER, 50, 100, true);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        array_close(&arrays[i]);
    succeeds(kv_close(&down->base, &report));
}

static void an_array_whose_writes_are_invalid_does_not_make_its_store_seem_down(void **state)
{
    char prefix[LONGEST_KEY + 1];
    (void)snprintf(prefix, sizeof prefix, "%0*d/", LONGEST_KEY - 1, 0);
    array_recipe too_long = {.rank = 1, .shape = {4000}, .chunk = {2}, .prefix = prefix};
    test_array arrays[] = {array_open(*state, &too_long), array_open(*state, &SMALL)};
    gather_array *chunks[] = {arrays[0].chunks, arrays[1].chunks};
    error_report reports[COUNT_OF(arrays)] = {0};
    succeeds(write_range(&arrays[0], 0, 4000));
    succeeds(write_range(&arrays[1], 50, 100));
    assert_int_equal(gather_flush_each(chunks, COUNT_OF(chunks), keep_report, reports), -1);
    assert_int_equal(reports[0].system_code, ENAMETOOLONG);
    assert_string_equal(reports[1].message, "");
    assert_stored(*state, &SMALL, 50, 100, true);
    array_close(&arrays[0]);
    array_close(&arrays[1]);
}

static void waiting_writes_are_found_outside_a_shape_to_the_element(void **state)
{
    array_recipe recipe = {.rank = 2, .shape = {20, 20}, .chunk = {4, 4}, .shard = {8, 8}};
    test_array array = array_open(*state, &recipe);
    const uint32_t value = 1;
    succeeds(
        write_dense(&array, select_box(&array, (uint64_t[]){13, 6}, (uint64_t[]){1, 1}), &value));
    for (uint64_t rows = 0; rows <= 20; rows++)
        for (uint64_t columns = 0; columns <= 20; columns++)
            assert_int_equal(gather_has_writes_outside(array.chunks, (uint64_t[]){rows, columns}),
                             rows <= 13 || columns <= 6);
    array_close(&array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_both_stores(what_failed_to_be_stored_is_reported_and_keeps_waiting),
        on_both_stores(a_write_fails_when_the_cache_is_full_of_what_cannot_be_stored),
        on_both_stores(a_damaged_chunk_is_kept_from_a_partial_write_but_blocks_no_other),
        on_both_stores(a_failing_store_that_fills_the_cache_costs_no_other_store),
        on_remote_store(a_write_never_waits_for_another_store_that_is_silent),
        on_both_stores(logged_writes_that_cannot_be_stored_keep_waiting_in_their_own_room),
        on_both_stores(encoded_chunks_that_cannot_be_stored_are_read_changed_and_stored_later),
        on_both_stores(a_forbidden_array_costs_no_other_of_its_store),
        on_both_stores(many_failing_arrays_stay_within_the_memory_bound),
        on_both_stores(a_store_that_recovers_takes_its_failed_writes_without_a_flush),
        on_both_stores(damaged_chunks_that_fill_the_cache_block_no_other_chunk),
        on_both_stores(a_write_too_large_for_the_cache_goes_on_past_damaged_chunks),
        on_both_stores(a_damaged_chunk_of_a_shard_blocks_no_other_in_it),
        on_both_stores(a_flush_gives_each_array_its_own_outcome),
        on_remote_store(an_array_whose_writes_are_invalid_does_not_make_its_store_seem_down),
        on_local_store(waiting_writes_are_found_outside_a_shape_to_the_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

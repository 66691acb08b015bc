/* When writes reach a store, and that none is lost on the way. */
#include "codecs/shard.h"
#include "gather_helpers.h"
#include "kv_helpers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const array_recipe SMALL = {1, {1000}, {100}, {0}, ZARR_COMPRESS_ZSTD, false, NULL};
static const array_recipe SHARDED = {1, {1000}, {100}, {500}, ZARR_COMPRESS_ZSTD, false, "s/"};
static const array_recipe RAW_SHARDS = {1, {1000}, {100}, {500}, ZARR_COMPRESS_NONE, false, "r/"};
static const array_recipe LARGE = {1, {100000}, {10000}, {0}, ZARR_COMPRESS_ZSTD, false, "l/"};

static void parts_of_a_chunk_meet_in_the_cache_and_are_put_once(void **state)
{
    watched_store *store = *state;
    test_array array = array_open(store, &SMALL);
    for (uint64_t i = 100; i-- > 0;) {
        succeeds(write_range(&array, i, 1));
        assert_range(&array, i, 100 - i, true);
    }
    assert_true(has_waiting_writes(&array));
    succeeds(array_flush(&array));
    assert_false(has_waiting_writes(&array));
    assert_int_equal(store->puts, 1);
    assert_int_equal(store->gets + store->updates, 0);
    assert_stored(store, &SMALL, 0, 100, true);
    array_close(&array);
}

static void writers_of_different_elements_lose_nothing(void **state)
{
    const array_recipe *recipes[] = {&SMALL, &SHARDED, &RAW_SHARDS};
    for (size_t r = 0; r < COUNT_OF(recipes); r++) {
        test_array writers[] = {array_open(*state, recipes[r]), array_open(*state, recipes[r])};
        /* A chunk that was read whole must still be stored as only what was written. */
        assert_range(&writers[0], 0, 1000, false);
        for (uint64_t i = 0; i < 1000; i++)
            succeeds(write_range(&writers[i % 2], i, 1));
        succeeds(array_flush(&writers[1]));
        succeeds(array_flush(&writers[0]));
        assert_stored(*state, recipes[r], 0, 1000, true);
        array_close(&writers[0]);
        array_close(&writers[1]);
    }
}

static void chunks_that_share_bytes_in_a_shard_are_changed_apart(void **state)
{
    watched_store *store = *state;
    test_array array = array_open(store, &RAW_SHARDS);
    uint32_t values[500] = {0};
    shard_entry entries[5];
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] = (shard_entry){0, 100 * sizeof *values};
    codec_scratch scratch = {0};
    byte_view parts[2] = {{(const uint8_t *)values, entries[0].size}};
    succeeds(
        chain_encode(array.metadata->shard->index_chain, entries, &parts[1], &scratch, &report));
    kv_request put = {.operation = KV_PUT, .key = "r/c/0", .parts = parts, .part_count = 2};
    assert_int_equal(kv_run(store->inner, &put), KV_OK);
    codec_scratch_free(&scratch);

    succeeds(write_range(&array, 110, 5));
    succeeds(array_flush(&array));
    gather_forget(array.chunks);
    succeeds(read_dense(&array, select_box(&array, (uint64_t[]){0}, (uint64_t[]){500}), values));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(values[i], i >= 110 && i < 115 ? i : 0);
    array_close(&array);
}

static void an_edge_chunk_keeps_what_a_longer_writer_put_there(void **state)
{
    array_recipe shorter = SMALL;
    shorter.shape[0] = 150;
    test_array writers[] = {array_open(*state, &SMALL), array_open(*state, &shorter)};
    succeeds(write_range(&writers[0], 150, 50));
    succeeds(write_range(&writers[1], 0, 150));
    for (int i = 0; i < 2; i++) {
        succeeds(array_flush(&writers[i]));
        array_close(&writers[i]);
    }
    assert_stored(*state, &SMALL, 0, 200, true);
}

static void a_large_write_with_edges_reads_back(void **state)
{
    array_recipe recipe = {.rank = 2, .shape = {3000, 2900}, .chunk = {700, 300}};
    size_t count = 3000 * 2900;
    test_array array = array_open(*state, &recipe);
    uint32_t *values = counting_values(count, 0);
    succeeds(write_dense(&array, select_everything(&array), values));
    succeeds(array_flush(&array));
    gather_forget(array.chunks);
    selection alternate = select_everything(&array);
    alternate.axes[1] = (selection_axis){1, 2, 1450, 1, NULL};
    alternate.element_count /= 2;
    succeeds(read_dense(&array, alternate, values));
    size_t wrong = 0;
    for (size_t i = 0; i < count / 2; i++)
        wrong += values[i] != 2 * i + 1;
    succeeds(read_dense(&array, select_everything(&array), values));
    for (size_t i = 0; i < count; i++)
        wrong += values[i] != i;
    assert_int_equal(wrong, 0);
    free(values);
    array_close(&array);
}

static void a_flush_of_many_arrays_is_one_batch(void **state)
{
    watched_store *store = *state;
    test_array arrays[11];
    gather_array *chunks[COUNT_OF(arrays)];
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        array_recipe recipe = SMALL;
        recipe.prefix = (char[]){(char)('a' + i), '/', '\0'};
        arrays[i] = array_open(store, &recipe);
        chunks[i] = arrays[i].chunks;
        succeeds(write_range(&arrays[i], 5, 1));
    }
    watched_await(store, COUNT_OF(arrays));
    succeeds(gather_flush(chunks, COUNT_OF(chunks), &report));
    assert_int_equal(store->updates, COUNT_OF(arrays));
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        array_close(&arrays[i]);
}

/* A slow store waits for 32, which share one check of the document. */
static void finished_chunks_are_stored_in_the_background(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {400000}, .chunk = {10000}};
    test_array array = array_open(store, &recipe);
    for (uint64_t start = 0; start < 325000; start += 5000)
        succeeds(write_range(&array, start, 5000));
    gather_drain(array.chunks);
    assert_stored(store, &recipe, 0, 320000, true);
    assert_stored(store, &recipe, 320000, 5000, false);
    array_close(&array);
}

static void regrown_elements_read_as_fill(void **state)
{
    const array_recipe *recipes[] = {&SMALL, &SHARDED};
    for (size_t r = 0; r < COUNT_OF(recipes); r++) {
        test_array array = array_open(*state, recipes[r]);
        succeeds(write_range(&array, 0, 600));
        succeeds(array_flush(&array));
        succeeds(write_range(&array, 140, 700));
        succeeds(array_resize(&array, (uint64_t[]){150}));
        assert_stored(*state, recipes[r], 150, 850, false);
        succeeds(array_resize(&array, (uint64_t[]){1000}));
        assert_range(&array, 0, 150, true);
        assert_range(&array, 150, 850, false);
        array_close(&array);
    }
    assert_listing(((watched_store *)*state)->inner, KV_LIST, "a/c/", "0 1 ");
    assert_listing(((watched_store *)*state)->inner, KV_LIST, "s/c/", "0 ");
}

static void a_vast_array_shrinks_at_the_cost_of_what_it_stores(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = {.rank = 1, .shape = {1000000000000}, .chunk = {100}};
    test_array array = array_open(store, &recipe);
    succeeds(write_range(&array, 0, 150));
    succeeds(write_range(&array, 999999999990, 10));
    succeeds(array_flush(&array));
    watched_reset(store);
    succeeds(array_resize(&array, (uint64_t[]){120}));
    assert_int_equal(store->gets + store->puts + store->updates + store->others, 3);
    assert_stored(store, &recipe, 0, 120, true);
    assert_stored(store, &recipe, 120, 30, false);
    assert_stored(store, &recipe, 999999999990, 10, false);
    array_close(&array);
}

static void a_staged_arrays_writes_wait_and_follow_its_move(void **state)
{
    watched_store *store = *state;
    array_recipe recipe = LARGE;
    recipe.prefix = "staging/";
    test_array array = array_open(store, &recipe);
    gather_mark_staged(array.chunks);
    succeeds(write_range(&array, 0, 25000));
    assert_false(gather_has_stored(array.chunks));
    succeeds(gather_relocate(array.chunks, &store->base, LARGE.prefix, &report));
    succeeds(array_flush(&array));
    assert_true(gather_has_stored(array.chunks));
    assert_listing(store->inner, KV_LIST, "", "l/ ");
    assert_stored(store, &LARGE, 0, 25000, true);
    array_close(&array);
}

static gather_route hold_the_second(void *context, const uint64_t *object_position)
{
    return object_position[0] == 1 ? ROUTE_HOLD : ROUTE_SKIP;
}

static void writes_handed_to_one_owner_are_put_once(void **state)
{
    watched_store *store = *state;
    test_array writers[] = {array_open(store, &LARGE), array_open(store, &LARGE)};
    uint32_t *values = counting_values(100000, 0);
    for (uint64_t i = 0; i < 2; i++) {
        selection alternate = select_everything(&writers[i]);
        alternate.element_count /= 2;
        alternate.axes[0] = (selection_axis){i, 2, alternate.element_count, 1, NULL};
        gather_transfer transfer = {writers[i].chunks, &alternate, &alternate,
                                    &AS_UINT32,        values,     .route = hold_the_second};
        succeeds(gather_write(&transfer, 1, &report));
    }
    byte_buffer packed = {0};
    const uint64_t second = 1;
    succeeds(gather_export(writers[0].chunks, &second, &packed, &report));
    assert_false(has_waiting_writes(&writers[0]));
    succeeds(gather_import(writers[1].chunks, &second, buffer_view(&packed), &report));
    succeeds(array_flush(&writers[1]));
    assert_int_equal(store->puts, 1);
    assert_int_equal(store->gets + store->updates, 0);
    assert_stored(store, &LARGE, 10000, 10000, true);
    packed.size--;
    fails_with(gather_import(writers[1].chunks, &second, buffer_view(&packed), &report), "garbled");
    buffer_free(&packed);
    free(values);
    array_close(&writers[0]);
    array_close(&writers[1]);
}

/* In the child, the store is its own copy. */
static bool child_reads_and_stores_nothing(watched_store *store, test_array *array)
{
    uint32_t values[2];
    selection first = select_box(array, (uint64_t[]){0}, (uint64_t[]){2});
    size_t writes = store->puts + store->updates;
    bool good = array_flush(array) < 0 && strstr(report.message, "forked child") &&
                store->puts + store->updates == writes;
    gather_forget(array->chunks);
    return good && read_dense(array, first, values) == 0 && values[1] == 1;
}

static void a_forked_child_never_stores_its_parents_writes(void **state)
{
    watched_store *store = *state;
    /* With no worker, the finished chunk's job is still queued at the fork. */
    configure(1, 256 << 20);
    test_array array = array_open(store, &LARGE);
    succeeds(write_range(&array, 0, 2));
    succeeds(write_range(&array, 10000, 10000));
    pid_t child = fork();
    if (child == 0)
        _exit(child_reads_and_stores_nothing(store, &array) ? 0 : 1);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    succeeds(array_flush(&array));
    assert_stored(store, &LARGE, 0, 2, true);
    assert_stored(store, &LARGE, 10000, 10000, true);
    array_close(&array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_both_stores(parts_of_a_chunk_meet_in_the_cache_and_are_put_once),
        on_both_stores(writers_of_different_elements_lose_nothing),
        on_both_stores(chunks_that_share_bytes_in_a_shard_are_changed_apart),
        on_both_stores(an_edge_chunk_keeps_what_a_longer_writer_put_there),
        on_both_stores(a_large_write_with_edges_reads_back),
        on_remote_store(a_flush_of_many_arrays_is_one_batch),
        on_both_stores(finished_chunks_are_stored_in_the_background),
        on_both_stores(regrown_elements_read_as_fill),
        on_both_stores(a_vast_array_shrinks_at_the_cost_of_what_it_stores),
        on_remote_store(a_staged_arrays_writes_wait_and_follow_its_move),
        on_both_stores(writes_handed_to_one_owner_are_put_once),
        on_local_store(a_forked_child_never_stores_its_parents_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

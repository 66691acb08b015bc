#include "scenario.h"

#include <H5VLzarr.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIDE = 32,
    CHUNK_ELEMENTS = SIDE * SIDE,
    CHUNK_SIZE = CHUNK_ELEMENTS * sizeof(int)
};

typedef struct raw_chunk {
    uint32_t mask;
    hsize_t size;
    uint8_t bytes[2 * CHUNK_SIZE];
} raw_chunk;

static herr_t try_reading(hid_t dataset, const hsize_t *offset, raw_chunk *chunk)
{
#if H5_VERSION_GE(2, 0, 0)
    size_t room = sizeof chunk->bytes;
    return H5Dread_chunk2(dataset, H5P_DEFAULT, offset, &chunk->mask, chunk->bytes, &room);
#else
    return H5Dread_chunk(dataset, H5P_DEFAULT, offset, &chunk->mask, chunk->bytes);
#endif
}

static void read_raw(hid_t dataset, const hsize_t *offset, raw_chunk *chunk)
{
    memset(chunk, 0, sizeof *chunk);
    must(H5Dget_chunk_storage_size(dataset, offset, &chunk->size));
    must(try_reading(dataset, offset, chunk));
}

static const int *ramp(void)
{
    static int values[CHUNK_ELEMENTS];
    for (int i = 0; i < CHUNK_ELEMENTS; i++)
        values[i] = i / 3;
    return values;
}

/* Two of its 3 x 3 chunks are written, and the second lies over the edge. */
static hid_t sparse_grid(hid_t file, hid_t list)
{
    must(H5Pset_fill_value(list, H5T_NATIVE_INT, &(int){-1}));
    hid_t grid = must_id(
        try_dataset(file, "grid", H5T_NATIVE_INT, held_space(2, SHAPE(70, 70), NULL), list));
    write_ints(grid, SHAPE(64, 32), SHAPE(6, SIDE), ramp());
    write_ints(grid, SHAPE(0, 32), SHAPE(SIDE, SIDE), ramp());
    return grid;
}

static int note_chunk(const hsize_t *offset, unsigned mask, haddr_t address, hsize_t size,
                      void *cursor)
{
    hsize_t **next = cursor;
    *(*next)++ = offset[0];
    *(*next)++ = offset[1];
    *(*next)++ = size;
    return H5_ITER_CONT;
}

static int give_answer(const hsize_t *offset, unsigned mask, haddr_t address, hsize_t size,
                       void *answer)
{
    return (*(int *)answer)++;
}

AS_NATIVE(queries_find_the_written_chunks)
{
    hid_t grid = sparse_grid(at->file, held_chunked_list(2, SHAPE(SIDE, SIDE)));
    hsize_t count, offset[2], size, seen[6], *next = seen;
    unsigned mask;
    haddr_t address;
    must(H5Dget_num_chunks(grid, H5S_ALL, &count));
    assert_int_equal(count, 2);
    must(H5Dget_chunk_info(grid, H5S_ALL, 1, offset, &mask, &address, &size));
    assert_memory_equal(offset, SHAPE(64, 32), sizeof offset);
    assert_true(mask == 0 && address != HADDR_UNDEF && size == CHUNK_SIZE);
    must_fail(H5Dget_chunk_info(grid, H5S_ALL, 2, offset, &mask, &address, &size), "out of range");
    must(H5Dget_chunk_info_by_coord(grid, SHAPE(32, 32), &mask, &address, &size));
    assert_true(address == HADDR_UNDEF && size == 0);

    must(H5Dchunk_iter(grid, H5P_DEFAULT, note_chunk, &next));
    assert_memory_equal(seen, SHAPE(0, 32, CHUNK_SIZE, 64, 32, CHUNK_SIZE), sizeof seen);
    int answer = H5_ITER_STOP;
    must(H5Dchunk_iter(grid, H5P_DEFAULT, give_answer, &answer));
    assert_int_equal(answer, H5_ITER_STOP + 1);
    answer = H5_ITER_ERROR;
    must_fail(H5Dchunk_iter(grid, H5P_DEFAULT, give_answer, &answer), "");
}

AS_NATIVE(what_is_no_chunk_is_refused)
{
    hid_t grid = sparse_grid(at->file, held_chunked_list(2, SHAPE(SIDE, SIDE)));
    hid_t flat =
        try_dataset(at->file, "flat", H5T_NATIVE_INT, held_space(1, SHAPE(4), NULL), H5P_DEFAULT);
    raw_chunk chunk;
    must_fail(H5Dget_num_chunks(flat, H5S_ALL, &chunk.size), "not a chunked dataset");
    must_fail(try_reading(grid, SHAPE(32, 32), &chunk), "");
    must_fail(try_reading(grid, SHAPE(0, 33), &chunk), "boundary");
    must_fail(H5Dwrite_chunk(grid, H5P_DEFAULT, 0, SHAPE(96, 0), CHUNK_SIZE, ramp()), "offset");
}

static hid_t filtered_list(int variant, const hsize_t *shape)
{
    hid_t list = held_chunked_list(2, shape);
    if (variant & 1)
        must(H5Pset_shuffle(list));
    if (variant == 2 || variant == 3)
        must(H5Pset_deflate(list, 4));
    if (variant == 3)
        must(H5Pset_fletcher32(list));
    if (variant == 4 || variant == 6)
        must(H5Pset_filter(list, variant == 4 ? 32015 : 32001, H5Z_FLAG_MANDATORY, 0, NULL));
    if (variant == 8)
        must(H5Pset_scaleoffset(list, H5Z_SO_INT, H5Z_SO_INT_MINBITS_DEFAULT));
    return list;
}

static void check_chunks_match(const char *options, int variant, const hsize_t *shape)
{
    hid_t store = create_store(store_name("a.zarr"), options), native = create_native("a.h5");
    hid_t list = filtered_list(variant, shape);
    hid_t ours = sparse_grid(store, list), theirs = sparse_grid(native, list);
    must(H5Dflush(theirs));
    raw_chunk found, expected;
    for (hsize_t row = 0; row <= 64; row += 64) {
        read_raw(ours, SHAPE(row, 32), &found);
        read_raw(theirs, SHAPE(row, 32), &expected);
        assert_int_equal(found.mask, expected.mask);
        /* A compressor has many outputs for one input. Native HDF5 reads ours below. */
        if (variant < 2 || variant == 8) {
            assert_int_equal(found.size, expected.size);
            assert_memory_equal(found.bytes, expected.bytes, expected.size);
        }
        must(H5Dwrite_chunk(ours, H5P_DEFAULT, expected.mask, SHAPE(32, row), expected.size,
                            expected.bytes));
        must(H5Dwrite_chunk(theirs, H5P_DEFAULT, found.mask, SHAPE(32, row), found.size,
                            found.bytes));
    }
    static int values[70 * 70];
    must(H5Dread(theirs, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    assert_ints(ours, values, 70 * 70);
    close_with_objects(store);
    close_with_objects(native);
    release_held();
}

static void direct_chunks_have_the_filters_form_whatever_is_stored(void **state)
{
    static const int variants[] = {0, 1, 2, 3, 4, 6, 8};
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        check_chunks_match(NULL, variants[i], SHAPE(SIDE, SIDE));
        check_chunks_match(NULL, variants[i], SHAPE(8, 4));
        check_chunks_match("chunks=shard compressor=zstd", variants[i], SHAPE(SIDE, SIDE));
    }
}

AS_NATIVE(a_mask_says_which_filters_were_skipped)
{
    hid_t space = held_space(2, SHAPE(SIDE, SIDE), NULL);
    hid_t list = filtered_list(2, SHAPE(SIDE, SIDE));
    hid_t grid = try_dataset(at->file, "grid", H5T_NATIVE_INT, space, list);
    must(H5Dwrite_chunk(grid, H5P_DEFAULT, 1, SHAPE(0, 0), CHUNK_SIZE, ramp()));
    close_objects_and_reopen(at);
    assert_ints(H5Dopen2(at->file, "grid", H5P_DEFAULT), ramp(), CHUNK_ELEMENTS);
}

static void a_chunk_that_does_not_decode_changes_nothing(void **state)
{
    static const int variants[] = {0, 2, 3, 4, 6};
    hid_t file = create_store(store_name("a.zarr"), NULL);
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        hid_t grid = H5Dcreate_anon(file, H5T_NATIVE_INT, held_space(2, SHAPE(SIDE, SIDE), NULL),
                                    filtered_list(variants[i], SHAPE(SIDE, SIDE)), H5P_DEFAULT);
        write_ints(grid, SHAPE(0, 0), SHAPE(SIDE, SIDE), ramp());
        must_fail(H5Dwrite_chunk(grid, H5P_DEFAULT, 0, SHAPE(0, 0), 100, ramp() + 9), "chunk");
        assert_ints(grid, ramp(), CHUNK_ELEMENTS);
    }
    close_with_objects(file);
    release_held();
}

static void a_chunk_that_decodes_to_another_size_is_refused(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL);
    hid_t small = sparse_grid(file, filtered_list(2, SHAPE(8, 4)));
    hid_t large = H5Dcreate_anon(file, H5T_NATIVE_INT, held_space(2, SHAPE(SIDE, SIDE), NULL),
                                 filtered_list(2, SHAPE(SIDE, SIDE)), H5P_DEFAULT);
    raw_chunk chunk;
    read_raw(small, SHAPE(0, 32), &chunk);
    must_fail(H5Dwrite_chunk(large, H5P_DEFAULT, 0, SHAPE(0, 0), chunk.size, chunk.bytes),
              "one whole chunk");
    must_fail(H5Dwrite_chunk(large, H5P_DEFAULT, 1, SHAPE(0, 0), 100, ramp()), "one whole chunk");
    close_with_objects(file);
    release_held();
}

static void chunks_that_were_merged_exist_together(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL);
    hid_t series = try_dataset(file, "series", H5T_NATIVE_INT, held_space(1, SHAPE(10), NULL),
                               held_chunked_list(1, SHAPE(3)));
    write_ints(series, SHAPE(4), SHAPE(1), ramp());
    hsize_t count, offset;
    must(H5Dget_num_chunks(series, H5S_ALL, &count));
    must(H5Dget_chunk_info(series, H5S_ALL, 3, &offset, NULL, NULL, NULL));
    assert_true(count == 4 && offset == 9);
    close_with_objects(file);
    release_held();
}

static hsize_t count_chunks(hid_t dataset)
{
    hsize_t count;
    must(H5Dget_num_chunks(dataset, H5S_ALL, &count));
    return count;
}

AS_NATIVE(the_count_follows_writes_and_resizes_through_another_handle)
{
    hid_t grid = sparse_grid(at->file, held_chunked_list(2, SHAPE(SIDE, SIDE)));
    hid_t same = must_id(H5Dopen2(held(H5Freopen(at->file)), "grid", H5P_DEFAULT));
    assert_int_equal(count_chunks(grid), 2);
    write_ints(same, SHAPE(0, 0), SHAPE(1, 1), ramp());
    assert_int_equal(count_chunks(grid), 3);
    must(H5Dwrite_chunk(same, H5P_DEFAULT, 0, SHAPE(32, 0), CHUNK_SIZE, ramp()));
    assert_int_equal(count_chunks(grid), 4);
    must(H5Dset_extent(same, SHAPE(10, 70)));
    assert_int_equal(count_chunks(grid), 2);
    must(H5Dclose(same));
}

static uint64_t requests_so_far(void)
{
    H5zarr_stats_t stats;
    must(H5zarr_get_stats(&stats, sizeof stats));
    return stats.requests;
}

static void a_loop_over_the_chunks_lists_them_once(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL);
    hid_t rows =
        try_dataset(file, "rows", H5T_NATIVE_INT, held_space(2, SHAPE(40, CHUNK_ELEMENTS), NULL),
                    held_chunked_list(2, SHAPE(1, CHUNK_ELEMENTS)));
    for (hsize_t row = 0; row < 40; row += 2)
        write_ints(rows, SHAPE(row, 0), SHAPE(1, CHUNK_ELEMENTS), ramp());
    must(H5Fflush(file, H5F_SCOPE_LOCAL));
    assert_int_equal(count_chunks(rows), 20);
    uint64_t listed = requests_so_far();
    for (hsize_t i = 0; i < 20; i++) {
        hsize_t offset[2];
        hid_t again = held(H5Dopen2(file, "rows", H5P_DEFAULT));
        must(H5Dget_chunk_info(again, H5S_ALL, i, offset, NULL, NULL, NULL));
        assert_int_equal(offset[0], 2 * i);
    }
    assert_int_equal(requests_so_far(), listed);

    store_remove_key(store_name("a.zarr"), "rows/c/0/0");
    assert_int_equal(count_chunks(rows), 20);
    must(H5Drefresh(rows));
    assert_int_equal(count_chunks(rows), 19);
    release_held();
    close_with_objects(file);
}

static void sizes_are_the_stores_and_there_are_no_addresses_or_masks(void **state)
{
    const char *store = store_name("a.zarr");
    hid_t file = create_store(store, NULL);
    hid_t grid = try_dataset(file, "grid", H5T_NATIVE_INT, held_space(2, SHAPE(70, 70), NULL),
                             filtered_list(2, SHAPE(SIDE, SIDE)));
    must(H5Dwrite_chunk(grid, H5P_DEFAULT, 1, SHAPE(0, 0), CHUNK_SIZE, ramp()));
    must(H5Fflush(file, H5F_SCOPE_LOCAL));
    size_t stored;
    free(store_read_key(store, "grid/c/0/0", &stored));
    assert_int_equal(H5Dget_storage_size(grid), stored);

    unsigned mask;
    haddr_t address;
    hsize_t size;
    must(H5Dget_chunk_info(grid, H5S_ALL, 0, NULL, &mask, &address, &size));
    assert_true(mask == 0 && address == 0 && size < CHUNK_SIZE);
    hid_t flat =
        try_dataset(file, "flat", H5T_NATIVE_INT, held_space(1, SHAPE(4), NULL), H5P_DEFAULT);
    write_ints(flat, SHAPE(0), SHAPE(4), ramp());
    assert_true(H5Dget_offset(flat) == HADDR_UNDEF);
    close_with_objects(file);
    release_held();
}

static void chunks_of_variable_length_data_or_references_are_refused(void **state)
{
    static const char nothing[2 * sizeof(H5R_ref_t)];
    hid_t file = create_store(store_name("a.zarr"), NULL);
    const hid_t types[] = {held(H5Tvlen_create(H5T_NATIVE_INT)), H5T_STD_REF_OBJ, H5T_STD_REF};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        raw_chunk chunk;
        hid_t pair = H5Dcreate_anon(file, types[i], held_space(1, SHAPE(2), NULL),
                                    held_chunked_list(1, SHAPE(2)), H5P_DEFAULT);
        must(H5Dwrite(pair, types[i], H5S_ALL, H5S_ALL, H5P_DEFAULT, nothing));
        must_fail(try_reading(pair, SHAPE(0), &chunk), "direct chunk I/O");
        must_fail(H5Dwrite_chunk(pair, H5P_DEFAULT, 0, SHAPE(0), 32, nothing), "direct chunk I/O");
    }
    close_with_objects(file);
    release_held();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(queries_find_the_written_chunks),
        scratch_test(what_is_no_chunk_is_refused),
        scratch_test(direct_chunks_have_the_filters_form_whatever_is_stored),
        scratch_test(a_mask_says_which_filters_were_skipped),
        scratch_test(a_chunk_that_does_not_decode_changes_nothing),
        scratch_test(a_chunk_that_decodes_to_another_size_is_refused),
        scratch_test(chunks_that_were_merged_exist_together),
        scratch_test(the_count_follows_writes_and_resizes_through_another_handle),
        scratch_test(a_loop_over_the_chunks_lists_them_once),
        scratch_test(sizes_are_the_stores_and_there_are_no_addresses_or_masks),
        scratch_test(chunks_of_variable_length_data_or_references_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

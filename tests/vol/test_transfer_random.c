/* Random reads and writes of a store, beside the same ones of a native file. */
#include "stores.h"

#include <H5VLzarr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DATASETS = 2,
    OPERATIONS = 12,
    LARGEST_ELEMENT = 24,
    LARGEST_SIDE = 200,
    STORE = 0,
    NATIVE = 1,
};

typedef struct twin_dataset {
    int rank;
    hsize_t shape[H5S_MAX_RANK];
    bool compound;
    hid_t ids[2];
} twin_dataset;

/* Both files get the same arguments, but for the dataset and the buffer. */
typedef struct twin_batch {
    size_t count;
    hid_t datasets[2][DATASETS];
    hid_t types[DATASETS];
    hid_t memory_spaces[DATASETS];
    hid_t file_spaces[DATASETS];
    void *buffers[2][DATASETS];
    size_t sizes[DATASETS];
} twin_batch;

static uint64_t random_state;

static hsize_t below(hsize_t bound)
{
    return random_below(&random_state, bound);
}

static hid_t random_number_type(void)
{
    const hid_t types[] = {H5T_STD_I8LE,   H5T_STD_U16BE,  H5T_STD_I32LE,
                           H5T_STD_I32BE,  H5T_STD_I64LE,  H5T_STD_U64BE,
                           H5T_IEEE_F32LE, H5T_IEEE_F64LE, H5T_IEEE_F64BE};
    return types[below(sizeof types / sizeof types[0])];
}

/* A compound has up to three members, in any order. */
static hid_t random_type(bool compound, bool all_members)
{
    if (!compound)
        return must_id(H5Tcopy(random_number_type()));
    static const char *const names[] = {"a", "b", "c"};
    hid_t type = must_id(H5Tcreate(H5T_COMPOUND, LARGEST_ELEMENT));
    hsize_t first = below(3);
    for (hsize_t i = all_members ? 3 : 1 + below(3); i-- > 0;)
        must(H5Tinsert(type, names[(first + i) % 3], 8 * i, random_number_type()));
    must(H5Tpack(type));
    return type;
}

static hid_t random_creation_list(const twin_dataset *dataset)
{
    hid_t list = must_id(H5Pcreate(H5P_DATASET_CREATE));
    if (dataset->rank == 0 || below(6) == 0)
        return list;
    hsize_t chunk[H5S_MAX_RANK];
    for (int d = 0; d < dataset->rank; d++)
        chunk[d] = dataset->shape[d] - below(dataset->shape[d]) / (1 + below(2));
    must(H5Pset_chunk(list, dataset->rank, chunk));
    if (below(4) == 0)
        must(H5Pset_shuffle(list));
    if (below(3) == 0)
        must(H5Pset_deflate(list, 1));
    if (below(4) == 0)
        must(H5Pset_fletcher32(list));
    return list;
}

static void create_twins(const hid_t *files, const char *name, twin_dataset *dataset)
{
    static const hsize_t sides[] = {1, LARGEST_SIDE, 40, 12, 6};
    dataset->rank = (int)(below(8) ? below(5) : H5S_MAX_RANK - below(3));
    for (int d = 0; d < dataset->rank; d++)
        dataset->shape[d] = dataset->rank < 5 ? 1 + below(sides[dataset->rank]) : 1;
    for (int i = 0; dataset->rank >= 5 && i < 5; i++)
        dataset->shape[below((hsize_t)dataset->rank)] = 4;
    dataset->compound = below(3) == 0;
    hid_t type = random_type(dataset->compound, true);
    hid_t space = must_id(H5Screate_simple(dataset->rank, dataset->shape, NULL));
    hid_t list = random_creation_list(dataset);
    if (!dataset->compound)
        must(H5Pset_fill_value(list, H5T_NATIVE_INT, &(int){42}));
    dataset->ids[STORE] =
        must_id(H5Dcreate2(files[STORE], name, type, space, H5P_DEFAULT, list, H5P_DEFAULT));
    /* With chunks, native HDF5 1.14 fails on some selection offsets and crashes at rank 32. */
    must(H5Premove_filter(list, H5Z_FILTER_ALL));
    must(H5Pset_layout(list, H5D_CONTIGUOUS));
    dataset->ids[NATIVE] =
        must_id(H5Dcreate2(files[NATIVE], name, type, space, H5P_DEFAULT, list, H5P_DEFAULT));
    must(H5Pclose(list));
    must(H5Sclose(space));
    must(H5Tclose(type));
}

static void add_hyperslab(hid_t space, const twin_dataset *dataset, H5S_seloper_t operation)
{
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    for (int d = 0; d < dataset->rank; d++) {
        start[d] = below(2) ? below(dataset->shape[d]) : 0;
        hsize_t room = dataset->shape[d] - start[d];
        block[d] = below(2) ? 1 : 1 + below(room);
        stride[d] = block[d] + below(3);
        count[d] = (room - block[d]) / stride[d] + 1;
        count[d] -= below(3) ? 0 : below(count[d]);
    }
    must(H5Sselect_hyperslab(space, operation, start, stride, count, block));
}

/* What is left of everything when some positions of each axis are taken away. */
static void select_product(hid_t space, const twin_dataset *dataset)
{
    hsize_t start[H5S_MAX_RANK] = {0};
    hsize_t count[H5S_MAX_RANK];
    memcpy(count, dataset->shape, sizeof count);
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
    for (int d = 0; d < dataset->rank; d++) {
        count[d] = 1;
        for (hsize_t i = below(dataset->shape[d]); i > 0; i--) {
            start[d] = below(dataset->shape[d]);
            must(H5Sselect_hyperslab(space, H5S_SELECT_NOTB, start, NULL, count, NULL));
        }
        start[d] = 0;
        count[d] = dataset->shape[d];
    }
}

/* Which of two writes to one point wins is not defined, so only reads repeat points. */
static void select_points(hid_t space, const twin_dataset *dataset, bool repeats)
{
    hsize_t total = (hsize_t)H5Sget_simple_extent_npoints(space);
    hsize_t count = 1 + below(total < 60 ? total : 60);
    hsize_t first = below(total);
    hsize_t step = total % 211 ? 211 : 1;
    for (hsize_t i = 0; i < count; i++) {
        hsize_t point[H5S_MAX_RANK];
        hsize_t offset = repeats ? below(total) : (first + i * step) % total;
        for (int d = dataset->rank; d-- > 0; offset /= dataset->shape[d])
            point[d] = offset % dataset->shape[d];
        must(H5Sselect_elements(space, i ? H5S_SELECT_APPEND : H5S_SELECT_SET, 1, point));
    }
}

static void select_row(hid_t space, const twin_dataset *dataset)
{
    hsize_t start[H5S_MAX_RANK];
    hsize_t count[H5S_MAX_RANK];
    for (int d = 0; d < dataset->rank; d++) {
        start[d] = below(dataset->shape[d]);
        count[d] = d + 1 < dataset->rank ? 1 : 1 + below(dataset->shape[d] - start[d]);
    }
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
}

static void shift_selection(hid_t space, const twin_dataset *dataset)
{
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
    hssize_t offset[H5S_MAX_RANK];
    must(H5Sget_select_bounds(space, first, last));
    for (int d = 0; d < dataset->rank; d++)
        offset[d] = (hssize_t)below(dataset->shape[d] - last[d] + first[d]) - (hssize_t)first[d];
    must(H5Soffset_simple(space, offset));
}

/* HDF5 spoils a few combinations as it builds them. */
static bool is_miscounted(hid_t space, int rank)
{
    hsize_t count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0)
        return false;
    must(H5Sget_regular_hyperslab(space, NULL, NULL, count, block));
    hsize_t total = 1;
    for (int d = 0; d < rank; d++)
        total *= count[d] * block[d];
    return total != (hsize_t)H5Sget_select_npoints(space);
}

static hid_t random_file_space(const twin_dataset *dataset, bool writing)
{
    static const H5S_seloper_t operations[] = {H5S_SELECT_OR, H5S_SELECT_OR, H5S_SELECT_AND,
                                               H5S_SELECT_XOR, H5S_SELECT_NOTB};
    hid_t space = must_id(H5Dget_space(dataset->ids[NATIVE]));
    hsize_t kind = below(dataset->rank ? 12 : 2);
    /* HDF5 overruns its own heap when given points of the highest rank. */
    if (dataset->rank == H5S_MAX_RANK && (kind == 2 || kind == 3))
        kind = 4;
    if (kind == 0 && below(2))
        must(H5Sselect_none(space));
    else if (kind == 2 || kind == 3)
        select_points(space, dataset, !writing);
    else if (kind == 4 || kind == 5)
        select_product(space, dataset);
    else if (kind == 6)
        select_row(space, dataset);
    else if (kind > 6)
        add_hyperslab(space, dataset, H5S_SELECT_SET);
    for (hsize_t more = kind > 8 ? 1 + below(3) : 0; more > 0; more--)
        add_hyperslab(space, dataset, operations[below(5)]);
    if (is_miscounted(space, dataset->rank))
        must(H5Sselect_none(space));
    if (kind > 1 && H5Sget_select_npoints(space) > 0 && below(4) == 0)
        shift_selection(space, dataset);
    return space;
}

/* Of no more than twice as many elements as the dataset has, and a few. */
static hid_t random_memory_space(hid_t file_space)
{
    hsize_t count = (hsize_t)H5Sget_select_npoints(file_space);
    /* HDF5 gives points in memory the file's rank, and then overruns its heap at the highest. */
    bool may_use_points = H5Sget_simple_extent_ndims(file_space) < H5S_MAX_RANK;
    hsize_t kind = below(count ? 7 + may_use_points : 3);
    if (kind < 3)
        return kind == 0 ? H5S_ALL : kind == 1 ? H5S_BLOCK : must_id(H5Scopy(file_space));
    hsize_t width = 1 + below(count);
    while (count % width != 0)
        width--;
    hsize_t shape[] = {count / width, kind == 3 ? width : 2 * width};
    hid_t space = must_id(H5Screate_simple(2, shape, NULL));
    hsize_t part[] = {shape[0], width};
    if (kind == 4 || kind == 5)
        must(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 1},
                                 (hsize_t[]){1, kind == 4 ? 1 : 2}, part, NULL));
    for (hsize_t row = 0; kind == 6 && row < shape[0]; row++)
        must(H5Sselect_hyperslab(space, row ? H5S_SELECT_OR : H5S_SELECT_SET,
                                 (hsize_t[]){row, below(width + 1)}, NULL, (hsize_t[]){1, width},
                                 NULL));
    for (hsize_t i = 0; kind == 7 && i < count; i++)
        must(H5Sselect_elements(space, i ? H5S_SELECT_APPEND : H5S_SELECT_SET, 1,
                                (hsize_t[]){i % shape[0], 2 * width - 1 - i / shape[0]}));
    return space;
}

/* Small whole numbers, which every type holds exactly. */
static void *random_values(hid_t type, size_t count)
{
    hid_t source = must_id(H5Tcopy(H5T_NATIVE_INT64));
    if (H5Tget_class(type) == H5T_COMPOUND) {
        must(H5Tclose(source));
        source = must_id(H5Tcreate(H5T_COMPOUND, LARGEST_ELEMENT));
        must(H5Tinsert(source, "a", 0, H5T_NATIVE_INT64));
        must(H5Tinsert(source, "b", 8, H5T_NATIVE_INT64));
        must(H5Tinsert(source, "c", 16, H5T_NATIVE_INT64));
    }
    int64_t *values = test_calloc(count, LARGEST_ELEMENT);
    void *background = test_calloc(count, LARGEST_ELEMENT);
    for (size_t i = 0; i < count * 3; i++)
        values[i] = (int64_t)below(128);
    must(H5Tconvert(source, type, count, values, background, H5P_DEFAULT));
    test_free(background);
    must(H5Tclose(source));
    return values;
}

static void add_to_batch(twin_batch *batch, const twin_dataset *dataset, hid_t file_space)
{
    size_t i = batch->count++;
    size_t room = 2 * (size_t)H5Sget_simple_extent_npoints(file_space);
    batch->types[i] = below(2) ? must_id(H5Dget_type(dataset->ids[NATIVE]))
                               : random_type(dataset->compound, false);
    batch->file_spaces[i] = file_space;
    batch->memory_spaces[i] = random_memory_space(file_space);
    batch->sizes[i] = room * H5Tget_size(batch->types[i]);
    batch->buffers[STORE][i] = random_values(batch->types[i], room);
    batch->buffers[NATIVE][i] = test_malloc(batch->sizes[i]);
    memcpy(batch->buffers[NATIVE][i], batch->buffers[STORE][i], batch->sizes[i]);
    for (int side = 0; side < 2; side++)
        batch->datasets[side][i] = dataset->ids[side];
}

static void run_batch(twin_batch *batch, bool writing)
{
    if (writing)
        must(H5Dwrite_multi(batch->count, batch->datasets[STORE], batch->types,
                            batch->memory_spaces, batch->file_spaces, H5P_DEFAULT,
                            (const void **)batch->buffers[STORE]));
    else
        must(H5Dread_multi(batch->count, batch->datasets[STORE], batch->types, batch->memory_spaces,
                           batch->file_spaces, H5P_DEFAULT, batch->buffers[STORE]));
    for (size_t i = 0; i < batch->count; i++) {
        hid_t native = batch->datasets[NATIVE][i];
        if (writing)
            must(H5Dwrite(native, batch->types[i], batch->memory_spaces[i], batch->file_spaces[i],
                          H5P_DEFAULT, batch->buffers[NATIVE][i]));
        else
            must(H5Dread(native, batch->types[i], batch->memory_spaces[i], batch->file_spaces[i],
                         H5P_DEFAULT, batch->buffers[NATIVE][i]));
        assert_true(!memcmp(batch->buffers[STORE][i], batch->buffers[NATIVE][i], batch->sizes[i]));
        test_free(batch->buffers[STORE][i]);
        test_free(batch->buffers[NATIVE][i]);
        must(H5Tclose(batch->types[i]));
        must(H5Sclose(batch->file_spaces[i]));
        if (batch->memory_spaces[i] != H5S_ALL && batch->memory_spaces[i] != H5S_BLOCK)
            must(H5Sclose(batch->memory_spaces[i]));
    }
}

/* The expected elements are picked from a read of the whole native dataset. */
static void compare_indexed(const twin_dataset *dataset)
{
    static hsize_t lists[H5S_MAX_RANK][LARGEST_SIDE];
    const hsize_t *index[H5S_MAX_RANK];
    hsize_t counts[H5S_MAX_RANK];
    size_t total = 1;
    for (int d = 0; d < dataset->rank; d++) {
        index[d] = below(3) ? lists[d] : NULL;
        counts[d] = index[d] ? 1 + below(dataset->shape[d]) : dataset->shape[d];
        for (hsize_t i = 0; i < counts[d]; i++)
            lists[d][i] = index[d] ? below(dataset->shape[d]) : i;
        total *= counts[d];
    }
    hid_t space = must_id(H5Dget_space(dataset->ids[NATIVE]));
    hid_t type = random_type(dataset->compound, false);
    size_t size = H5Tget_size(type);
    uint8_t *ours = test_calloc(total, size);
    uint8_t *whole = test_calloc((size_t)H5Sget_simple_extent_npoints(space), size);
    must(H5zarr_read_indexed(dataset->ids[STORE], type, index, counts, ours));
    must(H5Dread(dataset->ids[NATIVE], type, H5S_ALL, H5S_ALL, H5P_DEFAULT, whole));
    for (size_t i = 0; i < total; i++) {
        size_t offset = 0;
        size_t rest = i;
        size_t step = 1;
        for (int d = dataset->rank; d-- > 0; rest /= counts[d], step *= dataset->shape[d])
            offset += lists[d][rest % counts[d]] * step;
        assert_memory_equal(ours + i * size, whole + offset * size, size);
    }
    test_free(ours);
    test_free(whole);
    must(H5Tclose(type));
    must(H5Sclose(space));
}

static void operate(const twin_dataset *datasets)
{
    twin_batch batch = {0};
    bool writing = below(2);
    for (hsize_t i = 1 + below(DATASETS); i > 0; i--) {
        const twin_dataset *dataset = &datasets[below(DATASETS)];
        add_to_batch(&batch, dataset, random_file_space(dataset, writing));
    }
    run_batch(&batch, writing);
    if (below(6) == 0)
        compare_indexed(&datasets[below(DATASETS)]);
}

static void run_trial(const char *store)
{
    static const char *const options[] = {"", "chunks=exact", "chunks=shard",
                                          "chunks=exact cache=0",
                                          "chunks=shard cache=8K compressor=zstd"};
    static const char *const names[DATASETS] = {"first", "second"};
    hid_t files[2] = {create_store(store, options[below(5)]), create_native("native.h5")};
    twin_dataset datasets[DATASETS];
    for (int i = 0; i < DATASETS; i++)
        create_twins(files, names[i], &datasets[i]);
    for (int i = 0; i < OPERATIONS; i++)
        operate(datasets);

    for (int i = 0; i < DATASETS; i++)
        must(H5Dclose(datasets[i].ids[STORE]));
    must(H5Fclose(files[STORE]));
    files[STORE] = open_store(store, H5F_ACC_RDONLY, options[below(5)]);
    for (int i = 0; i < DATASETS; i++) {
        twin_batch batch = {0};
        datasets[i].ids[STORE] = must_id(H5Dopen2(files[STORE], names[i], H5P_DEFAULT));
        add_to_batch(&batch, &datasets[i], must_id(H5Dget_space(datasets[i].ids[STORE])));
        run_batch(&batch, false);
        compare_indexed(&datasets[i]);
        must(H5Dclose(datasets[i].ids[STORE]));
        must(H5Dclose(datasets[i].ids[NATIVE]));
    }
    must(H5Fclose(files[STORE]));
    must(H5Fclose(files[NATIVE]));
}

/* TRANSFER_SEEDS=first,count runs other trials than the usual ones, and names each. */
static void random_transfers_match_native_hdf5(void **state)
{
    char *given = getenv("TRANSFER_SEEDS");
    uint64_t first = given ? strtoull(given, &given, 10) : 0;
    uint64_t count = getenv("VOL_ZARR_TEST_URL") ? 8 : 150;
    if (given && *given == ',')
        count = strtoull(given + 1, NULL, 10);
    for (uint64_t seed = first; seed < first + count; seed++) {
        if (given)
            print_message("seed %llu\n", (unsigned long long)seed);
        random_state = seed;
        run_trial(store_name("random.zarr"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(random_transfers_match_native_hdf5)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "scenario.h"

#include <H5VLzarr.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT H5P_DEFAULT

static unsigned long number_of(hid_t file)
{
    unsigned long number;
    must(H5Fget_fileno(file, &number));
    return number;
}

static void note_counts(hid_t file)
{
    static const unsigned kinds[] = {H5F_OBJ_FILE,     H5F_OBJ_GROUP, H5F_OBJ_DATASET,
                                     H5F_OBJ_DATATYPE, H5F_OBJ_ATTR,  H5F_OBJ_ALL};
    for (size_t i = 0; i < 6; i++)
        note("kinds %u: %zd, %zd through this ID", kinds[i], H5Fget_obj_count(file, kinds[i]),
             H5Fget_obj_count(file, kinds[i] | H5F_OBJ_LOCAL));
}

AS_NATIVE(two_opens_of_a_file_share_its_objects)
{
    hid_t second = must_id(H5Fopen(at->name, H5F_ACC_RDWR, at->access));
    hid_t third = must_id(H5Freopen(second));
    hid_t other = must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, at->access));
    make_dataset(at->file, "g/data", 4);
    note_result(read_dataset(third, "g/data"));
    note_result(number_of(at->file) == number_of(third));
    note_result(number_of(at->file) == number_of(other));
    note_result(H5Lcreate_hard(second, "g", third, "same", DEFAULT, DEFAULT));
    note_result(H5Fcreate(at->name, H5F_ACC_TRUNC, DEFAULT, at->access));

    hid_t group = must_id(H5Gopen2(second, "g", DEFAULT));
    hid_t dataset = must_id(H5Dopen2(third, "g/data", DEFAULT));
    note_counts(at->file);
    note_counts(second);
    note_counts(other);
    hid_t ids[2];
    note_result(H5Fget_obj_ids(third, H5F_OBJ_DATASET | H5F_OBJ_GROUP, 2, ids));
    note_result(ids[0] == dataset && ids[1] == group);
    note_result(H5Fget_obj_ids(third, H5F_OBJ_ALL, 1, ids));
    hid_t ids_to_close[] = {at->file, second, third, other, group, dataset};
    for (size_t i = 0; i < 6; i++)
        must(H5Idec_ref(ids_to_close[i]));
}

AS_NATIVE(a_file_open_for_reading_cannot_be_opened_for_writing)
{
    unsigned intent;
    must(H5Fget_intent(at->file, &intent));
    note_result(intent);
    reopen(at, H5F_ACC_RDONLY);
    must(H5Fget_intent(at->file, &intent));
    note_result(intent);
    note_result(H5Fopen(at->name, H5F_ACC_RDWR, at->access));
    note_result(H5Fflush(at->file, H5F_SCOPE_LOCAL));
    note_result(H5Fis_accessible(at->name, at->access));
    must(H5Fclose(at->file));
    note_result(H5Fcreate(at->name, H5F_ACC_EXCL, DEFAULT, at->access));
}

AS_NATIVE(settings_of_an_open_file_read_back)
{
    must(H5Fclose(at->file));
    must(H5Pset_libver_bounds(at->access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
    at->file = must_id(H5Fcreate(at->name, H5F_ACC_TRUNC, DEFAULT, at->access));
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    must(H5Fget_mdc_config(at->file, &cache));
    cache.max_size /= 2;
    must(H5Fset_mdc_config(at->file, &cache));
    must(H5Fget_mdc_config(at->file, &cache));
    note_result(cache.max_size);

    unsigned intent;
    note_result(H5Fstart_swmr_write(at->file));
    note_result(H5Fstart_swmr_write(at->file));
    must(H5Fget_intent(at->file, &intent));
    note_result(intent);
    reopen(at, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ);
    must(H5Fget_intent(at->file, &intent));
    note_result(intent);
}

AS_NATIVE(objects_keep_their_file_open)
{
    char name[1024];
    hid_t group = must_id(H5Gcreate2(at->file, "g", DEFAULT, DEFAULT, DEFAULT));
    hid_t same = must_id(H5Iget_file_id(group));
    note_result(same == at->file);
    must(H5Fclose(same));
    must(H5Fclose(at->file));

    make_dataset(group, "late", 1);
    hid_t again = must_id(H5Iget_file_id(group));
    make_dataset(again, "later", 2);
    note_counts(again);
    must(H5Fclose(again));
    must(H5Fget_name(group, name, sizeof name));
    assert_string_equal(name, at->name);
    must(H5Gclose(group));
    at->file = must_id(H5Fopen(at->name, H5F_ACC_RDONLY, at->access));
    note_result(read_dataset(at->file, "g/late") + read_dataset(at->file, "later"));
}

AS_NATIVE(the_close_degree_decides_about_open_objects)
{
    make_dataset(at->file, "g/data", 1);
    must(H5Fclose(at->file));
    for (H5F_close_degree_t degree = H5F_CLOSE_DEFAULT; degree <= H5F_CLOSE_STRONG; degree++) {
        hid_t access = must_id(H5Pcopy(at->access));
        must(H5Pset_fclose_degree(access, degree));
        hid_t file = must_id(H5Fopen(at->name, H5F_ACC_RDWR, access));
        note_result(H5Fclose(H5Fopen(at->name, H5F_ACC_RDWR, at->access)));
        note_result(H5Fclose(H5Freopen(file)));
        hid_t kept = must_id(H5Fget_access_plist(file));
        H5F_close_degree_t reported;
        must(H5Pget_fclose_degree(kept, &reported));
        note_result(reported);

        hid_t dataset = must_id(H5Dopen2(file, "g/data", DEFAULT));
        must(H5Iinc_ref(dataset));
        note_result(H5Fclose(file));
        note_result(H5Iis_valid(dataset));
        while (H5Iis_valid(dataset) > 0)
            must(H5Dclose(dataset));
        note_result(H5Fclose(file));
        must(H5Pclose(kept));
        must(H5Pclose(access));
    }
}

static void one_transfer_may_mix_stores_and_ordinary_files(void **state)
{
    hid_t store = create_store(store_name("a.zarr"), NULL);
    must(H5Fclose(create_native("plain.h5")));
    hid_t plain = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, DEFAULT));
    hid_t files[] = {store, plain, plain, store}, datasets[4], types[4], spaces[4];
    static const char *const names[] = {"a", "b", "c", "d"};
    int written[] = {11, 12, 13, 14}, read[4] = {0};
    for (size_t i = 0; i < 4; i++) {
        make_dataset(files[i], names[i], 0);
        datasets[i] = must_id(H5Dopen2(files[i], names[i], DEFAULT));
        types[i] = H5T_NATIVE_INT;
        spaces[i] = H5S_ALL;
    }
    must(H5Dwrite_multi(4, datasets, types, spaces, spaces, DEFAULT,
                        (const void *[]){written, written + 1, written + 2, written + 3}));
    must(H5Dread_multi(4, datasets, types, spaces, spaces, DEFAULT,
                       (void *[]){read, read + 1, read + 2, read + 3}));
    assert_memory_equal(read, written, sizeof read);
    for (size_t i = 0; i < 4; i++) {
        must(H5Dclose(datasets[i]));
        assert_int_equal(read_dataset(files[i], names[i]), written[i]);
    }
    must(H5Fclose(plain));
    must(H5Fclose(store));
}

static void index_lists_are_refused_for_an_ordinary_file(void **state)
{
    hid_t files[2] = {create_native("plain.h5")};
    make_dataset(files[0], "data", 1);
    files[1] = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, DEFAULT));
    for (size_t i = 0; i < 2; i++) {
        int value;
        hid_t dataset = must_id(H5Dopen2(files[i], "data", DEFAULT));
        must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, NULL, NULL, &value),
                  "needs a dataset in a Zarr store");
        must(H5Dclose(dataset));
        must(H5Fclose(files[i]));
    }
}

static void an_ordinary_file_may_be_open_with_and_without_the_connector(void **state)
{
    hid_t type = must_id(H5Tcopy(H5T_C_S1)), space = must_id(H5Screate(H5S_SCALAR));
    hid_t lists[] = {native_access(), DEFAULT};
    must(H5Tset_size(type, H5T_VARIABLE));
    for (size_t first = 0; first < 2; first++) {
        must(H5Fclose(create_native("plain.h5")));
        hid_t earlier = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, lists[first]));
        hid_t later = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, lists[1 - first]));
        hid_t attribute = must_id(H5Acreate2(later, "a", type, space, DEFAULT, DEFAULT));
        char *text = "in the heap";
        must(H5Awrite(attribute, type, &text));
        must(H5Aread(attribute, type, &text));
        assert_string_equal(text, "in the heap");
        must(H5free_memory(text));
        must(H5Aclose(attribute));
        must(H5Fclose(later));
        must(H5Fclose(earlier));
    }
    must(H5Pclose(lists[0]));
    must(H5Sclose(space));
    must(H5Tclose(type));
}

enum {
    THREADS = 4,
    ROUNDS = 25
};

typedef struct writer {
    pthread_t thread;
    const char *store;
    int number;
    int failures;
} writer;

static void *write_datasets(void *context)
{
    writer *self = context;
    hid_t space = H5Screate(H5S_SCALAR);
    for (int i = 0; i < ROUNDS; i++) {
        int value = self->number * ROUNDS + i;
        char name[16];
        snprintf(name, sizeof name, "%d", value);
        hid_t file = H5Fopen(self->store, H5F_ACC_RDWR, DEFAULT);
        hid_t dataset = H5Dcreate2(file, name, H5T_NATIVE_INT, space, DEFAULT, DEFAULT, DEFAULT);
        self->failures += H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, DEFAULT, &value) < 0;
        self->failures += H5Fclose(file) < 0;
        self->failures += H5Dclose(dataset) < 0;
    }
    self->failures += H5Sclose(space) < 0;
    return NULL;
}

static void threads_open_and_write_one_store_at_once(void **state)
{
    hbool_t thread_safe = false;
    must(H5is_library_threadsafe(&thread_safe));
    if (!thread_safe)
        skip();
    const char *store = store_name("a.zarr");
    must(H5Fclose(create_store(store, NULL)));
    writer writers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        writers[i] = (writer){.store = store, .number = i};
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_datasets, &writers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(writers[i].thread, NULL), 0);
        assert_int_equal(writers[i].failures, 0);
    }
    hid_t file = open_store(store, H5F_ACC_RDONLY, NULL);
    for (int value = 0; value < THREADS * ROUNDS; value++) {
        char name[16];
        snprintf(name, sizeof name, "%d", value);
        assert_int_equal(read_dataset(file, name), value);
    }
    must(H5Fclose(file));
}

static void closing_the_library_flushes_what_is_open(void **state)
{
    for (int round = 1; round <= 2; round++) {
        hid_t file = create_store(store_name("a.zarr"), NULL);
        hid_t type = must_id(H5Tcopy(H5T_NATIVE_INT));
        hid_t space = must_id(H5Screate(H5S_SCALAR));
        make_dataset(file, "g/data", round);
        must(H5Tcommit2(file, "type", type, DEFAULT, DEFAULT, DEFAULT));
        must(H5Acreate2(must_id(H5Dopen2(file, "g/data", DEFAULT)), "a", type, space, DEFAULT,
                        DEFAULT));
        must(H5Gopen2(file, "g", DEFAULT));
        must(H5close());

        file = open_store(store_name("a.zarr"), H5F_ACC_RDONLY, NULL);
        assert_int_equal(read_dataset(file, "g/data"), round);
        assert_int_equal(H5Aexists_by_name(file, "g/data", "a", DEFAULT), 1);
        must(H5Fclose(file));
    }
}

static void statistics_fill_a_structure_of_any_size(void **state)
{
    struct {
        H5zarr_stats_t known;
        uint64_t future;
    } before = {.future = 1}, after = {.known.retries = UINT64_MAX};
    must(H5zarr_get_stats(&before.known, sizeof before));
    assert_int_equal(before.future, 0);
    must(H5Fclose(create_store(store_name("a.zarr"), NULL)));
    must(H5zarr_get_stats(&after.known, sizeof after.known.requests));
    assert_true(after.known.requests > before.known.requests);
    assert_int_equal(after.known.retries, UINT64_MAX);
    must_fail(H5zarr_get_stats(NULL, 8), "H5zarr_get_stats");
}

AS_NATIVE(a_later_open_inherits_nothing_from_a_closed_one)
{
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    unsigned long first = number_of(at->file);
    hbool_t hint;
    must(H5Fget_mdc_config(at->file, &cache));
    size_t usual = cache.max_size;
    cache.max_size = usual / 2;
    must(H5Fset_mdc_config(at->file, &cache));
    must(H5Fset_dset_no_attrs_hint(at->file, true));
    must(H5Fget_dset_no_attrs_hint(at->file, &hint));
    note_result(hint);
    must(H5Fclose(at->file));

    cache.max_size = usual / 4;
    must(H5Pset_mdc_config(at->access, &cache));
    at->file = must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, at->access));
    must(H5Fget_mdc_config(at->file, &cache));
    must(H5Fget_dset_no_attrs_hint(at->file, &hint));
    note_result(cache.max_size);
    note_result(hint);
    note_result(number_of(at->file) == first);
}

static void read_at_close(void *value)
{
    hid_t file = H5Fopen(store_name("a.zarr"), H5F_ACC_RDONLY, DEFAULT);
    *(int *)value = read_dataset(file, "data");
    H5Fclose(file);
}

static void a_store_opens_while_the_library_closes(void **state)
{
    for (int round = 1; round <= 2; round++) {
        int value = 0;
        must(H5close());
        must(H5open());
        must(H5atclose(read_at_close, &value));
        hid_t file = create_store(store_name("a.zarr"), NULL);
        make_dataset(file, "data", round);
        must(H5Fclose(file));
        must(H5close());
        assert_int_equal(value, round);
    }
}

AS_NATIVE(a_page_buffer_is_checked_and_reads_back_in_whole_pages)
{
    hid_t paged = must_id(H5Pcreate(H5P_FILE_CREATE)), buffered = must_id(H5Pcopy(at->access));
    must(H5Pset_file_space_strategy(paged, H5F_FSPACE_STRATEGY_PAGE, false, 1));
    for (int variant = 0; variant < 4; variant++) {
        hid_t creation = variant & 2 ? paged : DEFAULT;
        must(H5Pset_page_buffer_size(buffered, variant & 1 ? 9000 : 100, 10, 20));
        note_result(H5Fclose(H5Fcreate(at->other_name, H5F_ACC_TRUNC, creation, buffered)));
        must(H5Fclose(must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, creation, at->access))));

        size_t size;
        unsigned shares[2];
        hid_t file = must_id(H5Fopen(at->other_name, H5F_ACC_RDONLY, buffered));
        hid_t kept = must_id(H5Fget_access_plist(file));
        must(H5Pget_page_buffer_size(kept, &size, &shares[0], &shares[1]));
        note("%zu bytes, %u%% and %u%%", size, shares[0], shares[1]);
        must(H5Pclose(kept) | H5Fclose(file));
    }
    must(H5Pclose(paged) | H5Pclose(buffered));
}

static void any_object_may_be_the_connectors_last_user(void **state)
{
    static const char *const last[] = {NULL, "g", "g/data"};
    restart_library(false);
    for (int i = 0; i < 3; i++) {
        hid_t file = create_store(store_name("a.zarr"), "");
        make_dataset(file, "g/data", i);
        hid_t object = last[i] ? must_id(H5Oopen(file, last[i], DEFAULT)) : 0;
        must(H5Fclose(file));
        if (object)
            must(H5Oclose(object));
        assert_int_equal(H5VLis_connector_registered_by_name(H5VL_ZARR_NAME), 0);
        file = open_store(store_name("a.zarr"), H5F_ACC_RDONLY, "");
        assert_int_equal(read_dataset(file, "g/data"), i);
        must(H5Fclose(file));
    }
    restart_library(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(two_opens_of_a_file_share_its_objects),
        scratch_test(a_file_open_for_reading_cannot_be_opened_for_writing),
        scratch_test(settings_of_an_open_file_read_back),
        scratch_test(objects_keep_their_file_open),
        scratch_test(the_close_degree_decides_about_open_objects),
        scratch_test(one_transfer_may_mix_stores_and_ordinary_files),
        scratch_test(index_lists_are_refused_for_an_ordinary_file),
        scratch_test(an_ordinary_file_may_be_open_with_and_without_the_connector),
        scratch_test(threads_open_and_write_one_store_at_once),
        scratch_test(closing_the_library_flushes_what_is_open),
        scratch_test(statistics_fill_a_structure_of_any_size),
        scratch_test(a_later_open_inherits_nothing_from_a_closed_one),
        scratch_test(a_store_opens_while_the_library_closes),
        scratch_test(a_page_buffer_is_checked_and_reads_back_in_whole_pages),
        scratch_test(any_object_may_be_the_connectors_last_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

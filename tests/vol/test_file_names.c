#include "scenario.h"

#include <H5VLzarr.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT H5P_DEFAULT

static void create(const char *name, hid_t access)
{
    must(H5Fclose(must_id(H5Fcreate(name, H5F_ACC_TRUNC, DEFAULT, access))));
}

static bool is_ordinary(const char *name)
{
    struct stat status;
    hid_t access = native_access();
    bool ordinary =
        stat(name, &status) == 0 && S_ISREG(status.st_mode) && H5Fis_accessible(name, access) > 0;
    must(H5Pclose(access));
    return ordinary;
}

static void a_missing_path_is_named(void **state)
{
    must_fail(H5Fopen("missing.zarr", H5F_ACC_RDONLY, DEFAULT), "No such file");
    must_fail(H5Fopen("missing.zarr", H5F_ACC_RDWR, DEFAULT), "missing.zarr");
    must_fail(H5Fcreate("missing/a.zarr", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "No such file");
    must_fail(H5Fdelete("missing.zarr", DEFAULT), "missing.zarr");
    assert_false(path_exists("missing.zarr") || path_exists("missing"));
}

static void a_directory_that_is_no_store_is_left_alone(void **state)
{
    assert_int_equal(mkdir("thesis", 0777), 0);
    write_file("thesis/draft.txt", "words", 5);
    must_fail(H5Fopen("thesis", H5F_ACC_RDWR, DEFAULT), "Zarr");
    must_fail(H5Fcreate("thesis", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "thesis");
    must_fail(H5Fcreate("thesis", H5F_ACC_EXCL, DEFAULT, DEFAULT), "thesis");
    must_fail(H5Fdelete("thesis", DEFAULT), "not an HDF5 file");
    assert_int_equal(H5Fis_accessible("thesis", DEFAULT), 0);
    assert_true(path_exists("thesis/draft.txt"));
    assert_false(path_exists("thesis/zarr.json"));
}

static void broken_metadata_is_named(void **state)
{
    static const char *const documents[] = {"", "{\"zarr_format\": 3,", "[]", "{}"};
    for (size_t i = 0; i < 4; i++) {
        hid_t file = create_store("a.zarr", NULL);
        make_dataset(file, "bad", 1);
        make_dataset(file, "good", 2);
        must(H5Fclose(file));
        write_file("a.zarr/bad/zarr.json", documents[i], strlen(documents[i]));
        file = open_store("a.zarr", H5F_ACC_RDONLY, NULL);
        int value;
        hid_t bad = must_id(H5Dopen2(file, "bad", DEFAULT));
        must_fail(H5Dread(bad, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, DEFAULT, &value), "/bad");
        must(H5Dclose(bad));
        assert_int_equal(read_dataset(file, "good"), 2);
        must(H5Fclose(file));
        write_file("a.zarr/zarr.json", documents[i], strlen(documents[i]));
        must_fail(H5Fopen("a.zarr", H5F_ACC_RDONLY, DEFAULT), i < 3 ? "zarr.json" : "zarr_format");
    }
}

static void a_misspelt_option_is_named_and_touches_nothing(void **state)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    must_fail(H5Pset_fapl_zarr(access, "treads=2"), "treads");
    must_fail(H5Pset_fapl_zarr(access, "chunks=big"), "big");
    must_fail(H5Pset_fapl_zarr(H5P_DEFAULT, NULL), "file access property list");

    hid_t connector = must_id(H5VLget_connector_id_by_name("zarr"));
    must(H5Pset_vol(access, connector, "cache=1M compresor=zstd"));
    must(H5Fclose(create_native("plain.h5")));
    must_fail(H5Fcreate("a.zarr", H5F_ACC_TRUNC, DEFAULT, access), "compresor");
    must_fail(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, access), "compresor");
    must_fail(H5Fopen("plain.h5", H5F_ACC_RDONLY, access), "compresor");
    assert_false(path_exists("a.zarr"));
    assert_true(is_ordinary("plain.h5"));
    must(H5VLclose(connector));
    must(H5Pclose(access));
}

static void truncating_replaces_only_what_is_closed(void **state)
{
    hid_t file = create_native("out.h5");
    make_dataset(file, "old", 1);
    must_fail(H5Fcreate("out.h5", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "already open");
    must(H5Fclose(file));
    must_fail(H5Fcreate("out.h5", H5F_ACC_EXCL, DEFAULT, DEFAULT), "errno = 17");
    assert_true(is_ordinary("out.h5"));

    for (int round = 0; round < 2; round++) {
        file = create_store("out.h5", NULL);
        assert_int_equal(H5Lexists(file, "old", DEFAULT), 0);
        make_dataset(file, "old", 1);
        must_fail(H5Fcreate("./out.h5/", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "open");
        must(H5Fclose(file));
    }
}

static void deleting_removes_either_kind(void **state)
{
    hid_t file = create_store("a.zarr", NULL);
    make_dataset(file, "g/data", 1);
    must(H5Fclose(file));
    must(H5Fclose(create_native("plain.h5")));
    write_file("notes.txt", "words", 5);
    must(H5Fdelete("a.zarr", DEFAULT));
    must(H5Fdelete("plain.h5", DEFAULT));
    must_fail(H5Fdelete("notes.txt", DEFAULT), "not an HDF5 file");
    assert_false(path_exists("a.zarr") || path_exists("plain.h5"));
    assert_true(path_exists("notes.txt"));
}

static void a_store_is_made_at_the_end_of_a_symbolic_link(void **state)
{
    assert_int_equal(mkdir("home", 0777) | mkdir("scratch", 0777), 0);
    write_file("scratch/old.h5", "words", 5);
    assert_int_equal(symlink("../scratch/old.h5", "home/old.h5"), 0);
    assert_int_equal(symlink("../scratch/new.h5", "home/new.h5"), 0);
    create("home/old.h5", DEFAULT);
    create("home/new.h5", DEFAULT);
    assert_true(path_exists("scratch/old.h5/zarr.json") && path_exists("scratch/new.h5/zarr.json"));
    must(H5Fdelete("home/old.h5", DEFAULT));
    assert_false(path_exists("home/old.h5"));
    assert_true(path_exists("scratch/old.h5/zarr.json"));
}

static void a_store_in_place_of_a_private_file_is_private(void **state)
{
    struct stat status;
    write_file("a.h5", "", 0);
    assert_int_equal(chmod("a.h5", 0600), 0);
    create("a.h5", DEFAULT);
    assert_int_equal(stat("a.h5", &status), 0);
    assert_int_equal(status.st_mode & (S_IFMT | 0777), S_IFDIR | 0700);
}

static void an_open_file_that_is_renamed_frees_its_name(void **state)
{
    const hid_t lists[] = {native_access(), DEFAULT};
    const char *const names[][2] = {{"a.h5", "b.h5"}, {"a.zarr", "b.zarr"}};
    for (int kind = 0; kind < 2; kind++) {
        const char *const *name = names[kind];
        hid_t renamed = must_id(H5Fcreate(name[0], H5F_ACC_TRUNC, DEFAULT, lists[kind]));
        make_dataset(renamed, "x", 1);
        assert_int_equal(rename(name[0], name[1]), 0);
        hid_t file = must_id(H5Fcreate(name[0], H5F_ACC_TRUNC, DEFAULT, lists[kind]));
        make_dataset(file, "x", 0);
        must(H5Fclose(file));
        for (int i = 0; i < 2; i++) {
            file = must_id(H5Fopen(name[i], H5F_ACC_RDONLY, lists[kind]));
            assert_int_equal(read_dataset(file, "x"), i);
            must(H5Fclose(file));
        }
        must_fail(H5Fcreate(name[1], H5F_ACC_TRUNC, DEFAULT, lists[kind]), "already open");
        must(H5Fclose(renamed));
    }
    assert_true(path_exists("b.zarr/x/zarr.json"));
    must(H5Pclose(lists[0]));
}

static void by_suffix_only_zarr_names_become_stores(void **state)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_fapl_zarr(access, "create=suffix"));
    create("was_store.h5", DEFAULT);
    static const char *const names[] = {"a.zarr",    "b c.zarr/",    "d.zarr.pid12.ncks.tmp",
                                        "a.zarr.h5", "was_store.h5", "zarr"};
    for (size_t i = 0; i < 6; i++)
        create(names[i], access);
    assert_true(path_exists("a.zarr/zarr.json") && path_exists("b c.zarr/zarr.json"));
    assert_true(path_exists("d.zarr.pid12.ncks.tmp/zarr.json"));
    assert_true(path_exists("was_store.h5/zarr.json"));
    assert_true(is_ordinary("a.zarr.h5") && is_ordinary("zarr"));
    must(H5Pclose(access));
}

static void other_drivers_make_ordinary_files(void **state)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_fapl_stdio(access));
    create("stdio.h5", access);
    must(H5Pset_fapl_core(access, 4096, true));
    create("core.zarr", access);
    must(H5Pset_fapl_family(access, 1 << 20, DEFAULT));
    create("family%d.h5", access);
    must(H5Fclose(must_id(H5Fopen("family%d.h5", H5F_ACC_RDONLY, access))));
    assert_true(path_exists("stdio.h5/zarr.json"));
    assert_true(is_ordinary("core.zarr") && is_ordinary("family0.h5"));
    must(H5Pclose(access));
}

static void a_temporary_file_of_nco_is_refused_beside_a_store(void **state)
{
    create("out.nc.pid4242.ncra.tmp", DEFAULT);
    create("out.nc", DEFAULT);
    must_fail(H5Fcreate("out.nc.pid77.ncks.tmp", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "--no_tmp_fl");
    assert_false(path_exists("out.nc.pid77.ncks.tmp"));
    create("out.nc.pid.ncks.tmp", DEFAULT);
    create("out.nc.pid77.ncks.tmp2", DEFAULT);
}

static void close_without_room(hid_t object, herr_t (*close)(hid_t))
{
    struct rlimit before, nothing;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    nothing = (struct rlimit){0, before.rlim_max};
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    must(H5Oset_comment(object, "waits for the flush"));

    must(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &nothing), 0);
    herr_t closed = close(object);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    check_failure(closed, "File too large", "the close", __FILE__, __LINE__);
}

static void a_close_that_cannot_write_fails_and_can_be_repeated(void **state)
{
    hid_t file = create_store("a.zarr", NULL);
    close_without_room(file, H5Fclose);
    must(H5Fclose(file));
    file = open_store("a.zarr", H5F_ACC_RDONLY, NULL);
    assert_int_equal(H5Oget_comment(file, NULL, 0), strlen("waits for the flush"));
    must(H5Fclose(file));
}

static void a_failed_close_of_the_last_dataset_leaves_the_store_free(void **state)
{
    hid_t file = create_store("a.zarr", NULL);
    make_dataset(file, "data", 1);
    hid_t dataset = must_id(H5Dopen2(file, "data", DEFAULT));
    must(H5Fclose(file));
    close_without_room(dataset, H5Dclose);
    must(H5Fclose(create_store("a.zarr", NULL)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_missing_path_is_named),
        scratch_test(a_directory_that_is_no_store_is_left_alone),
        scratch_test(broken_metadata_is_named),
        scratch_test(a_misspelt_option_is_named_and_touches_nothing),
        scratch_test(truncating_replaces_only_what_is_closed),
        scratch_test(deleting_removes_either_kind),
        scratch_test(a_store_is_made_at_the_end_of_a_symbolic_link),
        scratch_test(a_store_in_place_of_a_private_file_is_private),
        scratch_test(an_open_file_that_is_renamed_frees_its_name),
        scratch_test(by_suffix_only_zarr_names_become_stores),
        scratch_test(other_drivers_make_ordinary_files),
        scratch_test(a_temporary_file_of_nco_is_refused_beside_a_store),
        scratch_test(a_close_that_cannot_write_fails_and_can_be_repeated),
        scratch_test(a_failed_close_of_the_last_dataset_leaves_the_store_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

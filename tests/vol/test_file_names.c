#include "scenario.h"

#include "storage/kv/resolver/resolver.h"

#include <H5VLzarr.h>
#include <fcntl.h>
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

/* 'd' for a store that is a directory, 'z' for one that is one file. */
static char container_of(const char *name)
{
    struct stat status;
    assert_true(store_has_key(name, "zarr.json"));
    assert_int_equal(stat(name, &status), 0);
    return S_ISDIR(status.st_mode) ? 'd' : 'z';
}

static hid_t access_with(const char *options)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_fapl_zarr(access, options));
    return access;
}

static char created_as(const char *name, const char *options)
{
    hid_t access = access_with(options);
    create(name, access);
    must(H5Pclose(access));
    return container_of(name);
}

static void assert_not_created(const char *name, const char *options, const char *cause)
{
    hid_t access = access_with(options);
    must_fail(H5Fcreate(name, H5F_ACC_TRUNC, DEFAULT, access), cause);
    must(H5Pclose(access));
}

static void the_name_chooses_the_container(void **state)
{
    static const char *const files[] = {"a.h5",
                                        "tmpab12",
                                        "zarr",
                                        "a.zarr.zip",
                                        "a.ozx",
                                        "a.zarray",
                                        "in.zarr.d/a",
                                        "b.nc.pid1.ncks.tmp",
                                        "b.zarr.zip.pid1.ncks.tmp"};
    static const char *const directories[] = {"a.zarr",     "c.h5/",    "c.zip/",
                                              "a.zarr.tmp", "empty.nc", "b.zarr.pid1.ncks.tmp"};
    assert_int_equal(mkdir("in.zarr.d", 0777) | mkdir("empty.nc", 0777), 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_int_equal(created_as(files[i], NULL), 'z');
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        assert_int_equal(created_as(directories[i], NULL), 'd');
}

static void the_option_overrides_the_name(void **state)
{
    assert_int_equal(created_as("a.zarr", "container=zip"), 'z');
    assert_int_equal(created_as("a.zip", "container=directory"), 'd');
    assert_int_equal(created_as("a.h5", NULL), 'z');
    assert_int_equal(created_as("a.h5", "container=directory"), 'd');
    assert_int_equal(created_as("a.zarr", NULL), 'd');
    assert_not_created("s3://bucket/a.zip", "container=zip", "needs a local name");
    assert_not_created("b.h5/", "container=zip", "b.h5/");
    assert_false(path_exists("b.h5"));
}

static void one_file_never_replaces_a_directory(void **state)
{
    hid_t file = create_store("a.h5", "container=directory");
    make_dataset(file, "x", 1);
    must(H5Fclose(file));
    assert_not_created("a.h5", "", "container=directory");
    assert_not_created("a.h5", "container=zip", "container=directory");
    must_fail(H5Fcreate("a.h5", H5F_ACC_EXCL, DEFAULT, DEFAULT), "errno = 17");
    file = open_store("a.h5", H5F_ACC_RDWR, "container=zip");
    assert_int_equal(read_dataset(file, "x"), 1);
    must(H5Fclose(file));
    assert_int_equal(mkdir("empty.zip", 0777), 0);
    assert_not_created("empty.zip", "", "Is a directory");
}

static void links_and_pointer_files_go_by_their_targets(void **state)
{
    error_report error;
    assert_int_equal(created_as("old", "container=directory"), 'd');
    assert_int_equal(symlink("a.zarr", "a.h5") | symlink("b", "b.zarr"), 0);
    assert_int_equal(resolver_write_pointer("c.h5", "c.zarr", &error) |
                         resolver_write_pointer("d.zarr", "d", &error) |
                         resolver_write_pointer("old.nc", "old", &error),
                     0);
    for (int round = 0; round < 2; round++) {
        static const char *const names[] = {"a.h5", "b.zarr", "c.h5", "d.zarr", "old.nc"};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            create(names[i], DEFAULT);
        assert_true(container_of("a.zarr") == 'd' && container_of("b") == 'd');
        assert_true(container_of("c.zarr") == 'd' && container_of("old") == 'd');
        assert_int_equal(container_of("d"), 'z');
    }
    must(H5Fdelete("d.zarr", DEFAULT));
    assert_false(path_exists("d.zarr") || path_exists("d"));
}

static void an_archive_with_no_root_is_no_store(void **state)
{
    create("a.h5", DEFAULT);
    assert_int_equal(H5Fis_accessible("a.h5", DEFAULT), 1);
    store_remove_key("a.h5", "zarr.json");
    assert_int_equal(H5Fis_accessible("a.h5", DEFAULT), 0);
    must_fail(H5Fdelete("a.h5", DEFAULT), "not an HDF5 file");
    assert_true(path_exists("a.h5"));
    assert_int_equal(created_as("a.h5", NULL), 'z');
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
    assert_not_created("thesis", "container=directory", "is not empty");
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
        must_fail(H5Fcreate("./out.h5", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "already open");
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
    assert_true(container_of("scratch/old.h5") == 'z' && container_of("scratch/new.h5") == 'z');
    assert_int_equal(created_as("home/old.h5", "container=directory"), 'd');
    must(H5Fdelete("home/old.h5", DEFAULT));
    assert_false(path_exists("home/old.h5"));
    assert_true(path_exists("scratch/old.h5/zarr.json"));
}

static void a_store_in_place_of_a_private_file_is_private(void **state)
{
    struct stat status;
    write_file("a.h5", "", 0);
    assert_int_equal(chmod("a.h5", 0600), 0);
    assert_int_equal(created_as("a.h5", "container=directory"), 'd');
    assert_int_equal(stat("a.h5", &status), 0);
    assert_int_equal(status.st_mode & (S_IFMT | 0777), S_IFDIR | 0700);
}

static void an_open_file_that_is_renamed_frees_its_name(void **state)
{
    const hid_t lists[] = {native_access(), DEFAULT, DEFAULT};
    const char *const names[][2] = {{"a.h5", "b.h5"}, {"a.zarr", "b.zarr"}, {"a.nc", "b.nc"}};
    for (int kind = 0; kind < 3; kind++) {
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

static void by_suffix_only_names_of_stores_become_stores(void **state)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_fapl_zarr(access, "create=suffix"));
    create("was_store.h5", DEFAULT);
    static const char *const names[] = {"a.zarr",     "b c.zarr/",    "d.zarr.pid12.ncks.tmp",
                                        "a.zarr.h5",  "was_store.h5", "zarr",
                                        "a.zarr.zip", "a.ozx"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        create(names[i], access);
    assert_true(path_exists("a.zarr/zarr.json") && path_exists("b c.zarr/zarr.json"));
    assert_true(path_exists("d.zarr.pid12.ncks.tmp/zarr.json"));
    assert_true(container_of("a.zarr.zip") == 'z' && container_of("a.ozx") == 'z');
    assert_int_equal(container_of("was_store.h5"), 'z');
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
    assert_int_equal(container_of("stdio.h5"), 'z');
    assert_true(is_ordinary("core.zarr") && is_ordinary("family0.h5"));
    must(H5Pclose(access));
}

static void a_temporary_file_of_nco_is_refused_beside_a_directory(void **state)
{
    create("out.nc.pid4242.ncra.tmp", DEFAULT);
    create("out.nc", DEFAULT);
    create("out.nc.pid78.ncks.tmp", DEFAULT);
    assert_int_equal(created_as("out.nc", "container=directory"), 'd');
    must_fail(H5Fcreate("out.nc.pid77.ncks.tmp", H5F_ACC_TRUNC, DEFAULT, DEFAULT), "--no_tmp_fl");
    assert_false(path_exists("out.nc.pid77.ncks.tmp"));
    create("out.nc.pid.ncks.tmp", DEFAULT);
    create("out.nc.pid77.ncks.tmp2", DEFAULT);
}

static void close_without_room(hid_t object, herr_t (*close_object)(hid_t))
{
    struct rlimit before, nothing;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    nothing = (struct rlimit){0, before.rlim_max};
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);

    must(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &nothing), 0);
    herr_t closed = close_object(object);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    check_failure(closed, "File too large", "the close", __FILE__, __LINE__);
}

static void a_close_that_cannot_write_fails_and_can_be_repeated(void **state)
{
    hid_t file = create_store("a.zarr", NULL);
    must(H5Oset_comment(file, "waits for the flush"));
    close_without_room(file, H5Fclose);
    must(H5Fclose(file));
    file = open_store("a.zarr", H5F_ACC_RDONLY, NULL);
    assert_int_equal(H5Oget_comment(file, NULL, 0), strlen("waits for the flush"));
    must(H5Fclose(file));
}

static void a_failure_to_compact_one_file_fails_the_close(void **state)
{
    hid_t file = create_store("a.h5", NULL);
    make_dataset(file, "data", 1);
    must(H5Fflush(file, H5F_SCOPE_LOCAL));
    /* The flush leaves the close nothing else to write, and from here on no write succeeds. */
    int *descriptor, read_only = open("a.h5", O_RDONLY);
    must(H5Fget_vfd_handle(file, DEFAULT, (void **)&descriptor));
    int writable = dup(*descriptor);
    assert_true(dup2(read_only, *descriptor) >= 0);
    must_fail(H5Fclose(file), "Bad file descriptor");
    assert_true(dup2(writable, *descriptor) >= 0);
    assert_int_equal(close(writable) | close(read_only), 0);
    must(H5Fclose(file));
    file = open_store("a.h5", H5F_ACC_RDONLY, NULL);
    assert_int_equal(read_dataset(file, "data"), 1);
    must(H5Fclose(file));
}

static void a_failed_close_of_the_last_dataset_leaves_the_store_free(void **state)
{
    hid_t file = create_store("a.zarr", NULL);
    make_dataset(file, "data", 1);
    hid_t dataset = must_id(H5Dopen2(file, "data", DEFAULT));
    must(H5Fclose(file));
    must(H5Oset_comment(dataset, "waits for the flush"));
    close_without_room(dataset, H5Dclose);
    must(H5Fclose(create_store("a.zarr", NULL)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_name_chooses_the_container),
        scratch_test(the_option_overrides_the_name),
        scratch_test(one_file_never_replaces_a_directory),
        scratch_test(links_and_pointer_files_go_by_their_targets),
        scratch_test(an_archive_with_no_root_is_no_store),
        scratch_test(a_missing_path_is_named),
        scratch_test(a_directory_that_is_no_store_is_left_alone),
        scratch_test(broken_metadata_is_named),
        scratch_test(a_misspelt_option_is_named_and_touches_nothing),
        scratch_test(truncating_replaces_only_what_is_closed),
        scratch_test(deleting_removes_either_kind),
        scratch_test(a_store_is_made_at_the_end_of_a_symbolic_link),
        scratch_test(a_store_in_place_of_a_private_file_is_private),
        scratch_test(an_open_file_that_is_renamed_frees_its_name),
        scratch_test(by_suffix_only_names_of_stores_become_stores),
        scratch_test(other_drivers_make_ordinary_files),
        scratch_test(a_temporary_file_of_nco_is_refused_beside_a_directory),
        scratch_test(a_close_that_cannot_write_fails_and_can_be_repeated),
        scratch_test(a_failure_to_compact_one_file_fails_the_close),
        scratch_test(a_failed_close_of_the_last_dataset_leaves_the_store_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

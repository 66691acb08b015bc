#include "storage/zarr/root.h"

#include "kv_helpers.h"

static error_report error;

static void assert_root(kv_store *store, zarr_root_mode mode, int format, const char *title,
                        bool has_entries)
{
    zarr_root root;
    assert_int_equal(zarr_root_read(store, mode, &root, &error), 0);
    assert_int_equal(root.format, format);
    assert_string_equal(json_text(json_get(json_get(root.node.document, "attributes"), "title")),
                        title);
    assert_int_equal(root.entries != NULL, has_entries);
    assert_int_equal(root.has_version, format == 3 || has_entries);
    zarr_root_clear(&root);
}

static void attributes_alone_make_no_store(void **state)
{
    kv_store *store = open_writable(local_name("a.zarr"));
    zarr_root root;
    bool exists = true;
    put_text(store, ".zattrs", "{}");
    assert_int_equal(zarr_root_read(store, ZARR_ROOT_TRUST_ENTRIES, &root, &error), 0);
    assert_int_equal(root.format, 0);
    assert_int_equal(zarr_root_exists(store, &exists, &error), 0);
    assert_false(exists);
    put_text(store, ".zarray", "{}");
    assert_int_equal(zarr_root_exists(store, &exists, &error), 0);
    assert_true(exists);
    zarr_root_clear(&root);
    assert_int_equal(kv_close(store, &error), 0);
}

static void format_2_takes_the_root_from_entries_only_when_they_are_trusted(void **state)
{
    kv_store *store = open_writable(local_name("a.zarr"));
    put_text(store, ".zgroup", "{\"zarr_format\":2}");
    put_text(store, ".zattrs", "{\"title\":\"own\"}");
    assert_root(store, ZARR_ROOT_TRUST_ENTRIES, 2, "own", false);
    put_text(store, ".zmetadata",
             "{\"zarr_consolidated_format\":1,\"metadata\":{"
             "\".zgroup\":{\"zarr_format\":2},\".zattrs\":{\"title\":\"entry\"}}}");
    assert_root(store, ZARR_ROOT_ALONE, 2, "own", false);
    assert_root(store, ZARR_ROOT_WITH_ENTRIES, 2, "own", true);
    assert_root(store, ZARR_ROOT_TRUST_ENTRIES, 2, "entry", true);
    assert_int_equal(kv_close(store, &error), 0);
}

static void format_3_wins_even_when_damaged(void **state)
{
    kv_store *store = open_writable(local_name("a.zarr"));
    zarr_root root;
    put_text(store, ".zgroup", "{\"zarr_format\":2}");
    put_text(store, "zarr.json",
             "{\"zarr_format\":3,\"attributes\":{\"title\":\"three\"},\"consolidated_metadata\":"
             "{\"kind\":\"inline\",\"must_understand\":false,\"metadata\":{}}}");
    assert_root(store, ZARR_ROOT_ALONE, 3, "three", false);
    assert_root(store, ZARR_ROOT_WITH_ENTRIES, 3, "three", true);
    put_text(store, "zarr.json", "{");
    assert_int_equal(zarr_root_read(store, ZARR_ROOT_ALONE, &root, &error), 0);
    assert_int_equal(root.format, 3);
    assert_contains(root.node.damage, "zarr.json");
    zarr_root_clear(&root);
    assert_int_equal(kv_close(store, &error), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(attributes_alone_make_no_store),
        scratch_test(format_2_takes_the_root_from_entries_only_when_they_are_trusted),
        scratch_test(format_3_wins_even_when_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* netCDF's view lies on top of the nodes, and looking at either changes nothing. */
#include "common/stats.h"
#include "model_helpers.h"
#include "storage/model/load/load.h"

#include <stdlib.h>

#define ARRAY(fields)                                                                              \
    "{\"zarr_format\":3,\"node_type\":\"array\",\"shape\":[6],\"data_type\":\"uint8\","            \
    "\"fill_value\":0,\"chunk_key_encoding\":{\"name\":\"default\"},\"codecs\":[\"bytes\"],"       \
    "\"chunk_grid\":{\"name\":\"regular\",\"configuration\":{\"chunk_shape\":[6]}}," fields "}"

static model_file *open_foreign_store(void)
{
    store_write_key(STORE, "zarr.json", "{\"zarr_format\":3,\"node_type\":\"group\"}");
    store_write_key(STORE, "named/zarr.json", ARRAY("\"dimension_names\":[\"time\"]"));
    store_write_key(STORE, "padded/zarr.json",
                    ARRAY("\"hdf5\":{\"must_understand\":false,\"configuration\":{\"version\":1,"
                          "\"padded\":{\"extent\":[4],\"shape\":[6]}}}"));
    return open_model(STORE, true);
}

static void loading_nodes_adds_no_scale_and_reads_no_chunk(void **state)
{
    model_file *file = open_foreign_store();
    assert_int_equal(links_verify(file->root, &model_error), 0);
    assert_int_equal(group_link_count(file->root), 2);
    const model_object *padded = group_get(file->root, "padded")->owned;
    assert_null(padded->dataset->chunks);
    assert_int_equal(model_dataset_space(padded)->extent[0], 6);

    assert_links(file->root, "named padded time ");
    assert_int_equal(member(file->root, "time")->form, FORM_SYNTHETIC);
    assert_int_equal(model_dataset_space(member(file->root, "padded"))->extent[0], 4);
    close_model(file);
}

static void padding_that_another_program_has_used_is_shown(void **state)
{
    model_file *file = open_foreign_store();
    store_write_key(STORE, "padded/c/0", "123456");
    assert_int_equal(model_dataset_space(member(file->root, "padded"))->extent[0], 6);
    close_model(file);
}

static void reference_to_a_synthetic_scale_resolves_in_a_fresh_open(void **state)
{
    model_file *file = open_foreign_store();
    model_target target;
    model_object *scale = NULL;
    assert_int_equal(model_target_of(member(file->root, "time"), &target, &model_error), 0);
    close_model(file);

    file = open_model(STORE, false);
    assert_int_equal(model_target_resolve(file, &target, &scale, &model_error), 0);
    assert_ptr_equal(scale, member(file->root, "time"));
    model_object_release(scale);
    free(target.path);
    close_model(file);
}

static void looking_at_everything_leaves_nothing_to_write(void **state)
{
    static const char *const names[] = {"time", "named", "padded"};
    model_file *file = open_foreign_store();
    uint64_t written = stats_get(STATS_BYTES_WRITTEN);
    size_t attributes = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        model_object *dataset = member(file->root, names[i]);
        size_t count = 0;
        assert_int_equal(model_attribute_count(dataset, &count, &model_error), 0);
        attributes += count;
    }
    assert_int_equal(first_element(member(file->root, "padded")), 0);
    /* The scale's class, name, ID and users, and the array's list of scales. */
    assert_int_equal(attributes, 5);
    assert_int_equal(file->changed_count, 0);
    close_model(file);
    assert_int_equal(stats_get(STATS_BYTES_WRITTEN), written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(loading_nodes_adds_no_scale_and_reads_no_chunk),
        scratch_test(padding_that_another_program_has_used_is_shown),
        scratch_test(reference_to_a_synthetic_scale_resolves_in_a_fresh_open),
        scratch_test(looking_at_everything_leaves_nothing_to_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Each state of an object's life, beside what the store holds in it. */
#include "model_helpers.h"

#include <stdio.h>
#include <stdlib.h>

#define GROUP "{\"zarr_format\":3,\"node_type\":\"group\"}"

static void dataset_is_invisible_until_its_commit(void **state)
{
    model_file *file = create_model(STORE);
    model_object *group = add_group(file->root, "g");
    model_object *dataset = add_dataset(group, "x", 100000);
    assert_int_equal(group->life, LIFE_NEW);
    assert_int_equal(dataset->life, LIFE_NEW);
    assert_false(path_exists("a.zarr/g") || store_has_key(STORE, "g/zarr.json"));

    fill_dataset(dataset, 100000, 7);
    assert_int_equal(group->life, LIFE_RESERVED);
    assert_int_equal(dataset->life, LIFE_STAGED);
    assert_true(store_has_key(STORE, "g/zarr.json"));
    assert_false(path_exists("a.zarr/g/x") || store_has_key(STORE, "g/x/zarr.json"));

    flush_model(file);
    assert_int_equal(group->life, LIFE_STORED);
    assert_int_equal(dataset->life, LIFE_STORED);
    assert_true(store_has_key(STORE, "g/x/zarr.json") && store_has_key(STORE, "g/x/c/12"));
    assert_int_equal(first_element(dataset), 7);
    close_model(file);
}

static void deleting_a_staged_dataset_leaves_no_key(void **state)
{
    model_file *file = create_model(STORE);
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    fill_dataset(add_dataset(file->root, "x", 100000), 100000, 7);
    assert_int_equal(model_link_delete(file->root, "x", &model_error), 0);
    assert_int_equal(kv_run(file->store, &list), KV_OK);
    assert_int_equal(list.listing.count, 1);
    assert_string_equal(list.listing.entries[0].name, "zarr.json");
    kv_request_free(&list);
    close_model(file);
}

static void unlinked_dataset_is_stored_again_when_it_is_linked(void **state)
{
    model_file *file = create_model(STORE);
    model_object *dataset = model_object_retain(add_dataset(file->root, "x", 10));
    fill_dataset(dataset, 10, 7);
    flush_model(file);
    assert_int_equal(model_link_delete(file->root, "x", &model_error), 0);
    assert_int_equal(dataset->life, LIFE_UNLINKED);
    assert_false(store_has_key(STORE, "x/zarr.json") || store_has_key(STORE, "x/c/0"));

    model_place place = {file->root, "y", false};
    assert_int_equal(model_link_create_hard(&place, dataset, &model_error), 0);
    flush_model(file);
    assert_int_equal(dataset->life, LIFE_STORED);
    model_object_release(dataset);
    close_model(file);

    file = open_model(STORE, false);
    assert_links(file->root, "y ");
    assert_int_equal(first_element(member(file->root, "y")), 7);
    close_model(file);
}

static void write_behind_commits_and_unloads_early_datasets(void **state)
{
    model_file *file = create_model(STORE);
    model_object *datasets[4 * WRITE_BEHIND_BATCH];
    for (size_t i = 0; i < COUNT_OF(datasets); i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "d%zu", i);
        datasets[i] = add_dataset(file->root, name, 10);
        fill_dataset(datasets[i], 10, (uint8_t)(i + 1));
    }
    assert_int_equal(datasets[0]->life, LIFE_UNLOADED);
    assert_int_equal(datasets[40]->life, on_zips() ? LIFE_UNLOADED : LIFE_COMMITTING);
    assert_int_equal(datasets[100]->life, LIFE_STAGED);

    assert_int_equal(first_element(member(file->root, "d0")), 1);
    assert_int_equal(first_element(member(file->root, "d40")), 41);
    assert_int_equal(datasets[0]->life, LIFE_STORED);
    assert_int_equal(datasets[40]->life, LIFE_STORED);
    close_model(file);
}

static void second_creator_fails_and_leaves_the_first_ones_keys(void **state)
{
    model_file *file = create_model(STORE);
    model_object *dataset = add_dataset(file->root, "x", 10);
    gather_array *chunks = NULL;
    fill_dataset(dataset, 10, 7);
    store_write_key(STORE, "x/zarr.json", GROUP);
    assert_int_equal(model_file_flush(file, &model_error), -1);
    assert_contains(model_error.message, "cannot store /x: another program has created");
    assert_int_equal(dataset->life, LIFE_FAILED);
    assert_int_equal(model_dataset_chunks(dataset, false, &chunks, &model_error), -1);

    assert_int_equal(model_link_delete(file->root, "x", &model_error), 0);
    close_model(file);
    char *kept = store_read_key(STORE, "x/zarr.json", NULL);
    assert_string_equal(kept, GROUP);
    free(kept);
}

static void implicit_group_gets_a_document_when_it_changes(void **state)
{
    store_write_key(STORE, "zarr.json", GROUP);
    store_write_key(STORE, "g/h/zarr.json", GROUP);
    model_file *file = open_model(STORE, true);
    assert_links(file->root, "g ");
    model_object *implicit = member(file->root, "g");
    assert_int_equal(implicit->life, LIFE_IMPLICIT);

    add_attribute(implicit, "note", 1);
    flush_model(file);
    assert_int_equal(implicit->life, LIFE_STORED);
    assert_true(store_has_key(STORE, "g/zarr.json"));
    close_model(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(dataset_is_invisible_until_its_commit),
        scratch_test(deleting_a_staged_dataset_leaves_no_key),
        scratch_test(unlinked_dataset_is_stored_again_when_it_is_linked),
        scratch_test(write_behind_commits_and_unloads_early_datasets),
        scratch_test(second_creator_fails_and_leaves_the_first_ones_keys),
        scratch_test(implicit_group_gets_a_document_when_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

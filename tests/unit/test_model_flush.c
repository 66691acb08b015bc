/* A flush has an outcome for each object. A file where a directory belongs makes chunks fail. */
#include "model_helpers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool key_has(const char *key, const char *part)
{
    char *text = store_read_key(STORE, key, NULL);
    bool has = strstr(text, part) != NULL;
    free(text);
    return has;
}

/* Gives a stored dataset of 10 elements, whose chunks cannot be written. */
static model_object *add_blocked(model_file *file, const char *name)
{
    char key[64];
    model_object *dataset = add_dataset(file->root, name, 10);
    flush_model(file);
    (void)snprintf(key, sizeof key, "%s/c", name);
    store_write_key(STORE, key, "");
    return dataset;
}

static void failed_chunk_costs_only_itself_and_is_tried_again(void **state)
{
    model_file *file = create_model(STORE);
    model_object *blocked = add_blocked(file, "blocked");
    fill_dataset(blocked, 3, 7);
    add_attribute(blocked, "own_note", 1);
    fill_dataset(add_dataset(add_group(file->root, "g"), "new", 10), 10, 8);

    assert_int_equal(model_file_flush(file, &model_error), -1);
    assert_contains(model_error.message, "cannot store /blocked: ");
    assert_null(strstr(model_error.message, "either"));
    assert_true(path_exists("a.zarr/g/new/c/0"));
    assert_true(path_exists("a.zarr/g/new/zarr.json"));
    assert_true(key_has("blocked/zarr.json", "own_note"));

    assert_int_equal(unlink("a.zarr/blocked/c"), 0);
    close_model(file);
    file = open_model(STORE, false);
    assert_int_equal(first_element(member(file->root, "blocked")), 7);
    close_model(file);
}

static void grown_shape_waits_for_its_chunks(void **state)
{
    model_file *file = create_model(STORE);
    model_object *blocked = add_blocked(file, "x");
    assert_int_equal(model_dataset_resize(blocked, &(uint64_t){20}, &model_error), 0);
    fill_dataset(blocked, 15, 7);
    assert_int_equal(model_file_flush(file, &model_error), -1);
    assert_true(key_has("x/zarr.json", "\"shape\":[10]"));

    assert_int_equal(unlink("a.zarr/x/c"), 0);
    close_model(file);
    assert_true(key_has("x/zarr.json", "\"shape\":[20]"));
}

static void error_names_what_was_not_stored_and_counts_the_rest(void **state)
{
    model_file *file = create_model(STORE);
    model_object *blocked[40];
    for (size_t i = 0; i < COUNT_OF(blocked); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "eighteen_letters%02zu", i);
        blocked[i] = add_blocked(file, name);
    }
    for (size_t i = 0; i < COUNT_OF(blocked); i++)
        fill_dataset(blocked[i], 3, 7);
    assert_int_equal(model_file_release(file, &model_error), -1);

    int named = 0;
    const char *list = strstr(model_error.message, "; not stored either: /");
    assert_non_null(list);
    for (const char *at = list; (at = strchr(at + 1, '/'));)
        named++;
    assert_int_equal(1 + named + strtol(strstr(list, " and ") + 5, NULL, 10), COUNT_OF(blocked));
}

static void members_of_a_refused_group_are_reported_once(void **state)
{
    close_model(create_model(STORE));
    store_write_key(STORE, "g", "a user's file");
    model_file *file = open_model(STORE, true);
    add_dataset(add_group(file->root, "g"), "x", 10);
    add_dataset(file->root, "fine", 10);
    assert_int_equal(model_file_flush(file, &model_error), -1);
    assert_contains(model_error.message, "g is in the way");
    assert_contains(model_error.message, "/g/x");
    assert_true(path_exists("a.zarr/fine/zarr.json"));
    close_model(file);
}

/* The store is too large for its consolidated metadata to be rebuilt at every flush. */
static void flush_after_only_a_delete_keeps_the_other_entries(void **state)
{
    model_file *file = create_model(STORE);
    for (int i = 0; i < 100; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "g%d", i);
        add_group(file->root, name);
    }
    close_model(file);
    file = open_model(STORE, true);
    assert_int_equal(model_link_delete(file->root, "g0", &model_error), 0);
    close_model(file);
    assert_false(key_has("zarr.json", "\"g0\""));
    assert_true(key_has("zarr.json", "\"g99\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        directory_test(failed_chunk_costs_only_itself_and_is_tried_again),
        directory_test(grown_shape_waits_for_its_chunks),
        directory_test(error_names_what_was_not_stored_and_counts_the_rest),
        directory_test(members_of_a_refused_group_are_reported_once),
        scratch_test(flush_after_only_a_delete_keeps_the_other_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

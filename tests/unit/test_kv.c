/* What every store must do. Each test runs on a directory, in a zip archive, in memory, on a store
 * that holds its writes back, or else in a bucket when VOL_ZARR_TEST_URL names one. */
#include "common/runtime.h"
#include "kv_helpers.h"
#include "kv_memory.h"
#include "storage/kv/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *const metadata_names[] = {"zarr.json", NULL};
static int descriptors_at_start;
static kv_store *draft; /* which no other process sees */

static void a_put_is_read_back_and_replaced(void **state)
{
    byte_view parts[] = {text_view("ab"), text_view(""), text_view("cde")};
    kv_request put = {.operation = KV_PUT, .key = "a/b/c", .parts = parts, .part_count = 3};
    assert_int_equal(kv_run(*state, &put), KV_OK);
    assert_object(*state, "a/b/c", "abcde");
    put_text(*state, "a/b/c", "");
    assert_object(*state, "a/b/c", "");
}

static void puts_that_go_together_each_have_their_own_outcome(void **state)
{
    enum {
        COUNT = 300
    };
    static kv_request puts[COUNT];
    static char keys[COUNT][16];
    kv_request *list[COUNT];
    byte_view parts[COUNT][2];
    put_each(*state, (const char *const[]){"k/5", "k/6", NULL});
    for (size_t i = 0; i < COUNT; i++) {
        (void)snprintf(keys[i], sizeof keys[i], "k/%zu", i);
        parts[i][0] = text_view("k");
        parts[i][1] = text_view(keys[i] + 1 + (i == 5 || i == 6));
        puts[i] = (kv_request){KV_PUT, keys[i], i % 2 ? KV_ALWAYS : KV_IF_ABSENT, .parts = parts[i],
                               .part_count = 2};
        list[i] = &puts[i];
    }
    kv_put_all(*state, list, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(puts[i].status, i == 6 ? KV_CONFLICT : KV_OK);
        assert_object(*state, keys[i], i == 5 ? "k5" : keys[i]);
    }
    puts[9].condition = KV_IF_VERSION;
    assert_int_equal(kv_run(*state, &puts[9]), KV_OK);
}

static void an_object_too_large_for_one_request_is_read_back(void **state)
{
    const size_t count = 8500001, size = count * sizeof(uint64_t), cut = 20000003;
    uint64_t *values = malloc(size), seed = 1;
    assert_non_null(values);
    for (size_t i = 0; i < count; i++)
        values[i] = random_next(&seed);
    byte_view parts[] = {{(uint8_t *)values, cut}, {(uint8_t *)values + cut, size - cut}};
    kv_request request = {KV_PUT, "k", KV_IF_ABSENT, .parts = parts, .part_count = 2};
    assert_int_equal(kv_run(*state, &request), KV_OK);
    request.operation = KV_GET;
    request.condition = KV_IF_VERSION;
    assert_int_equal(kv_run(*state, &request), KV_OK);
    assert_int_equal(request.body.size, size);
    assert_int_equal(memcmp(request.body.data, values, size), 0);
    kv_request_free(&request);
    free(values);
}

static void a_missing_key_is_absent(void **state)
{
    assert_object(*state, "nothing", NULL);
    put_text(*state, "a/b", "x");
    assert_object(*state, "a", NULL);
    assert_object(*state, "a/b/c", NULL);
    assert_int_equal(kv_run(*state, &(kv_request){.operation = KV_STAT, .key = "b"}), KV_ABSENT);
    assert_int_equal(kv_run(*state, &(kv_request){.operation = KV_DELETE, .key = "b/c"}), KV_OK);
}

static void assert_range(kv_store *store, kv_operation operation, uint64_t offset, uint64_t limit,
                         const char *expected, uint64_t object_size)
{
    kv_request get = {.operation = operation, .key = "k", .offset = offset, .limit = limit};
    assert_int_equal(kv_run(store, &get), KV_OK);
    assert_int_equal(get.body.size, strlen(expected));
    assert_memory_equal(get.body.size ? get.body.data : (uint8_t *)"", expected, get.body.size);
    assert_int_equal(get.object_size, object_size);
    kv_request_free(&get);
}

static void ranges_stop_where_the_object_ends(void **state)
{
    put_text(*state, "k", "0123456789");
    assert_range(*state, KV_GET_RANGE, 2, 3, "234", 10);
    assert_range(*state, KV_GET_RANGE, 8, 5, "89", 10);
    assert_range(*state, KV_GET_RANGE, 8, UINT64_MAX, "89", 10);
    assert_range(*state, KV_GET_RANGE, 10, 5, "", 10);
    assert_range(*state, KV_GET_RANGE, 3, 0, "", 10);
    assert_range(*state, KV_GET_SUFFIX, 0, 4, "6789", 10);
    assert_range(*state, KV_GET_SUFFIX, 0, 40, "0123456789", 10);
    assert_range(*state, KV_STAT, 0, 0, "", 10);
    put_text(*state, "k", "");
    assert_range(*state, KV_GET_SUFFIX, 0, 4, "", 0);
    assert_range(*state, KV_GET_RANGE, 0, 4, "", 0);
}

static void an_object_past_the_limit_is_refused(void **state)
{
    put_text(*state, "big", "0123456789");
    kv_request get = {.operation = KV_GET, .key = "big", .limit = 9};
    assert_int_equal(kv_run(*state, &get), KV_FAILED);
    assert_contains(get.error.message, "big");
    assert_contains(get.error.message, kv_location(*state));
    assert_contains(get.error.message, "limit");
    get.limit = 10;
    assert_int_equal(kv_run(*state, &get), KV_OK);
    kv_request_free(&get);
}

static kv_status put_if(kv_store *store, kv_condition condition, kv_version *version,
                        const char *text)
{
    byte_view part = text_view(text);
    kv_request put = {.operation = KV_PUT, .key = "d/k", .parts = &part, .part_count = 1};
    put.condition = condition;
    put.version = *version;
    if (kv_run(store, &put) == KV_OK)
        *version = put.version;
    return put.status;
}

static void conditions_hold_puts_and_gets_to_a_version(void **state)
{
    kv_version first = {""};
    assert_int_equal(put_if(*state, KV_IF_ABSENT, &first, "one"), KV_OK);
    kv_version second = first;
    assert_int_equal(put_if(*state, KV_IF_ABSENT, &first, "two"), KV_CONFLICT);
    assert_int_equal(put_if(*state, KV_IF_VERSION, &second, "two"), KV_OK);
    assert_int_equal(put_if(*state, KV_IF_VERSION, &second, "six"), KV_OK);
    assert_int_equal(put_if(*state, KV_IF_VERSION, &first, "ten"), KV_CONFLICT);
    assert_object(*state, "d/k", "six");

    kv_request get = {.operation = KV_GET_SUFFIX, .key = "d/k", .limit = 1};
    get.condition = KV_IF_VERSION;
    get.version = first;
    assert_int_equal(kv_run(*state, &get), KV_CONFLICT);
    get.version = second;
    assert_int_equal(kv_run(*state, &get), KV_OK);
    assert_int_equal(kv_run(*state, &(kv_request){.operation = KV_DELETE, .key = "d/k"}), KV_OK);
    assert_int_equal(kv_run(*state, &get), KV_CONFLICT);
    kv_request_free(&get);
}

static void parallel_updates_lose_nothing(void **state)
{
    kv_request updates[32];
    error_report error;
    size_t indexes[COUNT_OF(updates)];
    for (size_t i = 0; i < COUNT_OF(updates); i++) {
        indexes[i] = i;
        updates[i] = (kv_request){.operation = KV_UPDATE, .key = "a/marks", .change = set_mark};
        updates[i].context = &indexes[i];
        updates[i].likely_absent = i % 2;
    }
    assert_int_equal(kv_run_all(*state, updates, COUNT_OF(updates), &error), 0);
    assert_object(*state, "a/marks", "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx");
    for (size_t i = 0; i < COUNT_OF(updates); i++)
        kv_request_free(&updates[i]);
}

static kv_decision give_decision(void *context, const byte_view *current, byte_buffer *replacement,
                                 error_report *error)
{
    error_format(error, ERROR_CORRUPT, "the change said no");
    return *(kv_decision *)context;
}

static kv_status update_with(kv_store *store, const char *key, kv_decision decision)
{
    kv_request update = {.operation = KV_UPDATE, .key = key, .change = give_decision};
    update.context = &decision;
    update.likely_absent = true;
    if (kv_run(store, &update) == KV_FAILED)
        assert_contains(update.error.message, "the change said no");
    kv_request_free(&update);
    return update.status;
}

static void an_update_may_keep_fail_or_delete(void **state)
{
    put_text(*state, "a/k", "old");
    assert_int_equal(update_with(*state, "a/k", KV_CHANGE_KEEP), KV_OK);
    assert_int_equal(update_with(*state, "a/k", KV_CHANGE_FAILED), KV_FAILED);
    assert_object(*state, "a/k", "old");
    assert_int_equal(update_with(*state, "a/k", KV_CHANGE_DELETE), KV_OK);
    assert_int_equal(update_with(*state, "b/k", KV_CHANGE_KEEP), KV_OK);
    assert_int_equal(update_with(*state, "c/k", KV_CHANGE_DELETE), KV_OK);
    assert_listing(*state, KV_LIST, "", "");
}

static kv_decision note_thread(void *context, const byte_view *current, byte_buffer *replacement,
                               error_report *error)
{
    *(pthread_t *)context = pthread_self();
    return KV_CHANGE_KEEP;
}

static void a_change_runs_on_no_network_thread(void **state)
{
    pthread_t thread;
    kv_request update = {KV_UPDATE, "k", .change = note_thread, .context = &thread};
    runtime_configure(&(runtime_settings){.threads = 1});
    kv_status status = kv_run(*state, &update);
    runtime_configure(&(runtime_settings){.threads = 4});
    assert_int_equal(status, KV_OK);
    assert_true(pthread_equal(thread, pthread_self()));
    kv_request_free(&update);
}

static void listings_are_sorted_and_relative(void **state)
{
    assert_listing(*state, KV_LIST, "", "");
    put_each(*state, (const char *[]){"g/z", "g/a/c/0", "g/a/c/1", "g/m", "gg/x", NULL});
    assert_listing(*state, KV_LIST, "", "g/ gg/ ");
    assert_listing(*state, KV_LIST, "g/", "a/ m z ");
    assert_listing(*state, KV_LIST_ALL, "g/", "a/c/0:7 a/c/1:7 m:3 z:3 ");
    assert_listing(*state, KV_LIST, "none/", "");
}

static void deletes_take_only_what_was_named(void **state)
{
    error_report error;
    put_each(*state, (const char *[]){"g/a", "g/b/c", "gg/a", "h", "i/1", "i/2", NULL});
    assert_int_equal(kv_delete_prefix(*state, "g/", &error), 0);
    assert_int_equal(kv_delete_prefix(*state, "h/", &error), 0);
    assert_int_equal(kv_delete_keys(*state, (const char *[]){"i/1", "i/2", "i/3"}, 3, &error), 0);
    assert_listing(*state, KV_LIST, "", "gg/ h ");
    assert_int_equal(kv_delete_prefix(*state, "", &error), 0);
    assert_listing(*state, KV_LIST_ALL, "", "");
}

static void a_move_takes_everything_under_a_prefix(void **state)
{
    error_report error;
    put_each(*state, (const char *[]){"a/zarr.json", "a/c/0", "ab/x", NULL});
    assert_int_equal(kv_move_prefix(*state, "a/", "g/b/", metadata_names, &error), 0);
    assert_listing(*state, KV_LIST_ALL, "", "ab/x:4 g/b/c/0:5 g/b/zarr.json:11 ");
    assert_object(*state, "g/b/c/0", "a/c/0");
    assert_int_equal(kv_move_prefix(*state, "g/", "g/b/d/", metadata_names, &error), -1);
}

/* The names that a service documents as beyond it. */
static bool cannot_hold(kv_store *store, const char *name)
{
    const char *location = kv_location(store);
    if (strncmp(location, "az://", 5) == 0)
        return strpbrk(name, "\\\t\r\n\x01") || name[strlen(name) - 1] == '.';
    return strncmp(location, "gs://", 5) == 0 && strpbrk(name, "\r\n");
}

static void unusual_names_stay_as_they_are(void **state)
{
    static const char *const names[] = {
        "a b", " edge ", "a+b",  "100%",   "%41", "a&b=c", "é温度",    "<\"it's\">", "q?#x",
        "a*~", "(!$@,)", "a;b:", "a\\b[]", "...", "t\tab", "cr\r\nlf", "\x01"};
    error_report error;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char prefix[40], moved[48], key[80], listed[80];
        (void)snprintf(prefix, sizeof prefix, "%s/", names[i]);
        (void)snprintf(moved, sizeof moved, "to %s/", names[i]);
        (void)snprintf(key, sizeof key, "%s%s", prefix, names[i]);
        (void)snprintf(listed, sizeof listed, "%s/ ", names[i]);
        if (cannot_hold(*state, names[i])) {
            assert_int_equal(kv_run(*state, &(kv_request){.operation = KV_PUT, .key = key}),
                             KV_FAILED);
            assert_listing(*state, KV_LIST, "", "");
            continue;
        }
        put_text(*state, key, "x");
        assert_object(*state, key, "x");
        assert_listing(*state, KV_LIST, "", listed);
        put_text(*state, strncat(key, "2", 2), "y");

        assert_int_equal(kv_move_prefix(*state, prefix, moved, metadata_names, &error), 0);
        (void)snprintf(listed, sizeof listed, "%s %s2 ", names[i], names[i]);
        assert_listing(*state, KV_LIST, moved, listed);
        assert_int_equal(kv_delete_prefix(*state, moved, &error), 0);
        assert_listing(*state, KV_LIST, "", "");
    }
}

static void keys_that_leave_the_store_are_refused(void **state)
{
    static const char *const keys[] = {"", "/a", "a/", "a//b", "..", "../a", "a/../../b", "./a"};
    error_report error;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        for (kv_operation operation = KV_GET; operation <= KV_DELETE; operation++) {
            kv_request request = {.operation = operation, .key = keys[i]};
            assert_int_equal(kv_run(*state, &request), KV_FAILED);
            assert_int_equal(request.error.kind, ERROR_INVALID);
        }
    }
    assert_int_equal(kv_delete_prefix(*state, "../", &error), -1);
    assert_int_equal(kv_delete_prefix(*state, "a", &error), -1);
    assert_int_equal(kv_move_prefix(*state, "a/", "../b/", metadata_names, &error), -1);
}

static void a_reader_keeps_its_version_or_tells_of_the_loss(void **state)
{
    kv_reader reader;
    error_report error;
    char first[3], second[2];
    kv_destination into[] = {{first, 3}, {NULL, 0}, {second, 2}};
    put_text(*state, "k", "0123456789");
    if (!kv_capabilities_of(*state).has_readers) {
        assert_int_equal(kv_reader_open(*state, "k", &reader, &error), KV_FAILED);
        return;
    }
    assert_int_equal(kv_reader_open(*state, "k", &reader, &error), KV_OK);
    put_text(*state, "other", "x");
    assert_int_equal(kv_reader_read(&reader, 5, into, 3, &error), 0);
    assert_int_equal(kv_reader_confirm(&reader, &error), KV_OK);
    assert_memory_equal(first, "567", 3);
    assert_memory_equal(second, "89", 2);
    assert_int_equal(kv_reader_read(&reader, 6, into, 3, &error), -1);

    put_text(*state, "k", "new");
    put_text(*state, "k", "abcdefghij");
    assert_int_equal(kv_reader_read(&reader, 0, into, 1, &error), 0);
    if (kv_reader_confirm(&reader, &error) != KV_CONFLICT)
        assert_memory_equal(first, "012", 3);
    kv_reader_close(&reader);
}

/* A bucket and a directory are opened again by name, as another process would. */
static void assert_published(kv_store *store, const char *key, const char *expected)
{
    kv_store *other = store == draft ? store : memory_published(store);
    error_report error;
    if (other) {
        assert_object(other, key, expected);
        return;
    }
    assert_int_equal(resolver_open(kv_location(store), KV_READ, &(kv_settings){0}, &other, &error),
                     0);
    assert_true(kv_identity_equal(kv_identity_of(store), kv_identity_of(other)));
    assert_object(other, key, expected);
    assert_closes(other);
}

static void assert_published_after_flush(kv_store *store, const char *key)
{
    error_report error;
    assert_int_equal(kv_flush(store, &error), 0);
    assert_published(store, key, "x");
}

static void a_flush_publishes_what_was_written(void **state)
{
    error_report error;
    put_each(*state, (const char *[]){"a/k", "gone", NULL});
    assert_int_equal(kv_flush(*state, &error), 0);
    assert_published(*state, "gone", "gone");
    put_text(*state, "a/k", "new");
    assert_int_equal(kv_delete_keys(*state, (const char *[]){"gone"}, 1, &error), 0);
    assert_int_equal(kv_flush(*state, &error), 0);
    assert_published(*state, "a/k", "new");
    assert_published(*state, "gone", NULL);
}

static void an_atomic_move_refuses_a_target_that_is_taken(void **state)
{
    error_report error;
    put_each(*state, (const char *[]){"a/k", "b/c/k", NULL});
    if (kv_capabilities_of(*state).moves_atomically) {
        assert_int_equal(kv_move_prefix(*state, "a/", "b/", metadata_names, &error), -1);
        assert_int_equal(error.kind, ERROR_EXISTS);
    }
    assert_listing(*state, KV_LIST_ALL, "", "a/k:3 b/c/k:5 ");
}

/* From malloc, in names that any file system takes. */
static char *key_of_length(size_t length)
{
    char *key = calloc(length + 1, 1);
    assert_non_null(key);
    for (size_t i = 0; i < length; i++)
        key[i] = i % 200 == 199 && i + 1 < length ? '/' : 'k';
    return key;
}

static void the_longest_key_is_held_and_a_longer_one_refused(void **state)
{
    size_t longest = kv_capabilities_of(*state).longest_key;
    char *key = key_of_length(longest), *longer = key_of_length(longest + 1);
    put_text(*state, key, "x");
    assert_published_after_flush(*state, key);
    if (kv_capabilities_of(*state).has_latency)
        assert_object(*state, longer, NULL);
    for (kv_operation operation = KV_PUT; operation <= KV_UPDATE; operation++) {
        kv_request request = {.operation = operation, .key = longer};
        assert_int_equal(kv_run(*state, &request), KV_FAILED);
        assert_int_equal(request.error.kind, ERROR_INVALID);
        assert_int_equal(request.error.system_code, ENAMETOOLONG);
        assert_contains(request.error.message, "past this store's limit");
    }
    error_report error;
    if (!kv_capabilities_of(*state).moves_atomically) {
        put_text(*state, "a/long", "x");
        memcpy(longer + longest - 4, "k/", sizeof "k/");
        assert_int_equal(kv_move_prefix(*state, "a/", longer, metadata_names, &error), -1);
        assert_int_equal(error.system_code, ENAMETOOLONG);
    }
    assert_int_equal(kv_delete_prefix(*state, "", &error), 0);
    free(key);
    free(longer);
}

/* Gives the limit as it was. */
static struct rlimit leave_descriptors(int spare)
{
    struct rlimit before;
    int limit = 0;
    for (; spare > 0; limit++)
        spare -= fcntl(limit, F_GETFD) < 0;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)limit, before.rlim_max});
    return before;
}

static void requests_wait_for_each_other_when_descriptors_are_short(void **state)
{
    static const kv_operation steps[] = {KV_PUT, KV_UPDATE, KV_GET, KV_LIST_ALL};
    static kv_request requests[120];
    static char keys[COUNT_OF(requests)][80];
    byte_view part = text_view("..");
    size_t index = 1;
    error_report error;
    put_text(*state, "a/b/c/d/e/f/g/h/i/j/k", "deep");
    struct rlimit before = leave_descriptors(3);
    int failures = 0;
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (size_t i = 0; i < COUNT_OF(requests); i++) {
            (void)snprintf(keys[i], sizeof keys[i], "a/%zu/c/%s", i,
                           steps[step] == KV_LIST_ALL ? "" : "k");
            requests[i] =
                (kv_request){steps[step],        keys[i],          .parts = &part, .part_count = 1,
                             .change = set_mark, .context = &index};
        }
        failures += kv_run_all(*state, requests, COUNT_OF(requests), &error) < 0;
        for (size_t i = 0; i < COUNT_OF(requests); i++) {
            failures += steps[step] == KV_GET && requests[i].status == KV_OK &&
                        strcmp((char *)requests[i].body.data, ".x") != 0;
            failures += requests[i].status != KV_OK ||
                        requests[i].listing.count != (steps[step] == KV_LIST_ALL);
            kv_request_free(&requests[i]);
        }
    }
    failures += kv_delete_prefix(*state, "a/", &error) < 0;
    setrlimit(RLIMIT_NOFILE, &before);
    if (failures > 0)
        fail_msg("%d failures, such as: %s", failures, error.message);
    assert_listing(*state, KV_LIST, "", "");
}

static void a_failed_flush_can_be_tried_again(void **state)
{
    error_report error;
    put_text(*state, "k", "x");
    memory_set_failing(*state, MEMORY_FLUSH);
    assert_int_equal(kv_flush(*state, &error), -1);
    assert_contains(error.message, "cannot flush");
    assert_contains(error.message, kv_location(*state));
    assert_published(*state, "k", NULL);
    memory_set_failing(*state, MEMORY_NO_STEP);
    assert_published_after_flush(*state, "k");
}

/* The sanitizers see whether the store was freed. */
static void a_close_flushes_and_reports_a_failure(void **state)
{
    for (memory_step step = MEMORY_FLUSH; step <= MEMORY_CLOSE; step++) {
        kv_store *store;
        error_report error;
        assert_int_equal(kv_open_buffering(&store, &error), 0);
        memory_set_failing(store, step);
        assert_int_equal(kv_close(store, &error), -1);
        assert_contains(error.message, step == MEMORY_FLUSH ? "cannot flush" : "cannot close");
        assert_contains(error.message, "the test refuses");
    }
}

static int open_buffering(void **state)
{
    error_report error;
    scratch_enter(state);
    return kv_open_buffering((kv_store **)state, &error);
}

static int open_directory(void **state)
{
    scratch_enter(state);
    *state = open_writable("store");
    return 0;
}

static int open_zip(void **state)
{
    error_report error;
    scratch_enter(state);
    return resolver_open("store", KV_CREATE, &(kv_settings){.container = KV_CONTAINER_ZIP},
                         (kv_store **)state, &error);
}

static int open_memory(void **state)
{
    error_report error;
    scratch_enter(state);
    return kv_open_memory((kv_store **)state, &error);
}

static int open_bucket(void **state)
{
    static int opened;
    char url[256];
    scratch_enter(state);
    (void)snprintf(url, sizeof url, "%s/kv %d+%d", getenv("VOL_ZARR_TEST_URL"), getpid(), opened++);
    *state = open_writable(url);
    return 0;
}

static int open_draft(void **state)
{
    error_report error;
    open_memory(state);
    kv_store *original = *state;
    assert_int_equal(kv_open_draft(original, &draft, &error), 0);
    *state = draft;
    assert_closes(original);
    return 0;
}

static int close_store(void **state)
{
    assert_closes(*state);
    draft = NULL;
    assert_int_equal(count_open_descriptors(), descriptors_at_start);
    return scratch_leave(state);
}

static int run_on(const char *name, int (*open_store)(void **))
{
#define store_test(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)
    const struct CMUnitTest tests[] = {
        store_test(a_put_is_read_back_and_replaced),
        store_test(an_object_too_large_for_one_request_is_read_back),
        store_test(a_missing_key_is_absent),
        store_test(ranges_stop_where_the_object_ends),
        store_test(an_object_past_the_limit_is_refused),
        store_test(conditions_hold_puts_and_gets_to_a_version),
        store_test(parallel_updates_lose_nothing),
        store_test(an_update_may_keep_fail_or_delete),
        store_test(a_change_runs_on_no_network_thread),
        store_test(listings_are_sorted_and_relative),
        store_test(deletes_take_only_what_was_named),
        store_test(a_move_takes_everything_under_a_prefix),
        store_test(unusual_names_stay_as_they_are),
        store_test(keys_that_leave_the_store_are_refused),
        store_test(a_reader_keeps_its_version_or_tells_of_the_loss),
        store_test(a_flush_publishes_what_was_written),
        store_test(an_atomic_move_refuses_a_target_that_is_taken),
        store_test(the_longest_key_is_held_and_a_longer_one_refused),
        store_test(requests_wait_for_each_other_when_descriptors_are_short),
    };
    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}

int main(void)
{
    runtime_configure(&(runtime_settings){.threads = 4});
    descriptors_at_start = count_open_descriptors();
    const struct CMUnitTest particular[] = {
        cmocka_unit_test_setup_teardown(a_failed_flush_can_be_tried_again, open_buffering,
                                        close_store),
        cmocka_unit_test_setup_teardown(puts_that_go_together_each_have_their_own_outcome, open_zip,
                                        close_store),
        cmocka_unit_test(a_close_flushes_and_reports_a_failure),
    };
    int failed;
    if (getenv("VOL_ZARR_TEST_URL"))
        failed = run_on("bucket", open_bucket);
    else
        failed = run_on("directory", open_directory) + run_on("zip", open_zip) +
                 run_on("memory", open_memory) + run_on("draft", open_draft) +
                 run_on("buffering", open_buffering) +
                 cmocka_run_group_tests(particular, NULL, NULL);
    runtime_shutdown();
    return failed;
}

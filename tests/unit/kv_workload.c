#include "kv_workload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

uint64_t value_tag(uint32_t serial, uint32_t size)
{
    return (uint64_t)serial << 32 | size;
}

uint32_t value_serial(uint64_t tag)
{
    return (uint32_t)(tag >> 32);
}

uint32_t value_size(uint64_t tag)
{
    return (uint32_t)tag;
}

uint8_t *value_bytes(uint64_t tag)
{
    size_t words = value_size(tag) / 8 + 1;
    uint64_t *bytes = malloc(8 * words), word = random_next(&tag);
    if (!bytes)
        abort();
    for (size_t i = 0; i < words; i++, word += UINT64_C(0x9e3779b97f4a7c15))
        bytes[i] = word | UINT64_C(0x8080808080808080);
    return (uint8_t *)bytes;
}

bool value_matches(uint64_t tag, byte_view bytes)
{
    if (tag == 0 || bytes.size != value_size(tag))
        return false;
    uint8_t *expected = value_bytes(tag);
    bool matches = views_equal(bytes, (byte_view){expected, bytes.size});
    free(expected);
    return matches;
}

static int run_request(kv_store *store, kv_request *request, error_report *error)
{
    kv_status status = kv_run(store, request);
    if (status == KV_FAILED)
        *error = request->error;
    else if (status != KV_OK)
        error_format(error, ERROR_INVALID, "%s gave the status %d", request->key, status);
    kv_request_free(request);
    return status == KV_OK ? 0 : -1;
}

int value_put(kv_store *store, const char *key, uint64_t tag, error_report *error)
{
    uint8_t *bytes = value_bytes(tag);
    size_t size = value_size(tag), first = size / 3;
    byte_view parts[] = {{bytes, first}, {bytes + first, size - first}};
    kv_request put = {.operation = KV_PUT, .key = key, .parts = parts, .part_count = 2};
    int status = run_request(store, &put, error);
    free(bytes);
    return status;
}

/* Names of many lengths bring records to every place in a page, and make moves grow and shrink
 * headers. */
static const char *folder_name(int folder)
{
    static char names[FOLDERS][400];
    static const int widths[FOLDERS] = {1, 1, 9, 70, 170};
    if (!names[folder][0])
        (void)snprintf(names[folder], sizeof names[folder], "%0*d/%0*d/", widths[folder], folder,
                       widths[folder], 0);
    return names[folder];
}

const char *key_name(int key)
{
    static char names[KEYS][600];
    int name = key % NAMES;
    if (!names[key][0])
        (void)snprintf(names[key], sizeof names[key], "%s%s%0*d", folder_name(key / NAMES),
                       name % 2 ? "c/" : "", 1 + name * name, name);
    return names[key];
}

static uint32_t choose_size(workload *work)
{
    uint64_t kind = random_below(&work->seed, 12);
    if (kind == 0)
        return work->large - (uint32_t)random_below(&work->seed, work->large / 2);
    return kind == 1 ? 0 : (uint32_t)random_below(&work->seed, kind < 8 ? 300 : 6000);
}

static int empty_folder(workload *work)
{
    static const uint64_t none[NAMES];
    size_t first = random_below(&work->seed, FOLDERS);
    for (size_t i = first; i < first + FOLDERS; i++)
        if (memcmp(&work->contents.tags[i % FOLDERS * NAMES], none, sizeof none) == 0)
            return (int)(i % FOLDERS);
    return -1;
}

operation workload_next(workload *work)
{
    uint64_t *tags = work->contents.tags, choice = random_below(&work->seed, 100);
    /* Puts leave one folder alone, so that a move often has somewhere to go. */
    operation step = {.key = (int)random_below(&work->seed, choice < 64 ? KEYS - NAMES : KEYS)};
    size_t first = (size_t)(step.key - step.key % NAMES);
    step.to_folder = empty_folder(work);
    step.old_tag = tags[step.key];
    if (choice < 64) {
        step.kind = choice < 50 ? OPERATION_PUT : OPERATION_UPDATE;
        step.tag = tags[step.key] = value_tag(++work->serial, choose_size(work));
    } else if (choice < 80) {
        step.kind = OPERATION_DELETE;
        tags[step.key] = 0;
    } else if (choice < 83) {
        step.kind = OPERATION_DELETE_KEYS;
        for (int key = step.key % 7; key < KEYS; key += 7)
            tags[key] = 0;
    } else if (choice < 87 || step.to_folder < 0 || step.to_folder == step.key / NAMES) {
        step.kind = OPERATION_DELETE_PREFIX;
        memset(&tags[first], 0, NAMES * sizeof *tags);
    } else {
        step.kind = OPERATION_MOVE;
        memcpy(&tags[(size_t)step.to_folder * NAMES], &tags[first], NAMES * sizeof *tags);
        memset(&tags[first], 0, NAMES * sizeof *tags);
        static const uint64_t none[NAMES];
        if (memcmp(&tags[(size_t)step.to_folder * NAMES], none, sizeof none) == 0)
            step.kind = OPERATION_DELETE_PREFIX;
    }
    return step;
}

operation workload_set(workload *work, int key, uint32_t size)
{
    uint64_t tag = work->contents.tags[key] = size ? value_tag(++work->serial, size) : 0;
    return (operation){size ? OPERATION_PUT : OPERATION_DELETE, key, .tag = tag};
}

static kv_decision replace_value(void *context, const byte_view *current, byte_buffer *replacement,
                                 error_report *error)
{
    const operation *step = context;
    if (current ? !value_matches(step->old_tag, *current) : step->old_tag != 0) {
        error_format(error, ERROR_INVALID, "an update was given the wrong value");
        return KV_CHANGE_FAILED;
    }
    uint8_t *bytes = value_bytes(step->tag);
    int status = buffer_append(replacement, bytes, value_size(step->tag), error);
    free(bytes);
    return status < 0 ? KV_CHANGE_FAILED : KV_CHANGE_REPLACE;
}

int operation_run(kv_store *store, const operation *step, error_report *error)
{
    const char *folder = folder_name(step->key / NAMES), *keys[KEYS];
    kv_request request = {
        .key = key_name(step->key), .change = replace_value, .context = (void *)step};
    size_t count = 0;
    switch (step->kind) {
    case OPERATION_PUT:
        return value_put(store, request.key, step->tag, error);
    case OPERATION_UPDATE:
    case OPERATION_DELETE:
        request.operation = step->kind == OPERATION_UPDATE ? KV_UPDATE : KV_DELETE;
        return run_request(store, &request, error);
    case OPERATION_DELETE_KEYS:
        for (int key = step->key % 7; key < KEYS; key += 7)
            keys[count++] = key_name(key);
        return kv_delete_keys(store, keys, count, error);
    case OPERATION_DELETE_PREFIX:
        return kv_delete_prefix(store, folder, error);
    default:
        return kv_move_prefix(store, folder, folder_name(step->to_folder),
                              (const char *const[]){NULL}, error);
    }
}

bool operation_is_atomic(const operation *step)
{
    return step->kind != OPERATION_DELETE_KEYS && step->kind != OPERATION_DELETE_PREFIX;
}

static uint64_t find_value(kv_store *store, int key, const contents *candidates, size_t count)
{
    kv_request get = {.operation = KV_GET, .key = key_name(key)};
    if (kv_run(store, &get) == KV_FAILED)
        fail_msg("%s", get.error.message);
    for (size_t i = count; i-- > 0;) {
        uint64_t tag = candidates[i].tags[key];
        if (get.status == KV_ABSENT ? tag == 0 : value_matches(tag, buffer_view(&get.body))) {
            kv_request_free(&get);
            return tag;
        }
    }
    fail_msg("key %d has the status %d and %zu bytes, and the latest tag is %" PRIx64, key,
             get.status, get.body.size, candidates[count - 1].tags[key]);
    return 0;
}

contents assert_among(kv_store *store, const contents *candidates, size_t count)
{
    contents found;
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    for (int key = 0; key < KEYS; key++)
        found.tags[key] = find_value(store, key, candidates, count);
    if (kv_run(store, &list) != KV_OK)
        fail_msg("%s", list.error.message);
    for (int key = 0; key < KEYS; key++) {
        size_t i = 0;
        if (found.tags[key] == 0)
            continue;
        while (i < list.listing.count && strcmp(list.listing.entries[i].name, key_name(key)) != 0)
            i++;
        assert_true(i < list.listing.count);
        assert_int_equal(list.listing.entries[i].size, value_size(found.tags[key]));
    }
    assert_int_equal(list.listing.count, contents_count(&found));
    kv_request_free(&list);
    return found;
}

size_t contents_count(const contents *held)
{
    size_t count = 0;
    for (int key = 0; key < KEYS; key++)
        count += held->tags[key] != 0;
    return count;
}

bool contents_equal(const contents *a, const contents *b)
{
    /* Empty values are alike, whatever their tags. */
    for (int key = 0; key < KEYS; key++) {
        uint64_t x = a->tags[key], y = b->tags[key];
        if (x != y && (x == 0 || y == 0 || value_size(x) != 0 || value_size(y) != 0))
            return false;
    }
    return true;
}

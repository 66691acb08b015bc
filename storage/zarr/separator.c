#include "storage/zarr/separator.h"

#include <stdlib.h>

/* A failure counts as absence: the listing or the read that comes next will report it. */
static int has_first_chunk(kv_store *store, const char *prefix, char separator,
                           const zarr_array *array, bool *has, error_report *error)
{
    char name[ZARR_CHUNK_KEY_SIZE];
    zarr_chunk_key(&(zarr_array){.rank = array->rank, .key_separator = separator},
                   (uint64_t[MAX_RANK]){0}, name);
    char *key = text_format(error, "%s%s", prefix, name);
    if (!key)
        return -1;
    kv_request request = {.operation = KV_STAT, .key = key};
    *has = kv_run(store, &request) == KV_OK;
    kv_request_free(&request);
    free(key);
    return 0;
}

static char separator_in(const kv_listing *listing, const zarr_array *array)
{
    char separator = '.';
    for (const struct kv_entry *entry = listing->entries; entry < listing->entries + listing->count;
         entry++) {
        uint64_t position[MAX_RANK];
        if (!entry->is_prefix && zarr_chunk_key_parse(array, entry->name, position))
            return '.';
        if (entry->is_prefix && !entry->name[strspn(entry->name, "0123456789/")])
            separator = '/';
    }
    return separator;
}

int zarr_find_separator(kv_store *store, const char *prefix, bool will_write, zarr_array *array,
                        error_report *error)
{
    for (const char *separator = "./"; *separator && array->may_be_nested; separator++) {
        bool has = false;
        if (has_first_chunk(store, prefix, *separator, array, &has, error) < 0)
            return -1;
        if (has)
            array->key_separator = *separator;
        array->may_be_nested = !has;
    }
    if (!array->may_be_nested || (kv_capabilities_of(store).is_asynchronous && !will_write))
        return 0;
    kv_request list = {.operation = KV_LIST, .key = prefix};
    int status = kv_run_all(store, &list, 1, error);
    if (status == 0) {
        array->key_separator = separator_in(&list.listing, array);
        array->may_be_nested = false;
    }
    kv_request_free(&list);
    return status;
}

/* Whether a store is the top of its hierarchy, or a part of a larger one. */
#include "storage/kv/resolver/resolver.h"
#include "storage/model/file/root.h"
#include "storage/model/format/hints.h"
#include "storage/zarr/above.h"

#include <stdlib.h>
#include <string.h>

/* The root's hint that no group lay above it when it was made. It spares a writer a round trip. */
static const char TOP_IN[] = "top_in";

/* Stands for the prefix that holds the store, so the hint lapses in a copy elsewhere. */
static uint64_t token_of_place(const model_file *file)
{
    const char *location = kv_location(file->store);
    char *parent = strndup(location, (size_t)(strrchr(location, '/') - location));
    uint64_t token = parent ? token_from_name(NULL, parent) : 0;
    free(parent);
    return token;
}

static int refuse(kv_store *outer, const char *path, size_t length, error_report *error)
{
    const char *location = kv_location(outer);
    return error_set(error, ERROR_READ_ONLY,
                     "it is part of a larger store, whose consolidated metadata would go stale: "
                     "open %s%s%.*s, and change /%s there",
                     location, length && strcmp(location, "/") != 0 ? "/" : "",
                     length ? (int)length - 1 : 0, path, path + length);
}

int root_check_place(const char *name, bool creating, const model_options *options,
                     root_place *place, error_report *error)
{
    int status = -1;
    kv_settings settings = options_store_settings(options);
    char *path = NULL;
    zarr_above above = {0};
    if (!options->consolidated || !communicator_is_root(options->communicator))
        return 0;
    if (resolver_open_above(name, creating, &settings, zarr_group_keys, &place->outer, &path,
                            error) < 0 ||
        (place->outer && kv_capabilities_of(place->outer).can_list &&
         zarr_look_above(place->outer, path, &above, error) < 0))
        goto done;
    /* A prefix that is named like a store may get its group later. */
    place->is_top = !above.has_group && !(path && strstr(path, ".zarr/"));
    status = above.is_covered ? refuse(place->outer, path, above.cover_length, error) : 0;
done:
    free(path);
    return status;
}

int root_check_open_place(const model_file *file, const json *document, error_report *error)
{
    root_place place = {0};
    uint64_t hint = hints_token_of(document, TOP_IN);
    if (kv_descriptor(file->store) || (hint && hint == token_of_place(file)))
        return 0;
    int status = root_check_place(kv_location(file->store), false, &file->options, &place, error);
    (void)kv_close(place.outer, ERROR_IGNORED); /* nothing was written */
    return status;
}

int root_stamp(model_file *file, error_report *error)
{
    json *hints = hints_of(file->root->document);
    if (file->is_top && file->capabilities.has_latency &&
        json_set(hints, TOP_IN, hints_new_token(token_of_place(file)), error) < 0)
        return -1;
    return json_set(hints, "store", hints_new_token(file->token_seed >> 1 | 1), error);
}

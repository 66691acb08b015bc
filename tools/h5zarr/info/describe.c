/* A store's facts, from its metadata. */
#include "core/link_table.h"
#include "core/progress.h"
#include "info/info.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/format/hints.h"
#include "storage/zarr/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TINY_OBJECT = 4 << 10,  /* a request for less costs more than its bytes */
    HUGE_CHUNK = 128 << 20, /* decoding more makes a small read slow */
    MANY_OBJECTS = 100
};

/* Takes over the text, which is NULL when out of memory. With no key, appends to an array. */
static int add_text(json *container, const char *key, char *text, error_report *error)
{
    json *value = text ? json_new_text(text) : NULL;
    free(text);
    return key ? json_set(container, key, value, error) : json_append(container, value, error);
}

static int add_type(json *facts, const json *document, const zarr_type *type, error_report *error)
{
    json *spelling = NULL;
    if (type->kind != ZARR_UNKNOWN && zarr_type_to_json(type, 3, &spelling, error) < 0)
        return -1;
    const json *stated = json_get(document, json_get(document, "dtype") ? "dtype" : "data_type");
    const char *name = extension_name(spelling ? spelling : stated);
    char *text;
    if (*type->time_unit)
        text = text_format(error, "%s[%.0d%s]", name,
                           type->time_scale > 1 ? (int)type->time_scale : 0, type->time_unit);
    else if (type->kind >= ZARR_RAW && type->kind <= ZARR_STRUCT)
        text = text_format(error, "%s[%zu]", name, type->size);
    else
        text = text_format(error, "%s", name);
    json_free(spelling);
    return add_text(facts, "type", text, error);
}

static int add_codec(json *names, const json *codec, error_report *error)
{
    const json *settings = extension_configuration(codec);
    const char *name = extension_name(codec), *inner = json_text(json_get(settings, "cname"));
    int64_t level = 0;
    if (!*name)
        return 0;
    bool has_level = json_to_int64(json_get(settings, inner ? "clevel" : "level"), &level);
    char *text = text_format(error, has_level ? "%s%s%s:%d" : "%s%s%s", name, inner ? ":" : "",
                             inner ? inner : "", (int)level);
    if (add_text(names, NULL, text, error) < 0)
        return -1;
    for (const json *part = json_first(json_get(settings, "codecs")); part; part = json_next(part))
        if (add_codec(names, part, error) < 0)
            return -1;
    return 0;
}

static int add_codecs(json *facts, const json *document, int format, error_report *error)
{
    json *names = json_new_array();
    if (json_set(facts, "codecs", names, error) < 0)
        return -1;
    for (const json *codec = json_first(json_get(document, format == 2 ? "filters" : "codecs"));
         codec; codec = json_next(codec))
        if (add_codec(names, codec, error) < 0)
            return -1;
    return add_codec(names, json_get(document, "compressor"), error);
}

static int add_size_warnings(json *warnings, const zarr_array *array, error_report *error)
{
    /* An element of variable size is taken for a short string. */
    double chunk = array->type.size ? (double)array->type.size : 16, object = chunk, count = 1;
    for (unsigned axis = 0; axis < array->rank; axis++) {
        chunk *= (double)array->chunk_shape[axis];
        object *= (double)array->object_shape[axis];
        count *= ceil((double)array->shape[axis] / (double)array->object_shape[axis]);
    }
    char size[SIZE_TEXT_SIZE];
    if (object < TINY_OBJECT && count > MANY_OBJECTS)
        return add_text(
            warnings, NULL,
            text_format(error,
                        "%.0f objects of %s take a request each; larger chunks would be faster",
                        count, size_text(object, size)),
            error);
    if (chunk > HUGE_CHUNK && !chain_is_identity(array->chain))
        return add_text(
            warnings, NULL,
            text_format(error, "reading any element decodes %s; smaller chunks would be faster",
                        size_text(chunk, size)),
            error);
    return 0;
}

static int add_warnings(json *facts, const zarr_array *array, error_report *error)
{
    json *warnings = json_get(facts, "warnings");
    if (add_size_warnings(warnings, array, error) < 0)
        return -1;
    const json *codecs = json_get(facts, "codecs");
    for (const json *codec = json_first(codecs); codec; codec = json_next(codec)) {
        const char *name = json_text(codec), *warning = NULL;
        if (strncmp(name, "bz2", 3) == 0 || strncmp(name, "lzma", 4) == 0)
            warning = "its compressor is slow to decode; zstd would be faster";
        if (strcmp(name, "sharding_indexed") == 0 && !(array->shard && codec == json_first(codecs)))
            warning = "shards that are nested, or lie among other codecs, are read whole";
        if (warning && json_append(warnings, json_new_text(warning), error) < 0)
            return -1;
    }
    return 0;
}

static int describe_array(const json *document, const zarr_array *array, json *facts,
                          error_report *error)
{
    const json *names = array->format == 2
                            ? json_get(json_get(document, "attributes"), "_ARRAY_DIMENSIONS")
                            : json_get(document, "dimension_names");
    if (json_set(facts, "shape", json_new_uint64_array(array->shape, array->rank), error) < 0 ||
        (json_count(names) > 0 && json_set(facts, "dimensions", json_copy(names), error) < 0) ||
        add_type(facts, document, &array->type, error) < 0 ||
        add_codecs(facts, document, array->format, error) < 0)
        return -1;
    if (array->unsupported)
        return json_set(facts, "error", json_new_text(array->unsupported), error);
    if (json_set(facts, "chunks", json_new_uint64_array(array->chunk_shape, array->rank), error) <
            0 ||
        (array->shard &&
         json_set(facts, "shards", json_new_uint64_array(array->object_shape, array->rank), error) <
             0))
        return -1;
    return add_warnings(facts, array, error);
}

static int describe_node(const zarr_node *node, json *facts, error_report *error)
{
    int length = (int)strlen(node->prefix);
    const char *kind = node->damage ? "unknown" : zarr_is_array(node->document) ? "array" : "group";
    if (add_text(facts, "path", text_format(error, "/%.*s", length - (length > 0), node->prefix),
                 error) < 0 ||
        json_set(facts, "kind", json_new_text(kind), error) < 0 ||
        json_set(facts, "warnings", json_new_array(), error) < 0)
        return -1;
    if (node->damage)
        return json_set(facts, "error", json_new_text(node->damage), error);
    if (!zarr_is_array(node->document))
        return 0;
    zarr_array *array;
    if (zarr_array_parse(node->document, &array, error) < 0)
        return error->kind == ERROR_NO_MEMORY
                   ? -1
                   : json_set(facts, "error", json_new_text(error->message), error);
    int status = describe_array(node->document, array, facts, error);
    zarr_array_free(array);
    return status;
}

/* Its codecs mean nothing, since it has no chunks. */
static int replace_chunks_by_sources(const json *properties, json *facts, error_report *error)
{
    json *files = json_new_array(), *seen = json_new_object();
    hints_remove(facts, "codecs");
    hints_remove(facts, "error");
    int status = json_set(facts, "files", files, error);
    if (status == 0)
        status = seen ? json_set(facts, "kind", json_copy(json_get(properties, "layout")), error)
                      : error_no_memory(error);
    JSON_EACH (source, json_get(properties, "sources")) {
        const char *file = json_text(json_get(source, "file"));
        if (status == 0 && file && !json_get(seen, file) &&
            (json_set(seen, file, json_new_null(), error) < 0 ||
             json_append(files, json_new_text(file), error) < 0))
            status = -1;
    }
    json_free(seen);
    return status;
}

static int describe_datasets_with_sources(const zarr_node *table, json *nodes, error_report *error)
{
    JSON_EACH (entry, link_table_entries(table)) {
        const json *properties = json_get(hints_of(entry), "properties");
        if (!json_get(properties, "sources") || !json_text(json_get(properties, "layout")))
            continue;
        json *facts = json_new_object();
        if (json_append(nodes, facts, error) < 0 ||
            describe_node(&(zarr_node){.prefix = table->prefix, .document = entry}, facts, error) <
                0 ||
            add_text(facts, "path", link_table_path(table, entry, error), error) < 0 ||
            replace_chunks_by_sources(properties, facts, error) < 0)
            return -1;
    }
    return 0;
}

static int describe_nodes(const zarr_tree *tree, json *facts, error_report *error)
{
    json *nodes = json_new_array();
    if (json_set(facts, "nodes", nodes, error) < 0)
        return -1;
    for (const zarr_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        if (!node->document && !node->damage)
            continue;
        json *described = json_new_object();
        if (json_append(nodes, described, error) < 0 || describe_node(node, described, error) < 0 ||
            describe_datasets_with_sources(node, nodes, error) < 0)
            return -1;
    }
    return 0;
}

static const char *container_name(const kv_store *keys)
{
    if (resolver_is_url(kv_location(keys)))
        return "remote";
    return kv_descriptor(keys) ? "zip" : "directory";
}

int info_describe(named_store *store, json *facts, error_report *error)
{
    static const char SLOW_TO_OPEN[] =
        "opening takes a request for each node; h5zarr consolidate makes it one";
    if (store_read_tree(store, true, error) < 0)
        return -1;
    kv_capabilities capabilities = kv_capabilities_of(store->keys);
    bool is_consolidated = store->root.version.state == CONSOLIDATED_PRESENT &&
                           !zarr_is_array(store->root.node.document);
    if (json_set(facts, "location", json_new_text(kv_location(store->keys)), error) < 0 ||
        json_set(facts, "container", json_new_text(container_name(store->keys)), error) < 0 ||
        kv_describe(store->keys, facts, error) < 0 ||
        json_set(facts, "zarr_format", json_new_int64(store->root.format), error) < 0 ||
        json_set(facts, "consolidated", json_new_boolean(is_consolidated), error) < 0 ||
        json_set(facts, "warnings", json_new_array(), error) < 0)
        return -1;
    if (!is_consolidated && store->tree.count > 1 && capabilities.has_latency &&
        !capabilities.holds_documents &&
        json_append(json_get(facts, "warnings"), json_new_text(SLOW_TO_OPEN), error) < 0)
        return -1;
    return describe_nodes(&store->tree, facts, error);
}

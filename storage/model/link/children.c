/* The nodes stored directly under a group, loaded as they are asked for (invariant 8). */
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"

#include <stdlib.h>
#include <string.h>

group_child *children_get(const model_object *group, const char *name)
{
    return map_get(&group->group->children, name, strlen(name));
}

group_child *children_add(model_object *group, const char *name, error_report *error)
{
    group_child *child = children_get(group, name);
    size_t length = strlen(name);
    if (child)
        return child;
    if (!(child = calloc(1, sizeof *child + length + 1))) {
        error_format(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    memcpy(child->name, name, length + 1);
    if (map_put(&group->group->children, child->name, length, child, error) == 0)
        return child;
    free(child);
    return NULL;
}

void children_remove(model_object *group, const char *name)
{
    free(map_remove(&group->group->children, name, strlen(name)));
}

static int index_entry(json *index, json *entries, char *path, error_report *error)
{
    json *document = json_detach(entries, path);
    char *slash = strrchr(path, '/');
    const char *parent = slash ? path : "";
    if (slash)
        *slash = '\0';
    if (*path == '\0' || json_kind_of(document) != JSON_OBJECT) {
        json_free(document);
        return 0;
    }
    if (!json_get(index, parent) && json_set(index, parent, json_new_object(), error)) {
        json_free(document);
        return -1;
    }
    return json_set(json_get(index, parent), slash ? slash + 1 : path, document, error);
}

int children_index(model_file *file, json *entries, error_report *error)
{
    file->index = json_new_object();
    file->root->group->index_path = strdup("");
    int result = file->index && file->root->group->index_path ? 0 : error_no_memory(error);
    while (result == 0 && json_first(entries)) {
        char *path = text_format(error, "%s", json_key(json_first(entries)));
        result = path ? index_entry(file->index, entries, path, error) : -1;
        free(path);
    }
    json_free(entries);
    return result;
}

static json *indexed_children(const model_object *group)
{
    const char *path = group->group->index_path;
    return path ? json_get(group->file->index, path) : NULL;
}

/* A writer lists for itself: a crash may have left a node that the copy lacks. */
static bool trusts_index(const model_object *group)
{
    return group->group->index_path && (!group->file->writable || group->file->options.team);
}

static int add_name(model_object *group, const char *name, error_report *error)
{
    if (!name_is_usable(name) && strcmp(name, EXTRAS_NAME) != 0) /* invariant 9 */
        return 0;
    return children_add(group, name, error) ? 0 : -1;
}

static int list_store(model_object *group, error_report *error)
{
    char *prefix = placement_prefix(group, error);
    kv_request request = {.operation = KV_LIST, .key = prefix};
    int result = prefix ? kv_run_all(group->file->store, &request, 1, error) : -1;
    if (result && !kv_can_list(group->file->store))
        error_format(error, ERROR_UNSUPPORTED,
                     "plain HTTP cannot list, and the store has no consolidated metadata in use; "
                     "open its objects by name, or run h5zarr consolidate on it");
    for (size_t i = 0; i < request.listing.count && result == 0; i++)
        if (request.listing.entries[i].is_prefix)
            result = add_name(group, request.listing.entries[i].name, error);
    kv_request_free(&request);
    free(prefix);
    return result ? object_blame(group, "list", error) : 0;
}

int children_list(model_object *group, error_report *error)
{
    if (group->group->is_listed)
        return 0;
    if (!trusts_index(group) && list_store(group, error))
        return -1;
    if (trusts_index(group))
        JSON_EACH(entry, indexed_children(group))
        {
            if (add_name(group, json_key(entry), error))
                return -1;
        }
    group->group->is_listed = true;
    return 0;
}

/* Reads the documents of some names, from the index where it has them. */
static int read_nodes(model_object *group, const char *const *names, zarr_node *nodes, size_t count,
                      error_report *error)
{
    char *prefix = placement_prefix(group, error);
    zarr_node *unread = calloc(count + 1, sizeof *unread);
    size_t unread_count = 0;
    int result = prefix && unread ? 0 : error_no_memory(error);
    for (size_t i = 0; i < count && result == 0; i++) {
        nodes[i].document = json_detach(indexed_children(group), names[i]);
        if (!nodes[i].document &&
            !(unread[unread_count++].prefix = text_format(error, "%s%s/", prefix, names[i])))
            result = -1;
    }
    if (result == 0)
        result =
            zarr_nodes_read(group->file->store, group->file->format, unread, unread_count, error);
    for (size_t i = 0, at = 0; at < unread_count; i++) {
        if (nodes[i].document)
            continue;
        nodes[i] = unread[at++];
        if (nodes[i].document && group->group->index_path)
            group->file->root->group->copy.needs_rebuild = true;
        if (result == 0)
            result = copies_compare(group->file, &nodes[i], error);
    }
    free(unread);
    free(prefix);
    return result;
}

/* Some programs write no document for a group. Under one of ours, that is a delete that crashed. */
static int find_implicit_group(model_object *group, const char *name, zarr_node *node, bool *found,
                               error_report *error)
{
    const model_file *file = group->file;
    *found = false;
    if (node->document || node->damage || !group_is_foreign(group) || !children_get(group, name))
        return 0;
    if (zarr_finds_node_below(file->store, file->format, node->prefix, found, error))
        return -1;
    return *found && !(node->document = zarr_group_document(file->format)) ? error_no_memory(error)
                                                                           : 0;
}

static int adopt_node(model_object *group, const char *name, zarr_node *node, error_report *error)
{
    bool is_implicit = false;
    if (find_implicit_group(group, name, node, &is_implicit, error))
        return -1;
    bool exists = node->document || node->damage;
    /* An absent name is looked for again, since another writer may create it. */
    group_child *child = exists ? children_add(group, name, error) : children_get(group, name);
    if (!child)
        return exists ? -1 : 0;
    if (exists) {
        json *document = node->document;
        node->document = NULL;
        child->object =
            object_load(group->file, group, name, STORED_AS_NODE, document, node->damage, error);
        if (!child->object)
            return -1;
        child->object->is_implicit = is_implicit;
    }
    child->is_read = true;

    const char *path = group->group->index_path;
    if (!path || node->prefix || !child->object || !child->object->group)
        return 0;
    child->object->group->index_path = text_format(error, "%s%s%s", path, *path ? "/" : "", name);
    return child->object->group->index_path ? 0 : -1;
}

static int load_names(model_object *group, const char *const *names, size_t count,
                      error_report *error)
{
    zarr_node *nodes = calloc(count + 1, sizeof *nodes);
    if (!nodes)
        return error_no_memory(error);
    int result = read_nodes(group, names, nodes, count, error);
    for (size_t i = 0; i < count; i++) {
        if (result == 0)
            result = adopt_node(group, names[i], &nodes[i], error);
        zarr_node_clear(&nodes[i]);
    }
    free(nodes);
    return result;
}

/* Lists where that is free, or where it saves a request for each of many missing names. */
static int may_exist(model_object *group, const char *name, bool list_remote, bool *possible,
                     error_report *error)
{
    kv_store *store = group->file->store;
    *possible = json_get(indexed_children(group), name) && !group->group->is_listed;
    if (*possible)
        return 0;
    bool lists =
        group->group->index_path || (list_remote && kv_is_remote(store) && kv_can_list(store));
    if (lists && children_list(group, error))
        return -1;
    *possible = !group->group->is_listed || children_get(group, name);
    return 0;
}

int children_load_one(model_object *group, const char *name, error_report *error)
{
    const group_child *child = children_get(group, name);
    bool possible = false;
    if ((child && child->is_read) || !name_is_usable(name))
        return 0;
    if (may_exist(group, name, false, &possible, error))
        return -1;
    return possible ? load_names(group, &name, 1, error) : 0;
}

int children_load_all(model_object *group, error_report *error)
{
    if (children_list(group, error))
        return -1;
    const hash_map *children = &group->group->children;
    const char **names = (const char **)calloc(children->count + 1, sizeof *names);
    if (!names)
        return error_no_memory(error);
    size_t count = 0;
    size_t cursor = 0;
    for (const group_child *child; (child = map_next(children, &cursor));)
        if (!child->is_read && name_is_usable(child->name))
            names[count++] = child->name;
    int result = load_names(group, names, count, error);
    free((void *)names);
    return result;
}

int children_read_extras(model_object *group, json **document, error_report *error)
{
    const char *name = EXTRAS_NAME;
    zarr_node node = {0};
    bool possible = false;
    int result = may_exist(group, name, true, &possible, error);
    if (result == 0 && possible)
        result = read_nodes(group, &name, &node, 1, error);
    if (result == 0 && node.damage)
        result = error_set(error, ERROR_CORRUPT, "%s", node.damage);
    *document = result ? NULL : node.document;
    if (result == 0)
        node.document = NULL;
    zarr_node_clear(&node);
    return result;
}

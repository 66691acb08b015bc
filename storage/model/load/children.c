/* The nodes stored directly under a group. */
#include "storage/kv/resolver/programs.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/zarr/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALL_GROUP = 64,
    LARGEST_BATCH = 512,
    SMALL_STORE = 32, /* nodes */
};

/* Moves the first entry into `by_group`, under its group's path and its own name. */
static int trust_entry(json *by_group, json *entries, error_report *error)
{
    char *path = text_format(error, "%s", json_key(json_first(entries)));
    if (!path)
        return -1;
    int status = 0;
    json *document = json_detach(entries, path);
    char *slash = strrchr(path, '/');
    const char *parent = slash ? path : "";
    if (slash)
        *slash = '\0';
    if (*path == '\0' ||
        (json_kind_of(document) != JSON_OBJECT && json_kind_of(document) != JSON_PRINTED))
        goto done;
    status = -1;
    if (!json_get(by_group, parent) && json_set(by_group, parent, json_new_object(), error) < 0)
        goto done;
    status = json_set(json_get(by_group, parent), slash ? slash + 1 : path, document, error);
    document = NULL;
done:
    json_free(document);
    free(path);
    return status;
}

int children_trust(model_file *file, json *entries, error_report *error)
{
    int status = -1;
    file->trusted_documents = json_new_object();
    file->root->group->trusted_path = strdup("");
    if (!file->trusted_documents || !file->root->group->trusted_path) {
        (void)error_no_memory(error);
        goto done;
    }
    file->trusted_count = json_count(entries);
    while (json_first(entries))
        if (trust_entry(file->trusted_documents, entries, error) < 0)
            goto done;
    status = 0;
done:
    json_free(entries);
    return status;
}

static json *trusted_children(const model_object *group)
{
    const char *path = group->group->trusted_path;
    return path ? json_get(group->file->trusted_documents, path) : NULL;
}

static int add_name(model_object *group, const char *name, error_report *error)
{
    if (!name_is_usable(name) && strcmp(name, LINK_TABLE_NAME) != 0) /* invariant 9 */
        return 0;
    return group_add_child(group, name, error) ? 0 : -1;
}

static int list_store(model_object *group, error_report *error)
{
    if (!group->file->capabilities.can_list)
        return error_set(error, ERROR_UNSUPPORTED,
                         "plain HTTP cannot list, and the store has no consolidated metadata in "
                         "use; open its objects by name, or run h5zarr consolidate on it");
    int status = -1;
    char *prefix = object_prefix(group, error);
    kv_request list = {.operation = KV_LIST, .key = prefix};
    if (!prefix || kv_run_all(group->file->store, &list, 1, error) < 0)
        goto done;
    if (list.listing.count == 0 && group->life == LIFE_STORED) {
        (void)object_refuse_stale(group, "moved or removed", error);
        goto done;
    }
    for (size_t i = 0; i < list.listing.count; i++)
        if (list.listing.entries[i].is_prefix &&
            add_name(group, list.listing.entries[i].name, error) < 0)
            goto done;
    status = 0;
done:
    kv_request_free(&list);
    free(prefix);
    return status;
}

static int list_trusted(model_object *group, error_report *error)
{
    JSON_EACH (entry, trusted_children(group)) {
        if (add_name(group, json_key(entry), error) < 0)
            return -1;
    }
    return 0;
}

/* A crash or another library can leave consolidated metadata stale, and a writer or h5zarr convert
 * would make the mistake last. The root rank of a parallel file has read the nodes already. */
static bool goes_by_nodes(const model_file *file)
{
    return file->options.is_source || (file->writable && !file->communicator);
}

/* netCDF opens all that there is, so a writer of a large store takes most of it on trust, unless
 * it has met a stale entry. A change is checked against the store in any case. h5zarr append grows
 * any array, and another may have done so between its open and its claim. */
static bool spares_nodes(const model_file *file)
{
    return !file->options.is_source && !file->growing_dimension &&
           file->trusted_count > SMALL_STORE && !file->root->group->consolidation.is_stale;
}

/* One listing of the root is cheap, but netCDF would spend it on each open, unasked. */
static bool spares_listing(const model_object *group)
{
    const model_file *file = group->file;
    const group_consolidation *root = &file->root->group->consolidation;
    if (group != file->root)
        return spares_nodes(file);
    return !file->options.is_source && *root->version.nonce && !root->is_stale &&
           programs_called_by_netcdf();
}

/* Other libraries append to arrays, and a stale shape would make each append of ours fail. */
static bool may_grow(const json *document)
{
    const json *hints = hints_of(document);
    bool is_unlimited = !json_get(hints, "properties");
    JSON_EACH (length, json_get(hints, "maximum"))
        is_unlimited |= json_kind_of(length) == JSON_NULL;
    return zarr_is_array(document) && is_unlimited;
}

static int list_names(model_object *group, bool is_survey, error_report *error)
{
    model_file *file = group->file;
    if (!group->group->trusted_path)
        return list_store(group, error);
    if (goes_by_nodes(file) && file->capabilities.can_list &&
        !(is_survey && spares_listing(group))) {
        if (list_store(group, error) == 0)
            return 0;
        if (file->writable || group != file->root || error->system_code != EACCES)
            return -1;
        file->capabilities.can_list = false; /* a bucket may give its objects, and forbid this */
    }
    return list_trusted(group, error);
}

/* A "survey" loads all members, and not one that the program has named. */
static int list_children(model_object *group, bool is_survey, error_report *error)
{
    if (group->group->is_listed)
        return 0;
    if (list_names(group, is_survey, error) < 0)
        return object_explain(group, "list", error);
    group->group->is_listed = true;
    return 0;
}

static bool must_read(const model_object *group, const char *name, bool is_survey)
{
    const json *entry = json_get(trusted_children(group), name);
    json *document = NULL;
    if (!entry || !goes_by_nodes(group->file))
        return !entry;
    bool reads = !is_survey || !spares_nodes(group->file) ||
                 consolidated_parse_entry(entry, &document, ERROR_IGNORED) < 0 ||
                 may_grow(document);
    json_free(document);
    return reads;
}

/* Moves to the front the names whose nodes must be read, and counts them. */
static size_t put_unread_first(const model_object *group, const char **names, size_t count,
                               bool is_survey)
{
    size_t unread = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = names[i];
        if (!must_read(group, name, is_survey))
            continue;
        names[i] = names[unread];
        names[unread++] = name;
    }
    return unread;
}

/* A node that was read is only compared with its entry, and one whose entry is damaged is read. */
static int take_trusted(const model_object *group, const char *name, zarr_node *node,
                        error_report *error)
{
    model_file *file = group->file;
    json *listed = NULL;
    if (consolidated_parse_entry(json_get(trusted_children(group), name), &listed, error) < 0)
        return -1;
    if (node->is_read) {
        file->root->group->consolidation.is_stale |= !json_equal(listed, node->document);
        json_free(listed);
        return 0;
    }
    node->document = listed;
    return listed ? 0 : zarr_nodes_read(file->store, file->format, node, 1, error);
}

/* Gives a node for each name, which it reorders. Only those from the store have `is_read` set. */
static int read_nodes(model_object *group, const char **names, size_t count, bool is_survey,
                      zarr_tree *tree, error_report *error)
{
    int status = -1;
    model_file *file = group->file;
    size_t unread = put_unread_first(group, names, count, is_survey);
    char *prefix = object_prefix(group, error);
    if (!prefix)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (zarr_tree_add(tree, prefix, names[i], error) < 0)
            goto done;
    for (size_t i = 0; i < unread; i++) {
        tree->nodes[i].keeps_text = file->writable && !file->capabilities.has_latency;
        /* The program may want only the names. */
        tree->nodes[i].is_unparsed = is_survey && !group->group->trusted_path;
    }
    if (zarr_nodes_read(file->store, file->format, tree->nodes, unread, error) < 0)
        goto done;
    for (size_t i = 0; i < count && group->group->trusted_path; i++)
        if (take_trusted(group, names[i], &tree->nodes[i], error) < 0)
            goto done;
    status = 0;
done:
    free(prefix);
    return status;
}

static bool has_document(const zarr_node *node)
{
    return node->document || node->damage || node->is_unparsed;
}

/* Some programs write no document for a group, only the nodes below it. Inside a group of ours the
 * same pattern is what a delete left when it crashed, and is ignored. */
static int find_implicit_group(model_object *group, const char *name, zarr_node *node, bool *found,
                               error_report *error)
{
    const model_file *file = group->file;
    *found = false;
    if (has_document(node) || !file->capabilities.can_list || !group_is_foreign(group) ||
        !group_get_child(group, name))
        return 0;
    if (zarr_finds_node_below(file->store, file->format, node->prefix, found, error) < 0)
        return -1;
    if (*found && !(node->document = zarr_group_document(file->format)))
        return error_no_memory(error);
    return 0;
}

static int load_child(model_object *group, const char *name, zarr_node *node, error_report *error)
{
    bool is_implicit = false;
    if (find_implicit_group(group, name, node, &is_implicit, error) < 0)
        return -1;
    bool exists = has_document(node);
    /* An absent name is looked for again, since another writer may create it. */
    group_child *child =
        exists ? group_add_child(group, name, error) : group_get_child(group, name);
    if (!child)
        return exists ? -1 : 0;
    if (exists) {
        child->object = object_load(group->file, group, name, FORM_NODE,
                                    is_implicit ? LIFE_IMPLICIT : LIFE_STORED, node, error);
        /* Another writer has made a node of a name that is in use here. This process goes on
         * seeing its own link, until it opens the file again. */
        if (!child->object && error->kind != ERROR_EXISTS)
            return -1;
    }
    child->is_read = true;
    child->is_unconfirmed = child->object && !node->is_read && goes_by_nodes(group->file);

    const char *path = group->group->trusted_path;
    if (!path || (node->is_read && !json_get(trusted_children(group), name)) || !child->object ||
        !child->object->group)
        return 0;
    child->object->group->trusted_path = text_format(error, "%s%s%s", path, *path ? "/" : "", name);
    return child->object->group->trusted_path ? 0 : -1;
}

static int load_names(model_object *group, const char **names, size_t count, bool is_survey,
                      error_report *error)
{
    zarr_tree tree = {0};
    int status = read_nodes(group, names, count, is_survey, &tree, error);
    for (size_t i = 0; i < tree.count && status == 0; i++)
        status = load_child(group, names[i], &tree.nodes[i], error);
    /* From here on the node may change or go, and its entry must not bring it back. */
    for (size_t i = 0; i < tree.count && status == 0; i++)
        json_free(json_detach(trusted_children(group), names[i]));
    zarr_tree_free(&tree);
    return status;
}

/* Rules a name out by the group's listing, to spare a request for it. The group is listed first if
 * it is consolidated, or if the name is `likely_absent` and requests are slow. */
static int may_exist(model_object *group, const char *name, bool likely_absent, bool *possible,
                     error_report *error)
{
    const kv_capabilities *store = &group->file->capabilities;
    *possible = json_get(trusted_children(group), name) && !group->group->is_listed;
    if (*possible)
        return 0;
    bool lists =
        group->group->trusted_path || (likely_absent && store->has_latency && store->can_list);
    if (lists && list_children(group, false, error) < 0)
        return -1;
    *possible = !group->group->is_listed || group_get_child(group, name);
    return 0;
}

static bool is_unread(const model_object *group, const char *name)
{
    const group_child *child = group_get_child(group, name);
    return !(child && child->is_read) && name_is_usable(name);
}

/* A writer that opens a second member of a small group will likely open the rest, as an append to
 * every variable does. One round trip serves them all. A failure shows when its node is opened. */
static void prefetch_members(model_object *group)
{
    const json *members = trusted_children(group);
    const char *names[SMALL_GROUP];
    size_t count = 0;
    if (!goes_by_nodes(group->file) || group->group->opened_members++ != 1 ||
        json_count(members) > SMALL_GROUP)
        return;
    JSON_EACH (member, members)
        if (is_unread(group, json_key(member)))
            names[count++] = json_key(member);
    (void)!load_names(group, names, count, false, ERROR_IGNORED);
}

int children_load_one(model_object *group, const char *name, error_report *error)
{
    bool possible = false;
    if (!is_unread(group, name))
        return 0;
    if (may_exist(group, name, false, &possible, error) < 0)
        return -1;
    if (possible && json_get(trusted_children(group), name))
        prefetch_members(group);
    return possible && is_unread(group, name) ? load_names(group, &name, 1, false, error) : 0;
}

int children_load_all(model_object *group, error_report *error)
{
    if (list_children(group, true, error) < 0)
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
    int status = load_names(group, names, count, true, error);
    free((void *)names);
    return status;
}

static int add_unconfirmed(const model_object *group, group_child *first, group_child **batch,
                           zarr_tree *tree, error_report *error)
{
    size_t cursor = 0, most = MIN(group->group->confirmed_members + 1, LARGEST_BATCH);
    char *prefix = object_prefix(group, error);
    int status = prefix ? 0 : -1;
    for (group_child *child = first; child && status == 0 && tree->count < most;
         child = map_next(&group->group->children, &cursor)) {
        if (!child->is_unconfirmed || !child->object || (child == first && tree->count > 0))
            continue;
        batch[tree->count] = child;
        status = zarr_tree_add(tree, prefix, child->name, error);
    }
    free(prefix);
    return status;
}

/* A program that opens many members will likely open more, so each batch is as large as all those
 * before it. A failure shows when its node is opened. */
static void confirm_with_neighbours(model_object *group, group_child *first)
{
    const model_file *file = group->file;
    group_child *batch[LARGEST_BATCH];
    zarr_tree tree = {0};
    if (add_unconfirmed(group, first, batch, &tree, ERROR_IGNORED) == 0)
        (void)!zarr_nodes_read(file->store, file->format, tree.nodes, tree.count, ERROR_IGNORED);
    for (size_t i = 0; i < tree.count; i++)
        batch[i]->is_unconfirmed = !json_equal(tree.nodes[i].document, batch[i]->object->document);
    group->group->confirmed_members += tree.count;
    zarr_tree_free(&tree);
}

int children_confirm(model_object *object, error_report *error)
{
    model_object *group = object->stored_in;
    group_child *child = group ? group_get_child(group, object->stored_name) : NULL;
    if (!child || !child->is_unconfirmed || object->users > 0 || programs_called_by_netcdf())
        return 0;
    bool *is_stale = &group->file->root->group->consolidation.is_stale;
    if (!*is_stale)
        confirm_with_neighbours(group, child);
    if (!child->is_unconfirmed)
        return 0;
    *is_stale = true;
    if (object_refresh(object, error) < 0)
        return -1;
    child->is_unconfirmed = false;
    return 0;
}

/* Loads the node that we would store `name` as, or else one that has that name unescaped. */
static int load_spellings(model_object *group, const char *name, error_report *error)
{
    char *stored = name_escape(name, error);
    if (!stored)
        return -1;
    bool is_escaped = strcmp(stored, name) != 0;
    int status = children_load_one(group, stored, error);
    free(stored);
    if (status < 0)
        return -1;
    return is_escaped && !group_get(group, name) ? children_load_one(group, name, error) : 0;
}

int children_find_link(model_object *group, const char *name, group_link **link,
                       error_report *error)
{
    const char *variable = name_of_variable(name);
    if ((*link = group_get(group, name)) || group->group->is_loaded)
        return 0;
    if ((variable && load_spellings(group, variable, error) < 0) ||
        (!group_get(group, name) && load_spellings(group, name, error) < 0))
        return -1;
    *link = group_get(group, name);
    return 0;
}

int children_read_link_table(model_object *group, json **document, error_report *error)
{
    const char *name = LINK_TABLE_NAME;
    bool possible = false;
    *document = NULL;
    if (group->group->trusted_path && spares_nodes(group->file) &&
        !json_get(trusted_children(group), name))
        return 0;
    if (may_exist(group, name, true, &possible, error) < 0)
        return -1;
    if (!possible)
        return 0;
    int status = -1;
    zarr_tree tree = {0};
    if (read_nodes(group, &name, 1, group->group->is_listed, &tree, error) < 0 ||
        zarr_node_parse(tree.nodes, error) < 0)
        goto done;
    status = tree.nodes->damage ? error_set(error, ERROR_CORRUPT, "%s", tree.nodes->damage) : 0;
    *document = tree.nodes->document;
    tree.nodes->document = NULL;
done:
    zarr_tree_free(&tree);
    return status;
}

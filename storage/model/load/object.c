/* Objects from stored documents. */
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/format/outline.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/staging.h"

#include <stdlib.h>
#include <string.h>

static bool is_link_name(const char *name)
{
    return name && *name && !strchr(name, '/') && strcmp(name, ".") != 0;
}

/* A name in the hints is ignored once another program has renamed the node. */
static char *link_name_of(const model_object *group, const char *stored, const json *link,
                          error_report *error)
{
    char *name = NULL;
    if (json_is_text(json_get(link, "stored_as"), stored) &&
        hints_read_text(json_text(json_get(link, "name")), &name, error) < 0)
        return NULL;
    if (is_link_name(name) && !group_get(group, name))
        return name;
    free(name);
    name = name_unescape(stored, error);
    if (!name || !group_get(group, name))
        return name;
    free(name);
    return text_format(error, "%s", stored);
}

void link_load_hint(const json *hint, group_link *link)
{
    link->utf8 = json_is_true(json_get(hint, "utf8"));
    if (!json_to_int64(json_get(hint, "order"), &link->order) || link->order < 0 ||
        link->order > INT64_MAX / 2)
        link->order = NO_ORDER;
}

static int link_in(model_object *object, model_object *group, const char *name, const json *hint,
                   error_report *error)
{
    if (object->form == FORM_NODE) {
        object->stored_in = group;
        if (!(object->stored_name = strdup(name)))
            return error_no_memory(error);
    }
    char *link_name = object->form == FORM_NODE ? link_name_of(group, name, hint, error)
                                                : text_format(error, "%s", name);
    group_link *link = link_name ? group_add_link(group, link_name, LINK_HARD, error) : NULL;
    free(link_name);
    if (!link)
        return -1;
    link->owned = object;
    link_load_hint(hint, link);
    object->primary = link;
    return 0;
}

static int load_properties(model_object *object, const json *hints, error_report *error)
{
    if (properties_from_json(json_get(hints, "properties"), 0, &object->properties, error) == 0)
        return 0;
    object->properties = properties_of_foreign_node();
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

static int load_group(model_object *group, const json *hints, error_report *error)
{
    int64_t next_order = 0;
    if (load_properties(group, hints, error) < 0)
        return -1;
    if (json_to_int64(json_get(hints, "next_order"), &next_order) && next_order >= 0 &&
        next_order <= INT64_MAX / 2)
        group->group->next_order = next_order;
    return 0;
}

static int set_damage(model_object *object, const char *damage, error_report *error)
{
    if (!(object->damage = strdup(damage)))
        return error_no_memory(error);
    return dataset_load_damaged(object, error);
}

static int load_state(model_object *object, const char *damage, error_report *error)
{
    const json *hints = hints_of(object->document);
    uint64_t link_count = 0;
    if (!object->group && json_to_uint64(json_get(hints, "link_count"), &link_count) &&
        link_count >= 1 && link_count <= INT32_MAX)
        object->link_count = (unsigned)link_count;
    if (!json_to_int64(json_get(hints, "time"), &object->change_time))
        object->change_time = 0;
    if (hints_read_text(json_text(json_get(hints, "comment")), &object->comment, error) < 0)
        return -1;

    if (object->group)
        return load_group(object, hints, error);
    if (object->kind == OBJECT_TYPE && load_properties(object, hints, error) < 0)
        return -1;
    if (object->kind == OBJECT_TYPE)
        return type_from_json(json_get(hints, "type"), &object->type, error);
    if (damage)
        return set_damage(object, damage, error);
    object->dimensions.is_as_loaded = true;
    if (dataset_load(object, error) == 0)
        return 0;
    bool is_about_document = error->kind == ERROR_CORRUPT || error->kind == ERROR_UNSUPPORTED ||
                             error->kind == ERROR_INVALID;
    return is_about_document ? set_damage(object, error->message, error) : -1;
}

static void note_stored(model_object *object, const zarr_node *node)
{
    if (object->stored_in && node->text.size > 0 && node->holder.size == 0 &&
        hints_of(object->document))
        object->text_hash = zarr_text_hash(buffer_view(&node->text), node->consolidated.nonce);
    dataset_note_version(object, zarr_version_hash(&node->version));
}

static model_object *load_outline(model_object *group, const char *name,
                                  const array_outline *outline, zarr_node *node,
                                  error_report *error)
{
    json *link = NULL;
    model_object *dataset = object_new(group->file, OBJECT_DATASET, outline->token, error);
    if (!dataset)
        return NULL;
    dataset->link_count = 1;
    object_become(dataset, LIFE_STORED);
    object_become(dataset, LIFE_UNLOADED);
    if (!(dataset->unparsed = malloc(sizeof *node))) {
        (void)error_no_memory(error);
        goto fail;
    }
    *dataset->unparsed = *node;
    *node = (zarr_node){.is_read = true};
    if ((outline->link.size > 0 && json_parse(outline->link, &link, error) < 0 &&
         error->kind == ERROR_NO_MEMORY) ||
        link_in(dataset, group, name, link, error) < 0)
        goto fail;
    json_free(link);
    return dataset;
fail:
    json_free(link);
    object_free(dataset);
    return NULL;
}

model_object *object_load(model_file *file, model_object *group, const char *name, object_form form,
                          object_life life, zarr_node *node, error_report *error)
{
    error_report refusal;
    array_outline outline;
    if (node->is_unparsed && outline_read(buffer_view(&node->text), &outline))
        return load_outline(group, name, &outline, node, error);
    if (zarr_node_parse(node, error) < 0)
        return NULL;
    const char *damage = node->damage;
    object_kind kind = form == FORM_EMBEDDED ? OBJECT_TYPE : OBJECT_GROUP;
    if (!damage && zarr_is_array(node->document))
        kind = OBJECT_DATASET;
    if (!damage && kind == OBJECT_GROUP &&
        zarr_group_check(node->document, file->format, &refusal) < 0)
        damage = refusal.message;

    uint64_t token = hints_token_of(node->document, "id");
    model_object *object = object_new(file, damage ? OBJECT_DATASET : kind,
                                      token ? token : token_from_name(group, name), error);
    if (!object)
        return NULL;
    object->document = node->document;
    node->document = NULL;
    object->form = form;
    object->link_count = 1;
    object->is_newer = hints_are_newer(object->document);
    object_become(object, life);
    const json *link = json_get(hints_of(object->document), "link");
    if ((group && link_in(object, group, name, link, error) < 0) ||
        load_state(object, damage, error) < 0)
        goto fail;
    if (object->group && form == FORM_NODE && file->format == 3 && node->is_read) {
        object->group->consolidation.version = node->consolidated;
        object->group->consolidation.is_known = true;
        object->group->checked_version = node->consolidated.stored;
    }
    note_stored(object, node);
    return object;
fail:
    if (object->primary)
        group_remove_link(object->primary);
    object_free(object);
    return NULL;
}

int object_load_again(model_object *dataset, json *document, error_report *error)
{
    object_clear(dataset);
    dataset->document = document;
    dataset->is_newer = hints_are_newer(document);
    if (load_state(dataset, NULL, error) == 0)
        return 0;
    (void)!set_damage(dataset, error->message, ERROR_IGNORED);
    return -1;
}

json *object_read_document(const model_object *object, error_report *error)
{
    const model_file *file = object->file;
    zarr_node node = {.prefix = object_prefix(object, error)};
    json *document = NULL;
    if (node.prefix && zarr_nodes_read(file->store, file->format, &node, 1, error) == 0) {
        document = node.document;
        node.document = NULL;
        if (!document)
            error_format(error, node.damage ? ERROR_CORRUPT : ERROR_NOT_FOUND, "%s",
                         node.damage ? node.damage : "another program has removed it");
    }
    zarr_node_clear(&node);
    return document;
}

/* After a failure the text is gone, and the next try reads the store. */
static int load_unparsed(model_object *dataset, error_report *error)
{
    zarr_node *node = dataset->unparsed;
    int status = zarr_node_parse(node, error);
    dataset->document = node->document;
    node->document = NULL;
    if (status < 0 || load_state(dataset, node->damage, error) < 0) {
        object_clear(dataset);
        return -1;
    }
    object_become(dataset, LIFE_STORED);
    note_stored(dataset, node);
    zarr_node_clear(node);
    free(node);
    dataset->unparsed = NULL;
    return 0;
}

int object_reload(model_object *object, error_report *error)
{
    if (object && object->life == LIFE_COMMITTING) {
        if (file_is_inherited(object->file))
            return error_set(error, ERROR_INVALID,
                             "it was being stored when this process was forked: flush before "
                             "forking");
        staging_wait(object->file);
    }
    if (!object || object->life != LIFE_UNLOADED)
        return 0;
    if (object->unparsed)
        return load_unparsed(object, error);
    object->document = object_read_document(object, error);
    if (!object->document && error->kind != ERROR_NOT_FOUND && error->kind != ERROR_CORRUPT)
        return object_explain(object, "open", error);
    if (object->document && hints_token_of(object->document, "id") != object->token) {
        json_free(object->document);
        object->document = NULL;
        (void)object_refuse_stale(object, "replaced", error);
    }
    /* A dataset whose document is gone or broken loads as damaged, so it can still be deleted. */
    if (load_state(object, object->document ? NULL : error->message, error) < 0) {
        object_clear(object);
        return -1;
    }
    object_become(object, LIFE_STORED);
    return 0;
}

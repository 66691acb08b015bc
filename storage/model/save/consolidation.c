#include "storage/model/save/consolidation.h"

#include "storage/model/format/hints.h"
#include "storage/model/save/document.h"

#include <stdlib.h>

/* A patch rewrites the whole document, so a run of deletes withdraws the metadata instead. */
enum {
    MOST_EARLY_PATCHES = 3
};

/* A change that reaches each group above a node. `path` leads from the group to the node. */
typedef int (*ancestor_action)(model_object *group, const char *path, void *context,
                               error_report *error);
/* A request about the metadata of one group, which has some. */
typedef int (*store_action)(group_consolidation *state, consolidated_group *metadata,
                            const char *path, void *context, error_report *error);

static bool is_maintained(const model_file *file)
{
    return file->options.consolidated && file_writes_metadata(file);
}

bool consolidation_is_kept(const model_object *group)
{
    return group->file->format == 2 &&
           json_is_true(json_get(hints_of(group->document), KEEPS_CONSOLIDATED));
}

static bool may_have_metadata(const model_object *group)
{
    const group_consolidation *state = &group->group->consolidation;
    return group->form == FORM_NODE &&
           (!state->is_known || state->version.state != CONSOLIDATED_ABSENT);
}

static int act_in_store(model_object *group, const char *path, store_action action, void *context,
                        error_report *error)
{
    int status = -1;
    group_consolidation *state = &group->group->consolidation;
    char *prefix = object_prefix(group, error);
    consolidated_group metadata = {group->file->store, group->file->format, prefix, state->version,
                                   consolidation_is_kept(group)};
    if (!prefix || (!state->is_known && consolidated_read(&metadata, NULL, error) < 0))
        goto done;
    state->is_known = true;
    status = 0;
    if (metadata.version.state != CONSOLIDATED_ABSENT) {
        group->file->has_stale_consolidation = true;
        status = action(state, &metadata, path, context, error);
    }
    state->version = metadata.version;
done:
    free(prefix);
    return status;
}

/* Nothing above an orphan lists what is in it. */
static model_object *next_above(const model_object *group)
{
    return object_is_node(group) ? group->stored_in : NULL;
}

static int for_each_above(model_object *group, const char *path, ancestor_action action,
                          void *context, error_report *error)
{
    if (!group || !is_maintained(group->file))
        return 0;
    if (may_have_metadata(group) && action(group, path, context, error) < 0)
        return -1;
    if (!next_above(group))
        return 0;
    char *longer = text_format(error, "%s%s%s", group->stored_name, *path ? "/" : "", path);
    int status = longer ? for_each_above(group->stored_in, longer, action, context, error) : -1;
    free(longer);
    return status;
}

/* Removes the node or, given a dataset, writes its shape. */
static int patch(group_consolidation *state, consolidated_group *metadata, const char *path,
                 void *dataset, error_report *error)
{
    state->is_restructured = true;
    /* Write-behind or a failed flush has noted entries, which may be of nodes about to go. */
    state->needs_rebuild |= state->entries != NULL;
    if (metadata->version.state == CONSOLIDATED_WITHDRAWN)
        return 0;
    if (consolidated_can_withdraw(metadata) && ++state->early_patches > MOST_EARLY_PATCHES)
        return consolidated_withdraw(metadata, error);
    return dataset ? consolidated_edit(metadata, path, document_edit_shape, dataset, error)
                   : consolidated_remove(metadata, path, error);
}

static int patch_group(model_object *group, const char *path, void *dataset, error_report *error)
{
    return act_in_store(group, path, patch, dataset, error);
}

int consolidation_before_delete(model_object *group, const char *name, error_report *error)
{
    return for_each_above(group, name, patch_group, NULL, error);
}

int consolidation_before_shrink(model_object *dataset, error_report *error)
{
    return for_each_above(dataset->stored_in, dataset->stored_name, patch_group, dataset, error);
}

static int withdraw(group_consolidation *state, consolidated_group *metadata, const char *path,
                    void *context, error_report *error)
{
    (void)path;
    (void)context;
    state->needs_rebuild = true;
    return consolidated_can_withdraw(metadata) && metadata->version.state == CONSOLIDATED_PRESENT
               ? consolidated_withdraw(metadata, error)
               : 0;
}

static int withdraw_group(model_object *group, const char *path, void *context, error_report *error)
{
    return act_in_store(group, path, withdraw, context, error);
}

/* With the metadata withdrawn, a reader finds the node under one name or the other, whenever this
 * process dies. */
int consolidation_before_move(model_object *group, const char *name, model_object *to,
                              error_report *error)
{
    if (for_each_above(group, name, withdraw_group, NULL, error) < 0 ||
        for_each_above(to, "", withdraw_group, NULL, error) < 0)
        return -1;
    return consolidation_before_delete(group, name, error);
}

bool consolidation_withdraw(model_object *group)
{
    const consolidated_version *version = &group->group->consolidation.version;
    return is_maintained(group->file) && version->state == CONSOLIDATED_PRESENT &&
           withdraw_group(group, "", NULL, ERROR_IGNORED) == 0 &&
           version->state == CONSOLIDATED_WITHDRAWN;
}

static void plan_rebuild(model_object *group)
{
    for (; group; group = next_above(group))
        if (may_have_metadata(group))
            group->group->consolidation.needs_rebuild = group->file->has_stale_consolidation = true;
}

void consolidation_invalidate(model_object *group)
{
    plan_rebuild(group);
    for (; group; group = next_above(group))
        (void)consolidation_withdraw(group);
}

static int list_unknown(model_object *object, object_list *groups, error_report *error)
{
    for (; object && object->form == FORM_NODE; object = object->stored_in) {
        if (!object->group || object->group->consolidation.is_known)
            continue;
        if (object_list_append(groups, object, error) < 0)
            return -1;
        object->group->consolidation.is_known = true;
    }
    return 0;
}

/* Metadata whose version could not be read in time cannot be patched, and is rebuilt. */
static void take_version(model_object *group, const consolidated_group *metadata)
{
    group->group->consolidation.is_known = metadata != NULL;
    if (metadata)
        group->group->consolidation.version = metadata->version;
    else
        plan_rebuild(group);
}

int consolidation_before_writes(model_file *file, model_object *const *objects, size_t count,
                                error_report *error)
{
    int status = -1;
    bool is_read = false;
    object_list groups = {0};
    consolidated_group *metadata = NULL;
    for (size_t i = 0; i < count && is_maintained(file); i++)
        if (list_unknown(objects[i], &groups, error) < 0)
            goto done;
    if (!(metadata = calloc(groups.count + 1, sizeof *metadata))) {
        (void)error_no_memory(error);
        goto done;
    }
    for (size_t i = 0; i < groups.count; i++) {
        metadata[i] = (consolidated_group){file->store,
                                           file->format,
                                           object_prefix(groups.items[i], error),
                                           {0},
                                           consolidation_is_kept(groups.items[i])};
        if (!metadata[i].prefix)
            goto done;
    }
    is_read = consolidated_read_versions(metadata, groups.count, ERROR_IGNORED) == 0;
    status = 0;
done:
    for (size_t i = 0; i < groups.count; i++) {
        take_version(groups.items[i], is_read ? &metadata[i] : NULL);
        if (metadata)
            free((char *)metadata[i].prefix);
    }
    free(metadata);
    free((void *)groups.items);
    return status;
}

static int note_entry(model_object *group, const char *path, void *document, error_report *error)
{
    group_consolidation *state = &group->group->consolidation;
    model_file *file = group->file;
    /* A v3 group does not list itself. */
    if (file->format == 3 && *path == '\0')
        return 0;
    file->has_stale_consolidation = true;
    if (!state->entries && !(state->entries = json_new_object()))
        return error_no_memory(error);
    return json_set(state->entries, path, consolidated_entry(document, file->format), error);
}

void consolidation_note(model_object *group, const char *name, const json *document)
{
    if (for_each_above(group, name, note_entry, (void *)document, ERROR_IGNORED) < 0)
        plan_rebuild(group);
}

static int update(group_consolidation *state, consolidated_group *metadata, const char *path,
                  void *context, error_report *error)
{
    (void)path;
    (void)context;
    if (state->needs_rebuild || metadata->version.state == CONSOLIDATED_WITHDRAWN)
        return consolidated_rebuild(metadata, false, error);
    return consolidated_patch(metadata, state->entries, state->is_restructured, error);
}

static int update_group(model_object *group, error_report *error)
{
    group_consolidation *state = &group->group->consolidation;
    int status = act_in_store(group, "", update, NULL, error);
    json_free(state->entries);
    *state = (group_consolidation){
        .version = state->version, .is_known = state->is_known, .needs_rebuild = status < 0};
    if (status == 0)
        return 0;
    /* Readers must not go by metadata that lacks what this flush stored. Metadata that is past the
     * limit of a document stays withdrawn, which is no failure. */
    (void)consolidation_withdraw(group);
    state->needs_rebuild =
        state->version.state != CONSOLIDATED_WITHDRAWN || error->kind != ERROR_UNSUPPORTED;
    return state->needs_rebuild ? -1 : 0;
}

int consolidation_update(model_file *file, error_report *error)
{
    int status = 0;
    size_t cursor = 0;
    for (model_object *group;
         file->has_stale_consolidation && (group = map_next(&file->objects, &cursor));) {
        const group_consolidation *state = group->group ? &group->group->consolidation : NULL;
        if (state && (state->entries || state->is_restructured || state->needs_rebuild) &&
            object_is_attached(group) &&
            update_group(group, status < 0 ? ERROR_IGNORED : error) < 0)
            status = -1;
    }
    file->has_stale_consolidation = status < 0;
    /* Someone may consolidate the store while it is open. */
    if (file->root->group->consolidation.version.state == CONSOLIDATED_ABSENT)
        file->root->group->consolidation.is_known = false;
    return status;
}

/* Invariant 7: which consolidated metadata covers a node, and when it is brought up to date. */
#include "storage/model/file/internal.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>

/* A patch costs as much as the whole copy, so a run of deletes withdraws the copy instead. */
enum {
    MOST_EARLY_PATCHES = 3,
    SMALL_COPY = 64, /* nodes */
};

/* What is done to one copy. `path` leads from its group to the node. */
typedef int (*copy_action)(model_object *group, consolidated_copy *copy, const char *path,
                           void *context, error_report *error);

static bool keeps_copies(const model_file *file)
{
    return file->options.consolidated && !team_follows(file);
}

static int act_on(model_object *group, const char *path, copy_action action, void *context,
                  error_report *error)
{
    group_copy *state = &group->group->copy;
    char *prefix = placement_prefix(group, error);
    consolidated_copy copy = {group->file->store, group->file->format, prefix, state->version};
    int result = prefix ? 0 : -1;
    if (result == 0 && !state->is_known)
        result = consolidated_read(&copy, NULL, error);
    state->is_known = result == 0;
    if (result == 0 && copy.version.state != CONSOLIDATED_ABSENT)
        result = action(group, &copy, path, context, error);
    state->version = copy.version;
    free(prefix);
    return result;
}

static int act_on_each(model_object *group, const char *name, copy_action action, void *context,
                       error_report *error)
{
    if (!group || !keeps_copies(group->file) || group->storage == STORED_NOWHERE)
        return 0;
    char *path = text_format(error, "%s", name);
    while (path) {
        const group_copy *state = &group->group->copy;
        bool may_have_copy = !state->is_known || state->version.state != CONSOLIDATED_ABSENT;
        int result = may_have_copy ? act_on(group, path, action, context, error) : 0;
        /* Nothing above an orphan covers what is in it. */
        if (result || !group->stored_in || !group->is_stored) {
            free(path);
            return result;
        }
        char *longer = text_format(error, "%s%s%s", group->stored_name, *path ? "/" : "", path);
        free(path);
        path = longer;
        group = group->stored_in;
    }
    return -1;
}

/* Removes the node or, given a dataset, writes its shape. */
static int patch_early(model_object *group, consolidated_copy *copy, const char *path,
                       void *dataset, error_report *error)
{
    group_copy *state = &group->group->copy;
    state->is_restructured = group->file->has_stale_copies = true;
    /* Written ahead, or by a flush that failed: some of them may be about to go. */
    state->needs_rebuild |= state->entries != NULL;
    if (copy->version.state == CONSOLIDATED_WITHDRAWN)
        return 0;
    if (copy->format == 3 && ++state->early_patches > MOST_EARLY_PATCHES)
        return consolidated_withdraw(copy, error);
    return dataset ? consolidated_edit(copy, path, document_edit_shape, dataset, error)
                   : consolidated_remove(copy, path, error);
}

int copies_before_delete(model_object *group, const char *name, error_report *error)
{
    return act_on_each(group, name, patch_early, NULL, error);
}

int copies_before_shrink(model_object *dataset, error_report *error)
{
    return act_on_each(dataset->stored_in, dataset->stored_name, patch_early, dataset, error);
}

static int plan_rebuild(model_object *group, consolidated_copy *copy, const char *path,
                        void *context, error_report *error)
{
    (void)path;
    (void)context;
    group->group->copy.needs_rebuild = group->file->has_stale_copies = true;
    /* Then a reader finds the node under one name or the other, whenever this process dies. */
    if (copy->format == 3 && copy->version.state == CONSOLIDATED_PRESENT)
        return consolidated_withdraw(copy, error);
    return 0;
}

int copies_before_move(model_object *group, const char *name, model_object *to, error_report *error)
{
    if (act_on_each(group, name, plan_rebuild, NULL, error) ||
        act_on_each(to, "", plan_rebuild, NULL, error))
        return -1;
    return copies_before_delete(group, name, error);
}

/* A local reader of ours never sees that a copy is stale, after a crash or another program's edit.
 * So a writer renews a small copy, and a large one that it finds at odds with a node. */
void copies_expect(model_file *file, json *entries)
{
    if (json_count(entries) > SMALL_COPY) {
        file->expected = entries;
        return;
    }
    file->root->group->copy.needs_rebuild = true;
    json_free(entries);
}

int copies_compare(model_file *file, const zarr_node *node, error_report *error)
{
    if (!file->expected || node->damage)
        return 0;
    char *path = strndup(node->prefix, strlen(node->prefix) - 1);
    if (!path)
        return error_no_memory(error);
    json *expected = json_detach(file->expected, path);
    if ((expected || node->document) && !json_equal(expected, node->document)) {
        file->root->group->copy.needs_rebuild = true;
        json_free(file->expected);
        file->expected = NULL;
    }
    json_free(expected);
    free(path);
    return 0;
}

typedef struct copy_list {
    model_object **groups;
    consolidated_copy *copies;
    size_t count;
} copy_list;

static int add_unknown(copy_list *list, model_object *object, error_report *error)
{
    for (; object && object->storage == STORED_AS_NODE; object = object->stored_in) {
        if (!object->group || object->group->copy.is_known)
            continue;
        char *prefix = placement_prefix(object, error);
        if (!prefix)
            return -1;
        object->group->copy.is_known = true;
        list->groups[list->count] = object;
        list->copies[list->count++] =
            (consolidated_copy){object->file->store, object->file->format, prefix, {0}};
    }
    return 0;
}

static size_t count_unknown(const model_object *object)
{
    size_t count = 0;
    for (; object; object = object->stored_in)
        count += object->group && !object->group->copy.is_known;
    return count;
}

int copies_before_writes(model_file *file, model_object *const *objects, size_t count,
                         error_report *error)
{
    size_t most = 0;
    for (size_t i = 0; i < count && keeps_copies(file); i++)
        most += count_unknown(objects[i]);
    if (most == 0)
        return 0;
    most = most < file->objects.count ? most : file->objects.count;
    copy_list list = {(model_object **)calloc(most, sizeof(model_object *)),
                      calloc(most, sizeof(consolidated_copy)), 0};
    int result = list.groups && list.copies ? 0 : error_no_memory(error);
    for (size_t i = 0; i < count && result == 0; i++)
        result = add_unknown(&list, objects[i], error);
    if (result == 0)
        result = consolidated_read_versions(list.copies, list.count, error);
    for (size_t i = 0; i < list.count; i++) {
        list.groups[i]->group->copy.is_known = result == 0;
        list.groups[i]->group->copy.version = list.copies[i].version;
        free((char *)list.copies[i].prefix);
    }
    free(list.copies);
    free((void *)list.groups);
    return result;
}

static int note_entry(model_object *group, consolidated_copy *copy, const char *path,
                      void *document, error_report *error)
{
    group_copy *state = &group->group->copy;
    if (copy->format == 3 && *path == '\0')
        return 0;
    group->file->has_stale_copies = true;
    if ((state->entries || (state->entries = json_new_object())) &&
        json_set(state->entries, path, consolidated_entry(document, copy->format), error) == 0)
        return 0;
    state->needs_rebuild = true;
    return error_no_memory(error);
}

int copies_note(model_object *group, const char *name, const json *document, error_report *error)
{
    return act_on_each(group, name, note_entry, (void *)document, error);
}

static int bring_up_to_date(model_object *group, consolidated_copy *copy, const char *path,
                            void *context, error_report *error)
{
    const group_copy *state = &group->group->copy;
    (void)path;
    (void)context;
    if (state->needs_rebuild || copy->version.state == CONSOLIDATED_WITHDRAWN)
        return consolidated_rebuild(copy, false, error);
    return consolidated_patch(copy, state->entries, state->is_restructured, error);
}

int copies_after_flush(model_file *file, error_report *error)
{
    size_t cursor = 0;
    for (model_object *group;
         file->has_stale_copies && (group = map_next(&file->objects, &cursor));) {
        group_copy *state = group->group ? &group->group->copy : NULL;
        if (!state || !(state->entries || state->is_restructured || state->needs_rebuild) ||
            !object_is_attached(group))
            continue;
        if (act_on(group, "", bring_up_to_date, NULL, error)) {
            /* Its version may have moved on, and no longer predates the entries. */
            state->needs_rebuild = true;
            return -1;
        }
        json_free(state->entries);
        *state = (group_copy){.version = state->version, .is_known = true};
    }
    file->has_stale_copies = false;
    /* Someone may consolidate the store while it is open. */
    if (file->root->group->copy.version.state == CONSOLIDATED_ABSENT)
        file->root->group->copy.is_known = false;
    return 0;
}

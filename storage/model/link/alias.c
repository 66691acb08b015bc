/* Aliases: the hard links that are not their target's home. Only a walk of the whole file finds
 * those of an object, so one walk counts them for all, and serves a run of deletes. */
#include "storage/model/link/internal.h"
#include "storage/model/object/internal.h"

model_object *link_loaded_target(const group_link *link)
{
    if (link->resident || link->link_class != LINK_HARD)
        return link->resident;
    return map_get(&link->group->file->objects, &link->target.token, sizeof link->target.token);
}

int aliases_resolve(model_object *group, error_report *error)
{
    for (size_t cursor = 0, count = group->group->links.count;;) {
        /* Seeking a target may add links, or drop them, which restarts the pass. */
        if (count != group->group->links.count) {
            count = group->group->links.count;
            cursor = 0;
        }
        group_link *link = map_next(&group->group->links, &cursor);
        model_object *target = NULL;
        if (!link)
            return 0;
        if (link_target(link, &target, error) ||
            (link->resident && link->resident->group && aliases_resolve(link->resident, error)))
            return -1;
    }
}

static void count_in_tree(const model_object *group)
{
    size_t cursor = 0;
    for (group_link *link; (link = map_next(&group->group->links, &cursor));) {
        model_object *target = link_loaded_target(link);
        if (target && !link->resident) {
            target->alias_count++;
            target->alias = link;
        } else if (target && target->group) {
            count_in_tree(target);
        }
    }
}

int aliases_count(model_file *file, error_report *error)
{
    size_t cursor = 0;
    if (file->has_alias_counts && file->is_loaded)
        return 0;
    if (file_load_all(file, error) || aliases_resolve(file->root, error))
        return -1;
    for (model_object *object; (object = map_next(&file->objects, &cursor));) {
        object->alias_count = 0;
        object->alias = NULL;
    }
    count_in_tree(file->root);
    file->has_alias_counts = true;
    return 0;
}

void aliases_note_removal(const group_link *link)
{
    model_file *file = link->group->file;
    model_object *target = file->has_alias_counts ? link_loaded_target(link) : NULL;
    if (target && (link->resident ? target->group != NULL : !object_is_attached(link->group))) {
        file->has_alias_counts = false;
    } else if (target && !link->resident) {
        target->alias_count--;
        target->alias = NULL;
    }
}

/* Finding aliases. Only a walk of the whole file finds those of an object, so one walk counts them
 * for all, and serves a run of deletes. */
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"

#include <string.h>

int aliases_resolve(model_object *group, error_report *error)
{
    size_t cursor = 0;
    for (group_link *link; (link = map_next(&group->group->links, &cursor));) {
        model_object *target = NULL;
        if (link_target(link, &target, error) < 0 ||
            (link->owned && link->owned->group && aliases_resolve(link->owned, error) < 0))
            return -1;
    }
    return 0;
}

static void count_in_tree(const model_object *group)
{
    size_t cursor = 0;
    for (group_link *link; (link = map_next(&group->group->links, &cursor));) {
        model_object *target = link_loaded_target(link);
        if (target && !link->owned) {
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
    if (file_load_all(file, error) < 0 || aliases_resolve(file->root, error) < 0)
        return -1;
    for (model_object *object; (object = map_next(&file->objects, &cursor));) {
        object->alias_count = 0;
        object->alias = NULL;
    }
    count_in_tree(file->root);
    file->has_alias_counts = true;
    return 0;
}

/* Of several it gives the first by name, so that the ranks of a parallel file choose alike. */
group_link *aliases_find_surviving(const model_object *root)
{
    const group_link *through = NULL;
    group_link *chosen = NULL;
    size_t cursor = 0;
    for (group_link *link; (link = map_next(&root->group->links, &cursor));) {
        const model_object *target = link_loaded_target(link);
        group_link *found = NULL;
        if (!target || (through && strcmp(link->name, through->name) > 0))
            continue;
        if (link->owned && target->group)
            found = aliases_find_surviving(target);
        else if (!link->owned && !object_is_attached(target))
            found = link;
        if (found) {
            through = link;
            chosen = found;
        }
    }
    return chosen;
}

/* A group's links, from its nodes and its link table together. */
#include "storage/model/load/load.h"

int group_find(model_object *group, const char *name, group_link **link, error_report *error)
{
    if (children_find_link(group, name, link, error) < 0 ||
        (!*link && link_table_load(group, error) < 0))
        return -1;
    *link = group_get(group, name);
    return 0;
}

int group_load(model_object *group, error_report *error)
{
    if (group->group->is_loaded)
        return 0;
    if (children_load_all(group, error) < 0 || link_table_load(group, error) < 0)
        return -1;
    group->group->is_loaded = true;
    return 0;
}

int group_load_tree(model_object *group, error_report *error)
{
    if (group_load(group, error) < 0)
        return -1;
    size_t cursor = 0;
    for (const group_link *link; (link = map_next(&group->group->links, &cursor));)
        if (link->owned && link->owned->group && group_load_tree(link->owned, error) < 0)
            return -1;
    return 0;
}

int file_load_all(model_file *file, error_report *error)
{
    if (!file->is_loaded && group_load_tree(file->root, error) < 0)
        return -1;
    file->is_loaded = true;
    return 0;
}

/* Links as a program sees them. A crash, or another program, may have removed the target of an
 * alias, which then counts as no link. */
#include "storage/model/load/load.h"

#include <stdlib.h>
#include <string.h>

static int check_group(const model_object *group, error_report *error)
{
    return group->group ? 0 : error_set(error, ERROR_INVALID, "the location is not a group");
}

int link_target(group_link *link, model_object **object, error_report *error)
{
    *object = link->owned;
    if (*object || link->link_class != LINK_HARD)
        return object_reload(*object, error);
    if (target_find(link->group->file, &link->target, object, error) < 0)
        return -1;
    /* A target that was found by its path may have another token by now. */
    if (*object)
        link->target.token = (*object)->token;
    return 0;
}

static int drop_if_dangling(group_link **link, error_report *error)
{
    model_object *target = NULL;
    if (link_target(*link, &target, error) < 0)
        return -1;
    if (!target && (*link)->link_class == LINK_HARD) {
        group_remove_link(*link);
        *link = NULL;
    }
    return 0;
}

int link_look_up(model_object *group, const char *name, group_link **link, error_report *error)
{
    *link = NULL;
    if (check_group(group, error) < 0)
        return -1;
    if (strchr(name, '/'))
        return 0;
    if (group_find(group, name, link, error) < 0)
        return -1;
    return *link && !(*link)->owned ? drop_if_dangling(link, error) : 0;
}

int link_require(model_object *group, const char *name, group_link **link, error_report *error)
{
    if (link_look_up(group, name, link, error) < 0)
        return -1;
    return *link ? object_reload((*link)->owned, error)
                 : error_set(error, ERROR_NOT_FOUND, "object '%s' doesn't exist", name);
}

static int drop_dangling(model_object *group, error_report *error)
{
    int status = -1;
    const hash_map *links = &group->group->links;
    /* Listed first, since a removal disturbs a walk of the table. */
    group_link **aliases = (group_link **)calloc(links->count + 1, sizeof(group_link *));
    size_t count = 0;
    size_t cursor = 0;
    if (!aliases)
        return error_no_memory(error);
    for (group_link *link; (link = map_next(links, &cursor));)
        if (link->link_class == LINK_HARD && !link->owned)
            aliases[count++] = link;
    for (size_t i = 0; i < count; i++)
        if (drop_if_dangling(&aliases[i], error) < 0)
            goto done;
    status = 0;
done:
    free((void *)aliases);
    return status;
}

int links_verify(model_object *group, error_report *error)
{
    if (check_group(group, error) < 0 || group_load(group, error) < 0)
        return -1;
    if (group->group->is_verified)
        return 0;
    if (drop_dangling(group, error) < 0 || group_sort(group, INDEX_BY_CREATION, error) < 0)
        return -1;
    group->group->is_verified = true;
    return 0;
}

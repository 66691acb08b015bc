#include "core/name_list.h"

#include <stdio.h>
#include <string.h>

static bool has_name(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; at; at = strstr(at, ", ")) {
        at += at == text && *at != ',' ? 0 : strlen(", ");
        if (strncmp(at, name, length) == 0 && (!at[length] || at[length] == ','))
            return true;
    }
    return false;
}

void name_list_add(name_list *list, const char *name)
{
    if (has_name(list->text, name))
        return;
    list->count++;
    if (list->is_cut)
        return;
    size_t used = strlen(list->text), room = sizeof list->text - used;
    list->is_cut = strlen(name) + sizeof ", , ..." > room;
    if (used == 0)
        snprintf(list->text, room, list->is_cut ? "%.200s..." : "%s", name);
    else
        snprintf(list->text + used, room, ", %s", list->is_cut ? "..." : name);
}

/* The option string is only copied here. A failure would break HDF5's start-up, so it is parsed
 * when a file is opened. */
#include "vol/connector.h"

#include <stdlib.h>
#include <string.h>

static void *on_copy(const void *info)
{
    return strdup(info);
}

static herr_t on_compare(int *order, const void *first, const void *second)
{
    *order = strcmp(first, second);
    return 0;
}

static herr_t on_free(void *info)
{
    free(info);
    return 0;
}

static herr_t on_to_text(const void *info, char **text)
{
    size_t size = strlen(info) + 1;
    *text = H5allocate_memory(size, false);
    if (!*text)
        return -1;
    memcpy(*text, info, size);
    return 0;
}

static herr_t on_from_text(const char *text, void **info)
{
    *info = strdup(text ? text : "");
    return *info ? 0 : -1;
}

const H5VL_info_class_t info_callbacks = {
    .copy = on_copy,
    .cmp = on_compare,
    .free = on_free,
    .to_str = on_to_text,
    .from_str = on_from_text,
};

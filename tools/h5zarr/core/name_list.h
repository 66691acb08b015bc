/* The first few of many names, for a message of one line. All zeros is empty. */
#ifndef TOOLS_H5ZARR_CORE_NAME_LIST_H
#define TOOLS_H5ZARR_CORE_NAME_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct name_list {
    char text[256]; /* "a, b, c, ..." */
    size_t count;   /* also those that the text has no room for */
    bool is_cut;
} name_list;

/* Passes over a name that the text has already. */
void name_list_add(name_list *list, const char *name);

#endif

#include "core/link_table.h"

#include "storage/model/format/name.h"

#include <string.h>

static const char SUFFIX[] = LINK_TABLE_NAME "/";

const json *link_table_entries(const zarr_node *node)
{
    size_t length = strlen(node->prefix);
    const char *name = node->prefix + length - (length < strlen(SUFFIX) ? length : strlen(SUFFIX));
    bool is_table = strcmp(name, SUFFIX) == 0 && (name == node->prefix || name[-1] == '/');
    return is_table ? json_get(json_get(node->document, "attributes"), "links") : NULL;
}

char *link_table_path(const zarr_node *node, const json *entry, error_report *error)
{
    int length = (int)(strlen(node->prefix) - strlen(SUFFIX));
    return text_format(error, "/%.*s%s", length, node->prefix, json_key(entry));
}

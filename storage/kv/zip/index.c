#include "storage/kv/zip/index.h"

#include <stdlib.h>

static bool is_folder(byte_view name)
{
    return name.size == 0 || name.data[name.size - 1] == '/';
}

zip_node *zip_index_find(const zip_index *index, const char *name)
{
    return map_get(&index->nodes, name, strlen(name));
}

static byte_view folder_of(byte_view name)
{
    const uint8_t *slash = memrchr(name.data, '/', name.size - 1);
    return (byte_view){name.data, slash ? (size_t)(slash + 1 - name.data) : 0};
}

/* Removes a node that has no members, and then each folder that this leaves empty. */
static void prune(zip_index *index, zip_node *node)
{
    while (node && !node->first) {
        zip_node *parent = node->parent;
        if (node->next)
            node->next->previous = node->previous;
        if (parent)
            *(node->previous ? &node->previous->next : &parent->first) = node->next;
        map_remove(&index->nodes, node->name, node->name_size);
        free(node);
        node = parent;
    }
    index->last_folder = NULL;
}

static zip_node *add_node(zip_index *index, zip_node *parent, byte_view name, error_report *error)
{
    zip_node *node = malloc(sizeof *node + name.size + 1);
    if (node) {
        *node = (zip_node){.parent = parent, .name_size = (uint32_t)name.size};
        *(char *)mempcpy(node->name, name.data, name.size) = '\0';
    }
    if (!node || map_put(&index->nodes, node->name, name.size, node, error) < 0) {
        free(node);
        prune(index, parent);
        (void)error_no_memory(error);
        return NULL;
    }
    if (parent && (node->next = parent->first))
        node->next->previous = node;
    if (parent)
        parent->first = node;
    return node;
}

static zip_node *need_folder(zip_index *index, byte_view name, error_report *error)
{
    if (index->last_folder && views_equal(zip_node_name(index->last_folder), name))
        return index->last_folder;
    byte_view known = name;
    zip_node *folder;
    while (!(folder = map_get(&index->nodes, known.data, known.size)) && known.size > 0)
        known = folder_of(known);
    if (!folder)
        folder = add_node(index, NULL, known, error);
    while (folder && known.size < name.size) {
        while (name.data[known.size++] != '/')
            continue;
        folder = add_node(index, folder, known, error);
    }
    return index->last_folder = folder;
}

zip_node *zip_index_add(zip_index *index, byte_view key, error_report *error)
{
    zip_node *entry = map_get(&index->nodes, key.data, key.size);
    if (entry)
        return entry;
    zip_node *folder = need_folder(index, folder_of(key), error);
    entry = folder ? add_node(index, folder, key, error) : NULL;
    index->count += entry != NULL;
    return entry;
}

void zip_index_remove(zip_index *index, zip_node *entry)
{
    index->count--;
    prune(index, entry);
}

zip_node *zip_index_next(const zip_node *folder, const zip_node *previous)
{
    while (previous && previous != folder && !previous->next)
        previous = previous->parent;
    if (previous == folder)
        return NULL;
    zip_node *node = previous ? previous->next : folder->first;
    while (node->first)
        node = node->first;
    return node;
}

int zip_index_collect(const zip_index *index, const char *prefix, zip_node ***entries,
                      size_t *count, error_report *error)
{
    const zip_node *folder = zip_index_find(index, prefix);
    size_t capacity = 0;
    *entries = NULL;
    *count = 0;
    for (zip_node *entry = NULL; (entry = zip_index_next(folder, entry));) {
        if (array_reserve((void *)entries, &capacity, *count + 1, sizeof(zip_node *), error) < 0)
            return -1;
        (*entries)[(*count)++] = entry;
    }
    return 0;
}

int zip_index_list(const zip_index *index, kv_request *request)
{
    const zip_node *folder = zip_index_find(index, request->key);
    bool is_deep = request->operation == KV_LIST_ALL;
    if (!folder)
        return 0;
    for (const zip_node *node = is_deep ? zip_index_next(folder, NULL) : folder->first; node;
         node = is_deep ? zip_index_next(folder, node) : node->next) {
        bool is_prefix = is_folder(zip_node_name(node));
        if (kv_listing_add(&request->listing, node->name + folder->name_size,
                           node->name_size - folder->name_size - is_prefix, is_prefix,
                           is_deep ? node->place.size : 0, &request->error) < 0)
            return -1;
    }
    return 0;
}

void zip_index_free(zip_index *index)
{
    size_t cursor = 0;
    for (zip_node *node; (node = map_next(&index->nodes, &cursor));)
        free(node);
    map_free(&index->nodes);
    *index = (zip_index){0};
}

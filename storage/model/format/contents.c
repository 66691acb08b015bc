#include "storage/model/format/contents.h"

#include "common/encoding.h"
#include "storage/kv/claim.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/zarr/array.h"

#include <stdlib.h>
#include <string.h>

/* The marks in `nodes`. */
static const char GROUP[] = "";
static const char FOREIGN_GROUP[] = "+"; /* the groups in it need no documents */
static const char UNKNOWN[] = "*";       /* it may have members, or chunks of any spelling */

static const char DIGITS[] = "0123456789";

enum {
    READS_AT_ONCE = 256
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Whether any Zarr array could have this chunk key. */
static bool may_be_chunk(const char *key)
{
    if (*key == 'c' && !key[1])
        return true;
    if (*key == 'c' && (key[1] == '/' || key[1] == '.'))
        key += 2;
    for (; is_digit(*key); key++) {
        key += strspn(key, DIGITS);
        if (*key != '/' && *key != '.')
            return !*key;
    }
    return false;
}

/* Whether a key differs from an array's first only in its numbers. A link may stop short.
 * Zarr 2's keys may be nested though the document does not say so. */
static bool is_spelt_as(const char *key, bool is_link, const char *first)
{
    bool may_nest = *first == '0';
    for (; *key && *first; first++) {
        if (*first == '0' ? !is_digit(*key) : *key != *first && !(may_nest && *key == '/'))
            return false;
        key += *first == '0' && *key != '0' ? strspn(key, DIGITS) : 1;
    }
    return !*key && *first == (is_link ? '/' : '\0');
}

static bool is_zarr(const json *document, int format)
{
    const json *type = json_get(document, "node_type");
    return json_is_integer(json_get(document, "zarr_format")) &&
           (format == 2 || json_is_text(type, "group") || json_is_text(type, "array"));
}

/* What a crash or a slip makes of a document, as opposed to another kind of file. */
static bool is_damaged_zarr(byte_view text)
{
    size_t blank = 0;
    while (blank < text.size && strchr("{[] \r\n", text.data[blank]))
        blank++;
    return blank == text.size || memmem(text.data, text.size, "\"zarr_format\"", 13) ||
           memmem(text.data, text.size, "\"shape\"", 7);
}

static json *mark_of(const json *document, int format)
{
    char key[ZARR_CHUNK_KEY_SIZE];
    if (document && !zarr_is_array(document))
        return json_new_text(hints_of(document) ? GROUP : FOREIGN_GROUP);
    return json_new_text(zarr_first_chunk_key(document, format, key) ? key : UNKNOWN);
}

static int set_mark(json **nodes, const char *prefix, json *mark, error_report *error)
{
    if (*nodes || (*nodes = json_new_object()))
        return json_set(*nodes, prefix, mark, error);
    json_free(mark);
    return error_no_memory(error);
}

int contents_add_node(store_contents *contents, const char *prefix, const json *document,
                      error_report *error)
{
    return set_mark(&contents->nodes, prefix, mark_of(document, contents->format), error);
}

/* Marks the node of a document that has been fetched, unless that is no Zarr. */
static int take_reply(const kv_request *get, int format, json **nodes, error_report *error)
{
    json *document = NULL;
    byte_view text = buffer_view(&get->body);
    if (get->status == KV_FAILED && get->error.kind != ERROR_CORRUPT) {
        *error = get->error;
        return -1;
    }
    if (get->status == KV_OK && json_parse(text, &document, error) < 0 &&
        error->kind == ERROR_NO_MEMORY)
        return -1;
    int status = 0;
    bool is_object = json_kind_of(document) == JSON_OBJECT;
    if (is_object ? is_zarr(document, format) : get->status != KV_ABSENT && is_damaged_zarr(text)) {
        char *prefix =
            text_format(error, "%.*s", (int)(kv_last_name(get->key) - get->key), get->key);
        status = prefix
                     ? set_mark(nodes, prefix, mark_of(is_object ? document : NULL, format), error)
                     : -1;
        free(prefix);
    }
    json_free(document);
    return status;
}

static int read_documents(const store_contents *contents, const char *const *keys, size_t count,
                          json **nodes, error_report *error)
{
    int status = 0;
    size_t most = count < READS_AT_ONCE ? count : READS_AT_ONCE;
    kv_request *gets = malloc(most * sizeof *gets + 1);
    if (!gets)
        return error_no_memory(error);
    for (size_t at = 0; at < count && status == 0; at += most) {
        size_t length = count - at < most ? count - at : most;
        for (size_t i = 0; i < length; i++)
            gets[i] = (kv_request){KV_GET, keys[at + i], .limit = MAX_DOCUMENT_SIZE};
        (void)!kv_run_all(contents->store, gets, length, error); /* each has its own status */
        for (size_t i = 0; i < length; i++) {
            if (status == 0)
                status = take_reply(&gets[i], contents->format, nodes, error);
            kv_request_free(&gets[i]);
        }
    }
    free(gets);
    return status;
}

/* The names of the keys that make a node, ending with NULL. */
static const char *const *document_names(int format)
{
    static const char *const v3[] = {"zarr.json", NULL}, *const v2[] = {".zgroup", ".zarray", NULL};
    return format == 3 ? v3 : v2;
}

static int take_root(store_contents *contents, const zarr_root *root, error_report *error)
{
    const json *hints = hints_of(root->node.document);
    const json *document = root->format ? root->node.document : json_get(root->entries, "");
    if (!root->format && !document)
        return zarr_root_missing("it", error);
    contents->format = root->format ? root->format : 2;
    if (json_is_true(json_get(hints, "clearing")) && json_get(json_get(hints, "nodes"), ""))
        return (contents->nodes = json_copy(json_get(hints, "nodes"))) ? 0 : error_no_memory(error);
    if (is_zarr(document, contents->format))
        return contents_add_node(contents, "", document, error);
    if (read_documents(contents, document_names(contents->format), contents->format == 3 ? 1 : 2,
                       &contents->nodes, error) < 0)
        return -1;
    if (contents->nodes)
        return 0;
    return error_set(error, ERROR_EXISTS, "it is not a Zarr store: its %s is another kind of file",
                     contents->format == 3 ? "zarr.json" : ".zgroup or .zarray");
}

int contents_read_root(store_contents *contents, error_report *error)
{
    zarr_root root;
    int status = zarr_root_read(contents->store, ZARR_ROOT_WITH_ENTRIES, &root, error) < 0
                     ? -1
                     : take_root(contents, &root, error);
    contents->entries = root.entries;
    root.entries = NULL;
    zarr_root_clear(&root);
    return status;
}

static const json *get_by_length(const json *object, char *key, size_t length)
{
    char kept = key[length];
    key[length] = '\0';
    const json *member = json_get(object, key);
    key[length] = kept;
    return member;
}

/* The mark of the nearest node whose prefix lies in the first `*length` bytes of the key. Sets that
 * to the prefix's length. */
static const char *nearest_node(const store_contents *contents, char *key, size_t *length)
{
    for (;; --*length) {
        const char *mark = *length == 0 || key[*length - 1] == '/'
                               ? json_text(get_by_length(contents->nodes, key, *length))
                               : NULL;
        if (mark || *length == 0)
            return mark;
    }
}

static bool is_unlinked(const char *key)
{
    return strncmp(key, ORPHAN_PREFIX, strlen(ORPHAN_PREFIX)) == 0;
}

/* A store that was copied from a bucket may have some. */
static bool is_lease(const char *key)
{
    return strncmp(key, LEASE_FOLDER "/", sizeof LEASE_FOLDER) == 0;
}

static bool is_group(const char *mark)
{
    return mark && (!*mark || *mark == *FOREIGN_GROUP || *mark == *UNKNOWN);
}

/* Whether a reader finds the node that has this prefix. */
static bool is_member(const store_contents *contents, char *prefix)
{
    size_t length = strlen(prefix) - 1;
    const char *mark = nearest_node(contents, prefix, &length);
    bool is_direct = !strchr(prefix + length, '/')[1];
    return is_unlinked(prefix) || (is_group(mark) && (is_direct || *mark == *FOREIGN_GROUP));
}

/* Adds the keys that may make a node to `unread`, or its mark to `found` if the entries have it. */
static int find_documents(const store_contents *contents, const struct kv_entry *entry,
                          json **found, json *unread, error_report *error)
{
    const char *key = entry->name;
    int length = entry->is_prefix ? (int)strlen(key) : (int)(kv_last_name(key) - key) - 1;
    for (const char *const *name = document_names(contents->format); *name && length > 0; name++) {
        if (!entry->is_prefix && strcmp(kv_last_name(key), *name) != 0)
            continue;
        char *path = text_format(error, "%.*s/%s", length, key, *name);
        if (!path)
            return -1;
        const json *listed = get_by_length(contents->entries, path, (size_t)length);
        if (listed)
            path[length + 1] = '\0';
        int status = listed ? set_mark(found, path, mark_of(listed, contents->format), error)
                            : json_set(unread, path, json_new_null(), error);
        free(path);
        if (status < 0)
            return -1;
    }
    return 0;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, so that a group comes before its members. */
static const char **keys_of(const json *object, error_report *error)
{
    size_t count = 0;
    const char **keys = (const char **)calloc(json_count(object) + 1, sizeof *keys);
    if (!keys) {
        (void)error_no_memory(error);
        return NULL;
    }
    JSON_EACH (member, object)
        keys[count++] = json_key(member);
    qsort((void *)keys, count, sizeof *keys, compare_texts);
    return keys;
}

static int add_members(store_contents *contents, const json *found, error_report *error)
{
    const char **prefixes = keys_of(found, error);
    int status = prefixes ? 0 : -1;
    for (size_t i = 0; status == 0 && prefixes[i]; i++) {
        char *prefix = text_format(error, "%s", prefixes[i]);
        if (!prefix)
            status = -1;
        else if (json_get(contents->nodes, prefix) || is_member(contents, prefix))
            status = set_mark(&contents->nodes, prefix, json_copy(json_get(found, prefix)), error);
        free(prefix);
    }
    free((void *)prefixes);
    return status;
}

static int find_nodes(store_contents *contents, error_report *error)
{
    int status = -1;
    const char **keys = NULL;
    json *found = NULL, *unread = json_new_object();
    if (!unread)
        return error_no_memory(error);
    for (size_t i = 0; i < contents->keys.count; i++)
        if (find_documents(contents, &contents->keys.entries[i], &found, unread, error) < 0)
            goto done;
    if (!(keys = keys_of(unread, error)) ||
        read_documents(contents, keys, json_count(unread), &found, error) < 0)
        goto done;
    status = add_members(contents, found, error);
done:
    free((void *)keys);
    json_free(unread);
    json_free(found);
    return status;
}

/* A new dataset's chunks are stored before its document. They lie one name below a group, or at any
 * depth under a prefix for unlinked objects. Elsewhere a bare number says too little. */
static bool is_staged_chunk(const char *key, const char *rest)
{
    for (const char *slash = strchr(rest, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (!is_unlinked(key))
            return slash[1] == 'c' && may_be_chunk(slash + 1);
        if (may_be_chunk(slash + 1))
            return true;
    }
    return false;
}

int contents_kind_of(const store_contents *contents, const struct kv_entry *entry, key_kind *kind,
                     error_report *error)
{
    char *key = entry->name;
    size_t length = strlen(key);
    const char *mark = nearest_node(contents, key, &length), *rest = key + length;
    char *link = entry->is_prefix ? text_format(error, "%s/", key) : NULL;
    if (entry->is_prefix && !link)
        return -1;
    if (link ? json_get(contents->nodes, link) != NULL
             : name_is_metadata(is_unlinked(key) ? kv_last_name(key) : rest))
        *kind = KEY_DOCUMENT;
    else if (mark && !is_group(mark) && !is_lease(key))
        *kind = is_spelt_as(rest, entry->is_prefix, mark) ? KEY_DATA : KEY_OTHER;
    else if (is_staged_chunk(key, rest) || is_lease(key) ||
             (mark && *mark == *UNKNOWN && may_be_chunk(rest)))
        *kind = KEY_DATA;
    else
        *kind = KEY_OTHER;
    free(link);
    return 0;
}

/* A file manager's files go with the store, unless they may belong to the user's. */
static int sort_keys(store_contents *contents, error_report *error)
{
    const kv_listing *keys = &contents->keys;
    contents->other = NULL;
    if (find_nodes(contents, error) < 0)
        return -1;
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->entries[i].name;
        if (contents_kind_of(contents, &keys->entries[i], &contents->kinds[i], error) < 0)
            return -1;
        bool is_padding = kv_descriptor(contents->store) && strcmp(key, ".padding") == 0;
        if (contents->kinds[i] == KEY_OTHER && !name_is_stray(kv_last_name(key)) && !is_padding)
            contents->other = key;
    }
    for (size_t i = 0; i < keys->count && !contents->other; i++)
        if (contents->kinds[i] == KEY_OTHER)
            contents->kinds[i] = KEY_DATA;
    return 0;
}

int contents_read(store_contents *contents, const char *prefix, error_report *error)
{
    kv_request list = {KV_LIST_ALL, prefix, .stays_inside = true};
    int status = kv_run_all(contents->store, &list, 1, error);
    contents->prefix = prefix;
    contents->keys = list.listing;
    if (status < 0)
        return -1;
    for (size_t i = 0; *prefix && i < list.listing.count; i++) {
        char *key = text_format(error, "%s%s", prefix, list.listing.entries[i].name);
        if (!key)
            return -1;
        free(list.listing.entries[i].name);
        list.listing.entries[i].name = key;
    }
    if (!(contents->kinds = calloc(list.listing.count + 1, sizeof *contents->kinds)))
        return error_no_memory(error);
    if (sort_keys(contents, error) < 0)
        return -1;
    if (!contents->other || json_count(contents->entries) == 0)
        return 0;
    /* Stale entries would make chunks look like a user's files. */
    json_free(contents->entries);
    contents->entries = NULL;
    return sort_keys(contents, error);
}

static int delete_kind(const store_contents *contents, key_kind kind, bool top_only,
                       error_report *error)
{
    size_t count = 0;
    const char **keys = (const char **)calloc(contents->keys.count + 1, sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    for (size_t i = 0; i < contents->keys.count; i++) {
        const char *key = contents->keys.entries[i].name;
        if (contents->kinds[i] == kind && strcmp(key, "zarr.json") != 0 &&
            !(top_only && strchr(key, '/')))
            keys[count++] = key;
    }
    int status = kv_delete_keys(contents->store, keys, count, error);
    free((void *)keys);
    return status;
}

static int delete_branches(const store_contents *contents, error_report *error)
{
    int status = 0;
    char *branch = NULL;
    for (size_t i = 0; i < contents->keys.count && status == 0; i++) {
        const char *key = contents->keys.entries[i].name, *slash = strchr(key, '/');
        if (!slash || (branch && strncmp(key, branch, strlen(branch)) == 0))
            continue;
        free(branch);
        branch = text_format(error, "%.*s", (int)(slash + 1 - key), key);
        status = branch ? kv_delete_prefix(contents->store, branch, error) : -1;
    }
    free(branch);
    return status;
}

/* Documents go first, so that a reader who lists the store finds no array that lacks its chunks. A
 * local tree goes faster whole than key by key. Elsewhere keys go in batches. */
int contents_delete(const store_contents *contents, error_report *error)
{
    bool goes_whole = !contents->other && !kv_capabilities_of(contents->store).has_latency;
    if (delete_kind(contents, KEY_DOCUMENT, false, error) < 0)
        return -1;
    if (goes_whole && *contents->prefix)
        return kv_delete_prefix(contents->store, contents->prefix, error);
    if ((goes_whole && delete_branches(contents, error) < 0) ||
        delete_kind(contents, KEY_DATA, goes_whole, error) < 0)
        return -1;
    /* A bucket's folder markers are in no listing. */
    bool is_emptied = !contents->other && *contents->prefix;
    return is_emptied ? kv_delete_prefix(contents->store, contents->prefix, error) : 0;
}

json *contents_to_hint(const store_contents *contents)
{
    json *hint = json_new_object();
    JSON_EACH (node, contents->nodes)
        if (utf8_is_plain(view_of_text(json_key(node))))
            hint = json_with(hint, json_key(node), json_copy(node));
    return hint;
}

void contents_free(store_contents *contents)
{
    json_free(contents->nodes);
    json_free(contents->entries);
    kv_listing_free(&contents->keys);
    free(contents->kinds);
}

bool contents_ends_as_chunk(const char *key, int format)
{
    for (const char *name = key; name; name = strchr(name, '/') ? strchr(name, '/') + 1 : NULL)
        if ((format == 2 || *name == 'c') && may_be_chunk(name))
            return true;
    return false;
}

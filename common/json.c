/* The tree: look-ups, changes and copies. */
#include "common/encoding.h"
#include "common/json_node.h"
#include "common/limits.h"
#include "common/map.h"

#include <string.h>

enum {
    INDEXED_FROM = 16, /* an object with this many members gets a hash table */
    KEY_ROOM = 20,
    HAS_KEY_ROOM = 1 << 12, /* beside cJSON's flags */
};

json *json_new_blank(int type, size_t size)
{
    cJSON *node = cJSON_malloc(sizeof *node + KEY_ROOM + size);
    if (!node)
        return NULL;
    *node = (cJSON){.type = type | HAS_KEY_ROOM | (size ? cJSON_IsReference : 0),
                    .valuestring = size ? (char *)(node + 1) + KEY_ROOM : NULL};
    return (json *)node;
}

json *json_new_node(int type, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    json *value = json_new_blank(type, size);
    if (value && text)
        memcpy(node_of(value)->valuestring, text, size);
    return value;
}

/* The key may be the node's own. */
static bool set_key(cJSON *node, const char *key)
{
    size_t size = strlen(key) + 1;
    bool fits = (node->type & HAS_KEY_ROOM) && size <= KEY_ROOM;
    char *copy = fits ? (char *)(node + 1) : cJSON_malloc(size);
    if (!copy)
        return false;
    memmove(copy, key, size);
    if (node->string && !(node->type & cJSON_StringIsConst))
        cJSON_free(node->string);
    node->string = copy;
    node->type = fits ? node->type | cJSON_StringIsConst : node->type & ~cJSON_StringIsConst;
    return true;
}

json_kind json_kind_of(const json *value)
{
    if (value && is_packed(value))
        return packed_kind(value);
    switch (value ? type_of(value) : cJSON_Invalid) {
    case cJSON_NULL:
        return JSON_NULL;
    case cJSON_False:
    case cJSON_True:
        return JSON_BOOLEAN;
    case cJSON_Raw:
        return node_of(value)->valueint > 0 ? JSON_PRINTED : JSON_NUMBER;
    case cJSON_String:
        return JSON_STRING;
    case cJSON_Array:
        return JSON_ARRAY;
    case cJSON_Object:
        return JSON_OBJECT;
    default:
        return JSON_ABSENT;
    }
}

static hash_map *index_of(const json *value)
{
    return type_of(value) == cJSON_Object ? (void *)node_of(value)->valuestring : NULL;
}

static void free_indexes(json *value)
{
    if (index_of(value))
        map_free(index_of(value));
    for (cJSON *member = node_of(value)->child; member; member = member->next)
        if (member->child || type_of((json *)member) == cJSON_Object)
            free_indexes((json *)member);
}

void json_free(json *value)
{
    if (!value)
        return;
    free_indexes(value);
    cJSON_Delete(node_of(value));
}

json *json_first(const json *container)
{
    if (container && is_packed(container))
        return packed_first(container);
    return container ? (json *)node_of(container)->child : NULL;
}

json *json_next(const json *member)
{
    if (is_record(member))
        return packed_next(member);
    return member ? (json *)node_of(member)->next : NULL;
}

const char *json_key(const json *member)
{
    return member && !is_record(member) ? node_of(member)->string : NULL;
}

size_t json_count(const json *container)
{
    if (container && is_packed(container))
        return packed_count(container);
    return json_first(container) ? (size_t)node_of(container)->valueint : 0;
}

/* Keys are short, and most differ early, so a call of strcmp would cost more than it saves. */
static bool is_same_key(const char *a, const char *b)
{
    for (; *a == *b; a++, b++)
        if (!*a)
            return true;
    return false;
}

json *json_get(const json *object, const char *key)
{
    if (!object || is_record(object) || type_of(object) != cJSON_Object || !key)
        return NULL;
    if (index_of(object))
        return map_get(index_of(object), key, strlen(key));
    for (cJSON *member = node_of(object)->child; member; member = member->next)
        if (is_same_key(member->string, key))
            return (json *)member;
    return NULL;
}

static int index_member(hash_map *index, json *member, error_report *error)
{
    return map_put(index, node_of(member)->string, strlen(node_of(member)->string), member, error);
}

static int build_index(json *object, error_report *error)
{
    hash_map *index = cJSON_malloc(sizeof *index);
    if (!index)
        return error_no_memory(error);
    *index = (hash_map){0};
    JSON_EACH (member, object) {
        if (index_member(index, member, error) < 0) {
            map_free(index);
            cJSON_free(index);
            return -1;
        }
    }
    node_of(object)->valuestring = (char *)index;
    return 0;
}

/* Takes a value that already has its key. */
static int put_member(json *object, json *value, error_report *error)
{
    json *old = json_get(object, node_of(value)->string);
    if ((!index_of(object) && json_count(object) >= INDEXED_FROM &&
         build_index(object, error) < 0) ||
        (index_of(object) && index_member(index_of(object), value, error) < 0)) {
        json_free(value);
        return -1;
    }
    if (old) {
        free_indexes(old);
        cJSON_ReplaceItemViaPointer(node_of(object), node_of(old), node_of(value));
        /* cJSON 1.7.15 leaves a replaced only child's link to the last member dangling. */
        if (!node_of(object)->child->next)
            node_of(object)->child->prev = node_of(object)->child;
    } else {
        cJSON_AddItemToArray(node_of(object), node_of(value));
        node_of(object)->valueint++;
    }
    return 0;
}

static void free_with_siblings(json *first)
{
    for (json *member = first; member; member = json_next(member))
        free_indexes(member);
    cJSON_Delete((cJSON *)first);
}

int json_adopt_members(json *container, error_report *error)
{
    int count = 0;
    bool is_ready = true;
    for (const cJSON *member = node_of(container)->child; member; member = member->next, count++)
        is_ready = is_ready &&
                   (!member->string || (count < INDEXED_FROM &&
                                        json_get(container, member->string) == (json *)member));
    node_of(container)->valueint = is_ready ? count : 0;
    if (is_ready)
        return 0;
    /* It needs an index, or has a repeated key. */
    json *next = json_first(container);
    node_of(container)->child = NULL;
    while (next) {
        json *member = next;
        next = json_next(member);
        node_of(member)->next = node_of(member)->prev = NULL;
        if (put_member(container, member, error) < 0) {
            free_with_siblings(next);
            return -1;
        }
    }
    return 0;
}

int json_refuse_nesting(error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "JSON is nested past the limit of %d levels",
                     MAX_NESTING);
}

int json_refuse_size(error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "a metadata document is over the limit of %d MiB",
                     (int)(MAX_DOCUMENT_SIZE >> 20));
}

static int refuse_member(json *container, json *value, error_report *error)
{
    bool is_missing = !container || !value;
    json_free(value);
    if (is_missing)
        return error_no_memory(error);
    return error_set(error, ERROR_CORRUPT, "a JSON value is not the object or list it should be");
}

int json_set(json *object, const char *key, json *value, error_report *error)
{
    if (!value || json_kind_of(object) != JSON_OBJECT)
        return refuse_member(object, value, error);
    if (!set_key(node_of(value), key))
        return refuse_member(NULL, value, error);
    return put_member(object, value, error);
}

int json_append(json *array, json *value, error_report *error)
{
    if (!value || json_kind_of(array) != JSON_ARRAY || is_packed(array))
        return refuse_member(array, value, error);
    cJSON_AddItemToArray(node_of(array), node_of(value));
    node_of(array)->valueint++;
    return 0;
}

json *json_with(json *object, const char *key, json *value)
{
    error_report unused; /* ERROR_IGNORED would clear a kilobyte for each member */
    if (json_set(object, key, value, &unused) == 0)
        return object;
    json_free(object);
    return NULL;
}

json *json_with_item(json *array, json *value)
{
    error_report unused;
    if (json_append(array, value, &unused) == 0)
        return array;
    json_free(array);
    return NULL;
}

json *json_detach(json *object, const char *key)
{
    json *member = json_get(object, key);
    if (!member)
        return NULL;
    if (index_of(object))
        map_remove(index_of(object), key, strlen(key));
    node_of(object)->valueint--;
    return (json *)cJSON_DetachItemViaPointer(node_of(object), node_of(member));
}

json *json_detach_item(json *array, json *item)
{
    node_of(array)->valueint--;
    return (json *)cJSON_DetachItemViaPointer(node_of(array), node_of(item));
}

json *json_copy(const json *value)
{
    if (!value)
        return NULL;
    const char *key = json_key(value);
    json *copy = is_packed(value)
                     ? packed_copy(value)
                     : json_new_node(type_of(value), index_of(value) ? NULL : spelling_of(value));
    bool is_whole = copy && (!key || set_key(node_of(copy), key));
    if (is_whole && is_packed(value))
        return copy;
    if (is_whole)
        node_of(copy)->valueint = node_of(value)->valueint;
    /* The keys are known to differ, so none is looked up. */
    for (const json *member = json_first(value); member && is_whole; member = json_next(member))
        is_whole = cJSON_AddItemToArray(node_of(copy), (cJSON *)json_copy(member));
    if (is_whole && (!index_of(value) || build_index(copy, ERROR_IGNORED) == 0))
        return copy;
    json_free(copy);
    return NULL;
}

const char *json_text(const json *value)
{
    const char *text = json_kind_of(value) == JSON_STRING ? spelling_of(value) : NULL;
    const char *suspect = text ? strchr(text, JSON_STORED_NUL[0]) : NULL;
    return suspect && strstr(suspect, JSON_STORED_NUL) ? NULL : text;
}

static int append_stored(const char *text, byte_buffer *bytes, error_report *error)
{
    for (const char *nul; (nul = strstr(text, JSON_STORED_NUL)); text = nul + 2)
        if (buffer_append(bytes, text, (size_t)(nul - text), error) < 0 ||
            buffer_append(bytes, "", 1, error) < 0)
            return -1;
    return buffer_append(bytes, text, strlen(text), error);
}

int json_bytes(const json *string, byte_buffer *bytes, error_report *error)
{
    if (json_kind_of(string) != JSON_STRING)
        return error_set(error, ERROR_CORRUPT, "a JSON value is not the string it should be");
    return append_stored(spelling_of(string), bytes, error);
}

int json_key_bytes(const json *member, byte_buffer *bytes, error_report *error)
{
    return append_stored(json_key(member), bytes, error);
}

bool json_is_text(const json *value, const char *text)
{
    return json_kind_of(value) == JSON_STRING && strcmp(spelling_of(value), text) == 0;
}

bool json_is_true(const json *value)
{
    return is_record(value) ? *(const char *)value == 't' : value && type_of(value) == cJSON_True;
}

json *json_new_null(void)
{
    return json_new_node(cJSON_NULL, NULL);
}

json *json_new_boolean(bool value)
{
    return json_new_node(value ? cJSON_True : cJSON_False, NULL);
}

json *json_new_text(const char *text)
{
    return text ? json_new_node(cJSON_String, text) : NULL;
}

json *json_new_bytes(byte_view bytes)
{
    size_t size = bytes.size + 1;
    for (size_t i = 0; i < bytes.size; i++)
        size += bytes.data[i] == 0;
    json *string = json_new_blank(cJSON_String, size);
    if (!string)
        return NULL;
    char *text = node_of(string)->valuestring;
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i])
            *text++ = (char)bytes.data[i];
        else
            text = stpcpy(text, JSON_STORED_NUL);
    }
    *text = '\0';
    return string;
}

json *json_new_base64(byte_view bytes)
{
    byte_buffer text = {0};
    json *string =
        base64_encode(bytes, &text, ERROR_IGNORED) < 0 ? NULL : json_new_text((char *)text.data);
    buffer_free(&text);
    return string;
}

json *json_new_array(void)
{
    return json_new_node(cJSON_Array, NULL);
}

json *json_new_object(void)
{
    return json_new_node(cJSON_Object, NULL);
}

#include "vol/translate/reference/memo.h"

#include "common/map.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 4 << 20
};

typedef struct memo_entry {
    model_target target;
    size_t text_size;
    uint8_t text[]; /* and then the path */
} memo_entry;

static hash_map by_text; /* owns the entries */
static hash_map by_token;
static size_t bytes_held;

const model_target *memo_find_target(byte_view text)
{
    const memo_entry *entry = map_get(&by_text, text.data, text.size);
    return entry ? &entry->target : NULL;
}

byte_view memo_find_text(const model_target *target)
{
    const memo_entry *entry = map_get(&by_token, &target->token, sizeof target->token);
    if (!entry || !target->path || strcmp(entry->target.path, target->path) != 0)
        return (byte_view){0};
    return (byte_view){entry->text, entry->text_size};
}

static memo_entry *new_entry(const model_target *target, byte_view text, error_report *error)
{
    size_t path_size = strlen(target->path) + 1, size = sizeof(memo_entry) + text.size + path_size;
    if (bytes_held + size > MOST_BYTES)
        memo_clear();
    memo_entry *entry = malloc(size);
    if (!entry)
        return NULL;
    memcpy(entry->text, text.data, text.size);
    entry->text_size = text.size;
    entry->target =
        (model_target){target->token, memcpy(entry->text + text.size, target->path, path_size)};
    if (map_put(&by_text, entry->text, text.size, entry, error) < 0) {
        free(entry);
        return NULL;
    }
    bytes_held += size;
    return entry;
}

void memo_add(const model_target *target, byte_view text)
{
    error_report ignored;
    memo_entry *entry = map_get(&by_text, text.data, text.size);
    if (!entry && target->path)
        entry = new_entry(target, text, &ignored);
    if (entry &&
        map_put(&by_token, &entry->target.token, sizeof target->token, entry, &ignored) < 0)
        memo_clear();
}

void memo_clear(void)
{
    size_t cursor = 0;
    for (memo_entry *entry; (entry = map_next(&by_text, &cursor));)
        free(entry);
    map_free(&by_text);
    map_free(&by_token);
    by_text = by_token = (hash_map){0};
    bytes_held = 0;
}

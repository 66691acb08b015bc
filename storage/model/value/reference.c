/* References as the JSON that names their targets. */
#include "storage/model/value/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ID_DIGITS = 16
};

static const char *const REGION_NAMES[] = {
    [REGION_ALL] = "all",       [REGION_NONE] = "none",       [REGION_POINTS] = "points",
    [REGION_BLOCKS] = "blocks", [REGION_REGULAR] = "regular",
};

/* netCDF reads each variable's references to its dimensions several times. So a reference to an
 * object whose path needs no escapes is printed and parsed as these pieces, with no JSON tree. */
static const char BEFORE_PATH[] = "{\"path\":\"", BEFORE_ID[] = "\",\"id\":\"", AFTER_ID[] = "\"}";

static bool needs_no_escapes(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\')
            return false;
    return true;
}

void value_reference_clear(value_reference *reference)
{
    free(reference->target.path);
    free(reference->file);
    free(reference->attribute);
    free(reference->numbers);
    *reference = (value_reference){0};
}

static json *with_name(json *object, const char *key, const char *name)
{
    return name ? json_with(object, key, value_name_to_json(name)) : object;
}

/* NULL when out of memory. */
static json *describe(const value_reference *reference)
{
    /* As text, since many JSON readers round large integers. */
    char id[ID_DIGITS + 1];
    (void)snprintf(id, sizeof id, "%016" PRIx64, reference->target.token);
    json *object = with_name(json_new_object(), "path", reference->target.path);
    object = with_name(object, "id", id);
    object = with_name(object, "file", reference->file);
    object = with_name(object, "attribute", reference->attribute);
    if (reference->region == REGION_ABSENT)
        return object;
    object = with_name(object, "region", REGION_NAMES[reference->region]);
    object = json_with(object, "rank", json_new_uint64(reference->rank));
    return json_with(object, "numbers",
                     json_new_uint64_array(reference->numbers, reference->number_count));
}

int value_append_reference(const value_reference *reference, byte_buffer *stored,
                           error_report *error)
{
    if (reference->target.token == 0 && !reference->target.path)
        return 0;
    const char *path = reference->target.path;
    if (path && !reference->file && !reference->attribute && reference->region == REGION_ABSENT &&
        needs_no_escapes(path, strlen(path)))
        return buffer_printf(stored, error, "%s%s%s%016" PRIx64 "%s", BEFORE_PATH, path, BEFORE_ID,
                             reference->target.token, AFTER_ID);
    json *object = describe(reference);
    int status = object ? json_print(object, stored, error) : error_no_memory(error);
    json_free(object);
    return status;
}

int value_append_target(const model_target *target, byte_buffer *stored, error_report *error)
{
    size_t start;
    if (value_begin_part(stored, &start, error) < 0 ||
        value_append_reference(&(value_reference){.target = *target}, stored, error) < 0)
        return -1;
    return value_end_part(stored, start, error);
}

static int malformed(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "a stored reference is malformed");
}

static int read_name(const json *object, const char *key, char **name, error_report *error)
{
    const json *value = json_get(object, key);
    if (value)
        *name = value_name_from_json(value, error);
    return value && !*name ? -1 : 0;
}

static bool numbers_fit_region(region_form region, uint64_t rank, size_t count)
{
    if (rank > MAX_RANK)
        return false;
    if (region == REGION_ALL || region == REGION_NONE)
        return count == 0;
    if (rank == 0 || count == 0)
        return false;
    if (region == REGION_REGULAR)
        return count == 4 * rank;
    return count % (region == REGION_BLOCKS ? 2 * rank : rank) == 0;
}

static int read_region(const json *object, value_reference *reference, error_report *error)
{
    const json *numbers = json_get(object, "numbers");
    uint64_t rank = 0;
    for (size_t form = REGION_ALL; form < COUNT_OF(REGION_NAMES); form++)
        if (json_is_text(json_get(object, "region"), REGION_NAMES[form]))
            reference->region = (region_form)form;
    if (reference->region == REGION_ABSENT || !json_to_uint64(json_get(object, "rank"), &rank) ||
        !numbers_fit_region(reference->region, rank, json_count(numbers)))
        return malformed(error);
    reference->rank = (unsigned)rank;
    reference->numbers = calloc(json_count(numbers) + 1, sizeof *reference->numbers);
    if (!reference->numbers)
        return error_no_memory(error);
    JSON_EACH (number, numbers)
        if (!json_to_uint64(number, &reference->numbers[reference->number_count++]))
            return malformed(error);
    return 0;
}

static bool read_token(const char *id, uint64_t *token)
{
    if (!id || strlen(id) != ID_DIGITS || strspn(id, "0123456789abcdef") != ID_DIGITS)
        return false;
    *token = strtoull(id, NULL, 16);
    return true;
}

static int read_object(const json *object, value_reference *reference, error_report *error)
{
    if (!read_token(json_text(json_get(object, "id")), &reference->target.token))
        return malformed(error);
    if (read_name(object, "path", &reference->target.path, error) < 0 ||
        read_name(object, "file", &reference->file, error) < 0 ||
        read_name(object, "attribute", &reference->attribute, error) < 0)
        return -1;
    return json_get(object, "region") ? read_region(object, reference, error) : 0;
}

/* False for any other text, and where memory runs out: the JSON parser then takes over. */
static bool read_plain(byte_view stored, model_target *target)
{
    size_t frame = strlen(BEFORE_PATH) + strlen(BEFORE_ID) + ID_DIGITS + strlen(AFTER_ID);
    if (stored.size < frame || memcmp(stored.data, BEFORE_PATH, strlen(BEFORE_PATH)) != 0)
        return false;
    size_t length = stored.size - frame;
    const char *path = (const char *)stored.data + strlen(BEFORE_PATH);
    const char *id = path + length + strlen(BEFORE_ID);
    if (!needs_no_escapes(path, length) ||
        memcmp(path + length, BEFORE_ID, strlen(BEFORE_ID)) != 0 ||
        memcmp(id + ID_DIGITS, AFTER_ID, strlen(AFTER_ID)) != 0)
        return false;
    char digits[ID_DIGITS + 1] = "";
    memcpy(digits, id, ID_DIGITS);
    return read_token(digits, &target->token) && (target->path = strndup(path, length));
}

int value_read_reference(byte_view stored, value_reference *reference, error_report *error)
{
    json *object = NULL;
    *reference = (value_reference){0};
    if (stored.size == 0 || read_plain(stored, &reference->target))
        return 0;
    if (json_parse(stored, &object, error) < 0)
        return error_wrap(error, "a stored reference is malformed");
    int status = read_object(object, reference, error);
    if (status < 0)
        value_reference_clear(reference);
    json_free(object);
    return status;
}

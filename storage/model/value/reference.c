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

void value_reference_clear(value_reference *reference)
{
    free(reference->target.path);
    free(reference->file);
    free(reference->attribute);
    free(reference->numbers);
    *reference = (value_reference){0};
}

static int set_name(json *object, const char *key, const char *name, error_report *error)
{
    return name ? json_set(object, key, value_name_to_json(name), error) : 0;
}

static int describe(const value_reference *reference, json *object, error_report *error)
{
    /* As text, since many JSON readers round large integers. */
    char id[ID_DIGITS + 1];
    (void)snprintf(id, sizeof id, "%016" PRIx64, reference->target.token);
    if (set_name(object, "path", reference->target.path, error) < 0 ||
        set_name(object, "id", id, error) < 0 ||
        set_name(object, "file", reference->file, error) < 0 ||
        set_name(object, "attribute", reference->attribute, error) < 0 ||
        set_name(object, "region", REGION_NAMES[reference->region], error) < 0)
        return -1;
    if (reference->region == REGION_ABSENT)
        return 0;
    if (json_set(object, "rank", json_new_uint64(reference->rank), error) < 0)
        return -1;
    return json_set(object, "numbers",
                    json_new_uint64_array(reference->numbers, reference->number_count), error);
}

int value_append_reference(const value_reference *reference, byte_buffer *stored,
                           error_report *error)
{
    if (reference->target.token == 0 && !reference->target.path)
        return 0;
    json *object = json_new_object();
    int status = describe(reference, object, error) < 0 ? -1 : json_print(object, stored, error);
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

static int read_object(const json *object, value_reference *reference, error_report *error)
{
    const char *id = json_text(json_get(object, "id"));
    if (!id || strlen(id) != ID_DIGITS || strspn(id, "0123456789abcdef") != ID_DIGITS)
        return malformed(error);
    reference->target.token = strtoull(id, NULL, 16);
    if (read_name(object, "path", &reference->target.path, error) < 0 ||
        read_name(object, "file", &reference->file, error) < 0 ||
        read_name(object, "attribute", &reference->attribute, error) < 0)
        return -1;
    return json_get(object, "region") ? read_region(object, reference, error) : 0;
}

int value_read_reference(byte_view stored, value_reference *reference, error_report *error)
{
    json *object = NULL;
    *reference = (value_reference){0};
    if (stored.size == 0)
        return 0;
    if (json_parse(stored, &object, error) < 0)
        return error_wrap(error, "a stored reference is malformed");
    int status = read_object(object, reference, error);
    if (status < 0)
        value_reference_clear(reference);
    json_free(object);
    return status;
}

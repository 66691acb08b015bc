#include "storage/zarr/array.h"

#include <stdlib.h>
#include <string.h>

static char *put_number(char *key, uint64_t number)
{
    if (number >= 10)
        key = put_number(key, number / 10);
    *key = (char)('0' + number % 10);
    return key + 1;
}

void zarr_chunk_key(const zarr_array *array, const uint64_t *position,
                    char key[ZARR_CHUNK_KEY_SIZE])
{
    if (array->key_has_prefix || array->rank == 0)
        *key++ = array->key_has_prefix ? 'c' : '0';
    for (unsigned axis = 0; axis < array->rank; axis++) {
        if (axis > 0 || array->key_has_prefix)
            *key++ = array->key_separator;
        key = put_number(key, position[axis]);
    }
    *key = '\0';
}

bool zarr_chunk_key_nest(char *key)
{
    char *dot = strchr(key, '.');
    for (char *at = dot; at; at = strchr(at, '.'))
        *at = '/';
    return dot != NULL;
}

bool zarr_chunk_key_parse(const zarr_array *array, const char *key, uint64_t *position)
{
    /* Take the numbers loosely, then check that they give this very key. */
    const char *rest = key;
    for (unsigned axis = 0; axis < array->rank; axis++) {
        char *end;
        position[axis] = strtoull(rest + strcspn(rest, "0123456789"), &end, 10);
        rest = end;
    }
    char spelt[ZARR_CHUNK_KEY_SIZE];
    zarr_chunk_key(array, position, spelt);
    return strcmp(key, spelt) == 0 ||
           (array->may_be_nested && zarr_chunk_key_nest(spelt) && strcmp(key, spelt) == 0);
}

#include "common/float_env.h"
#include "common/json_node.h"

#include <math.h>
#include <string.h>

static bool numbers_equal(const json *a, const json *b)
{
    if (strcmp(spelling_of(a), spelling_of(b)) == 0)
        return true;
    USE_DEFAULT_FLOAT_ENV;
    double x, y;
    if (!json_to_double(a, &x) || !json_to_double(b, &y) || x != y || !signbit(x) != !signbit(y))
        return false;
    if (!json_is_integer(a) && !json_is_integer(b))
        return true;
    /* Distinct integers can round to one double. */
    int64_t negative[2];
    uint64_t positive[2];
    if (x < 0)
        return json_to_int64(a, &negative[0]) && json_to_int64(b, &negative[1]) &&
               negative[0] == negative[1];
    return json_to_uint64(a, &positive[0]) && json_to_uint64(b, &positive[1]) &&
           positive[0] == positive[1];
}

static bool members_equal(const json *a, const json *b)
{
    if (json_count(a) != json_count(b))
        return false;
    const json *other = json_first(b);
    JSON_EACH (member, a) {
        if (!json_equal(member,
                        json_kind_of(a) == JSON_ARRAY ? other : json_get(b, json_key(member))))
            return false;
        other = json_next(other);
    }
    return true;
}

bool json_equal(const json *a, const json *b)
{
    if (!a || !b || json_kind_of(a) != json_kind_of(b))
        return a == b;
    switch (json_kind_of(a)) {
    case JSON_NUMBER:
        return numbers_equal(a, b);
    case JSON_BOOLEAN:
        return json_is_true(a) == json_is_true(b);
    case JSON_STRING:
    case JSON_PRINTED:
        return strcmp(spelling_of(a), spelling_of(b)) == 0;
    default:
        return members_equal(a, b);
    }
}

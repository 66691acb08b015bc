/* What this process has stored in an array's growth, and its claim on that. */
#include "storage/gather/guard/guard.h"
#include "storage/kv/claim.h"

#include <stdlib.h>

enum {
    AT_ONCE = 256
};

typedef struct grown_object {
    bool is_stored;
    uint64_t position[];
} grown_object;

static grown_object *find_grown(const gather_array *array, const uint64_t *position)
{
    return map_get(&array->guard.grown, position, array->rank * sizeof *position);
}

static bool reaches_growth(const gather_array *array, const uint64_t *position)
{
    for (unsigned d = 0; d < array->rank && array_has_document(array); d++) {
        const array_axis *axis = &array->axes[d];
        if (axis->shape > axis->saved &&
            position[d] >= axis->saved / array->metadata->object_shape[d])
            return true;
    }
    return false;
}

bool growth_is_own(const gather_array *array, const uint64_t *position)
{
    const grown_object *grown = find_grown(array, position);
    return grown && grown->is_stored;
}

bool growth_is_new_ground(const gather_array *array, const uint64_t *position)
{
    return reaches_growth(array, position) && !growth_is_own(array, position);
}

static int claim(gather_array *array, bool is_exclusive, bool *is_granted, error_report *error)
{
    kv_claim wanted = {array->prefix, is_exclusive, false};
    if (kv_claim_all(array->store, &wanted, 1, error) < 0)
        return -1;
    array->guard.has_claim |= *is_granted = wanted.is_granted;
    return 0;
}

static int claim_shared(gather_array *array, error_report *error)
{
    bool is_granted;
    if (claim(array, false, &is_granted, error) < 0)
        return -1;
    return is_granted ? 0 : error_set(error, ERROR_EXISTS, "another program is changing its shape");
}

/* The root rank claims for all, when the array is resized. */
static bool needs_claim(const gather_array *array)
{
    return !array->guard.has_claim && !array->guard.document.is_parallel && array_has_growth(array);
}

/* A claim that fails here is tried again, and reported, by growth_prepare. */
void growth_prepare_all(gather_array *const *arrays, size_t count)
{
    for (size_t next = 0; next < count;) {
        kv_claim claims[AT_ONCE];
        gather_array *claimants[AT_ONCE];
        kv_store *store = arrays[next]->store;
        size_t used = 0;
        for (; next < count && used < AT_ONCE && arrays[next]->store == store; next++)
            if (needs_claim(arrays[next])) {
                claimants[used] = arrays[next];
                claims[used++] = (kv_claim){arrays[next]->prefix, false, false};
            }
        if (used > 0 && kv_claim_all(store, claims, used, ERROR_IGNORED) == 0)
            for (size_t i = 0; i < used; i++)
                claimants[i]->guard.has_claim = claims[i].is_granted;
    }
    guard_check_all(arrays, count);
}

int growth_reserve(const gather_array *array, error_report *error)
{
    const gather_document *document = &array->guard.document;
    return !array_has_document(array) && document->reserve
               ? document->reserve(document->owner, error)
               : 0;
}

/* The object is noted beforehand, since that cannot be allowed to fail once it is stored. */
int growth_prepare(gather_array *array, const uint64_t *position, error_report *error)
{
    bool is_in_growth = reaches_growth(array, position);
    if (growth_reserve(array, error) < 0 ||
        (is_in_growth && needs_claim(array) && claim_shared(array, error) < 0))
        return -1;
    if (!is_in_growth || find_grown(array, position))
        return guard_check(array, error);
    size_t size = array->rank * sizeof *position;
    grown_object *grown = calloc(1, sizeof *grown + size);
    if (!grown || map_put(&array->guard.grown, memcpy(grown->position, position, size), size, grown,
                          error) < 0) {
        free(grown);
        return error_no_memory(error);
    }
    return guard_check(array, error);
}

void growth_note_stored(gather_array *array, const uint64_t *position)
{
    grown_object *grown = find_grown(array, position);
    if (grown)
        grown->is_stored = true;
}

/* A writer may have stored its shape, and left, since the last check. */
int growth_begin_clearing(gather_array *array, bool *is_alone, error_report *error)
{
    if (claim(array, true, is_alone, error) < 0)
        return -1;
    if (guard_check_again(array, error) == 0)
        return 0;
    if (*is_alone)
        (void)!growth_end_clearing(array, ERROR_IGNORED);
    return -1;
}

int growth_end_clearing(gather_array *array, error_report *error)
{
    return array->guard.document.is_parallel ? 0 : claim_shared(array, error);
}

int growth_claim_alone(gather_array *array, error_report *error)
{
    bool is_granted = array->guard.has_claim;
    if (!is_granted && claim(array, true, &is_granted, error) < 0)
        return -1;
    return is_granted ? 0 : error_set(error, ERROR_EXISTS, "another program is growing it");
}

void growth_move(gather_array *array)
{
    if (array->guard.has_claim && !array->is_inherited)
        kv_unclaim(array->store, array->prefix);
    array->guard.has_claim = false;
}

void growth_end(gather_array *array)
{
    size_t cursor = 0;
    for (grown_object *grown; (grown = map_next(&array->guard.grown, &cursor));)
        free(grown);
    map_free(&array->guard.grown);
    growth_move(array);
}

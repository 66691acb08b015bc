#include "storage/model/parallel/owners.h"

#include <stdlib.h>
#include <string.h>

/* Says that a rank writes to an object. */
typedef struct claim {
    const object_name *name;
    unsigned rank;
    size_t reply_at;
} claim;

typedef struct rank_load {
    uint64_t owned;
    uint64_t held; /* in the current round */
} rank_load;

typedef struct coordinator {
    const model_communicator *communicator;
    uint64_t share; /* the bytes that this coordinator may give one rank in one round */
    int32_t round;
    rank_load *loads;
    byte_buffer *replies;
} coordinator;

static int compare_objects(const object_name *a, const object_name *b)
{
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : memcmp(a, b, a->size);
}

static int compare_claims(const void *a, const void *b)
{
    return compare_objects(((const claim *)a)->name, ((const claim *)b)->name);
}

static bool fits_round(const coordinator *self, const claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t held = self->loads[claims[i].rank].held;
        if (held > 0 && held + claims->name->object_bytes > self->share)
            return false;
    }
    return true;
}

/* The rank that owns least so far. Each coordinator breaks ties in another order, so that they do
 * not all pick rank 0 first. */
static bool is_better_owner(const coordinator *self, unsigned rank, unsigned best)
{
    unsigned size = self->communicator->size;
    unsigned shift = size - self->communicator->rank;
    if (self->loads[rank].owned != self->loads[best].owned)
        return self->loads[rank].owned < self->loads[best].owned;
    return (rank + shift) % size < (best + shift) % size;
}

static assignment decide(coordinator *self, const claim *claims, size_t count)
{
    if (count == 1)
        return (assignment){UNSHARED, 0};
    if (!fits_round(self, claims, count)) {
        self->round++;
        for (unsigned rank = 0; rank < self->communicator->size; rank++)
            self->loads[rank].held = 0;
    }
    unsigned owner = claims->rank;
    for (size_t i = 0; i < count; i++) {
        self->loads[claims[i].rank].held += claims->name->object_bytes;
        if (is_better_owner(self, claims[i].rank, owner))
            owner = claims[i].rank;
    }
    self->loads[owner].owned += claims->name->object_bytes;
    return (assignment){(int32_t)owner, self->round};
}

static void decide_all(coordinator *self, claim *claims, size_t count)
{
    qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_claims(&claims[first], &claims[end]) == 0)
            end++;
        assignment decided = decide(self, claims + first, end - first);
        for (size_t i = first; i < end; i++)
            memcpy(self->replies[claims[i].rank].data + claims[i].reply_at, &decided,
                   sizeof decided);
    }
}

int owners_assign(const model_communicator *communicator, const byte_buffer *names,
                  uint64_t round_bytes, byte_buffer *replies, error_report *error)
{
    int status = -1;
    coordinator self = {communicator, round_bytes / communicator->size, 1,
                        calloc(communicator->size, sizeof(rank_load)), replies};
    claim *claims = NULL;
    size_t count = 0;
    size_t capacity = 0;
    if (!self.loads)
        return error_no_memory(error);
    for (unsigned rank = 0; rank < communicator->size; rank++)
        for (size_t at = 0; at < names[rank].size; at += claims[count++].name->size) {
            if (array_reserve(&claims, &capacity, count + 1, sizeof *claims, error) < 0)
                goto done;
            claims[count] =
                (claim){(const void *)(names[rank].data + at), rank, replies[rank].size};
            if (buffer_append(&replies[rank], &(assignment){0}, sizeof(assignment), error) < 0)
                goto done;
        }
    if (count > 0)
        decide_all(&self, claims, count);
    status = 0;
done:
    free(claims);
    free(self.loads);
    return status;
}

#include "storage/model/team/judge.h"

#include <stdlib.h>
#include <string.h>

/* One member's word that it touches an object. */
typedef struct claim {
    const object_name *name;
    unsigned member;
    size_t reply_at;
} claim;

typedef struct member_load {
    uint64_t owned;
    uint64_t held; /* in the current round */
} member_load;

typedef struct judge {
    const model_team *team;
    uint64_t share; /* of a member's round that this judge may fill */
    int32_t round;
    member_load *loads;
    byte_buffer *replies;
} judge;

static int compare_objects(const object_name *a, const object_name *b)
{
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : memcmp(a, b, a->size);
}

static int compare_claims(const void *a, const void *b)
{
    return compare_objects(((const claim *)a)->name, ((const claim *)b)->name);
}

static bool fits_round(const judge *self, const claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t held = self->loads[claims[i].member].held;
        if (held > 0 && held + claims->name->object_bytes > self->share)
            return false;
    }
    return true;
}

/* Judges break ties differently, or the lowest member would get the first object of each. */
static bool is_better_owner(const judge *self, unsigned member, unsigned best)
{
    unsigned size = self->team->size;
    unsigned shift = size - self->team->member;
    if (self->loads[member].owned != self->loads[best].owned)
        return self->loads[member].owned < self->loads[best].owned;
    return (member + shift) % size < (best + shift) % size;
}

static verdict decide(judge *self, const claim *claims, size_t count)
{
    if (count == 1)
        return (verdict){ALONE, 0};
    if (!fits_round(self, claims, count)) {
        self->round++;
        for (unsigned member = 0; member < self->team->size; member++)
            self->loads[member].held = 0;
    }
    unsigned owner = claims->member;
    for (size_t i = 0; i < count; i++) {
        self->loads[claims[i].member].held += claims->name->object_bytes;
        if (is_better_owner(self, claims[i].member, owner))
            owner = claims[i].member;
    }
    self->loads[owner].owned += claims->name->object_bytes;
    return (verdict){(int32_t)owner, self->round};
}

static void decide_all(judge *self, claim *claims, size_t count)
{
    qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_claims(&claims[first], &claims[end]) == 0)
            end++;
        verdict decided = decide(self, claims + first, end - first);
        for (size_t i = first; i < end; i++)
            memcpy(self->replies[claims[i].member].data + claims[i].reply_at, &decided,
                   sizeof decided);
    }
}

int team_judge(const model_team *team, const byte_buffer *names, uint64_t round_bytes,
               byte_buffer *replies, error_report *error)
{
    judge self = {team, round_bytes / team->size, 1, calloc(team->size, sizeof(member_load)),
                  replies};
    claim *claims = NULL;
    size_t count = 0;
    size_t capacity = 0;
    int status = self.loads ? 0 : error_no_memory(error);
    for (unsigned member = 0; member < team->size; member++)
        for (size_t at = 0; status == 0 && at < names[member].size;) {
            claim heard = {(const void *)(names[member].data + at), member, replies[member].size};
            status = array_reserve(&claims, &capacity, count + 1, sizeof heard, error) ||
                     buffer_append(&replies[member], &(verdict){0}, sizeof(verdict), error);
            if (status == 0)
                claims[count++] = heard;
            at += heard.name->size;
        }
    if (status == 0 && count > 0)
        decide_all(&self, claims, count);
    free(claims);
    free(self.loads);
    return status ? -1 : 0;
}

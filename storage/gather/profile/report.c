/* A profile in words. Advice is given only where the counts show that it would spare most of the
 * work. */
#include "common/float_env.h"
#include "common/runtime.h"
#include "storage/gather/profile/profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Costs are in bytes handled. */
enum {
    LOCAL_VISIT = 32 << 10,
    REMOTE_VISIT = 256 << 10,
    WORTH_ADVICE = 4 << 20,
    LEAST_GAIN = 3, /* times */
    SMALLEST_ADVISED = 16 << 10,
    LARGEST_ADVISED = 4 << 20,
};

typedef struct size_text {
    char text[32];
} size_text;

/* With no "%f", which would follow the program's locale. */
static size_text spell_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    size_text spelt;
    size_t unit = 0;
    uint64_t tenths = bytes * 10 / KIB;
    for (; tenths >= 10 * KIB && unit + 1 < COUNT_OF(units); unit++)
        tenths /= KIB;
    if (bytes < KIB)
        (void)snprintf(spelt.text, sizeof spelt.text, "%" PRIu64 " B", bytes);
    else
        (void)snprintf(spelt.text, sizeof spelt.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10,
                       tenths % 10, units[unit]);
    return spelt;
}

uint64_t gather_profile_time(const gather_profile *profile)
{
    return profile->nanoseconds;
}

uint64_t gather_profile_touched(const gather_profile *profile)
{
    return profile->touched;
}

static uint64_t visit_cost(const gather_profile *profile)
{
    return profile->has_latency ? REMOTE_VISIT : LOCAL_VISIT;
}

static uint64_t cost_of(const gather_profile *profile, const profile_side *side)
{
    return side->visits * visit_cost(profile) + greater(side->handled, side->moved);
}

/* The smallest cache that spares most of what any would, or 0. No cache need hold more than all
 * that was touched. */
static uint64_t better_cache(const profile_side *side, uint64_t touched)
{
    uint64_t all = 0, spared = 0, size = MIB;
    unsigned power = 0;
    for (size_t i = 0; i < COUNT_OF(side->spared_by); i++)
        all += side->spared_by[i];
    if (all == 0 || all < side->visits / LEAST_GAIN)
        return 0;
    while ((spared += side->spared_by[power]) < all - all / 8)
        power++;
    while (size >> power < 2 && size < touched / 4 * 5)
        size *= 2;
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return size > runtime_cache_size() && size <= memory / 2 ? size : 0;
}

static uint64_t bytes_of(const gather_profile *profile, const uint64_t *chunk)
{
    uint64_t bytes = profile->element_size;
    for (unsigned d = 0; d < profile->rank; d++)
        bytes = saturating_product(bytes, chunk[d]);
    return bytes;
}

/* Like the commonest selection, within sensible sizes. */
static void shape_like_box(const gather_profile *profile, const uint64_t *box, uint64_t *chunk)
{
    for (unsigned d = 0; d < profile->rank; d++)
        chunk[d] = greater(lesser(box[d], profile->shape[d]), 1);
    for (unsigned d = 0; d < profile->rank; d++)
        while (chunk[d] > 1 && bytes_of(profile, chunk) > LARGEST_ADVISED)
            chunk[d] = divide_up(chunk[d], 2);
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned d = profile->rank; d-- > 0;)
            if (chunk[d] < profile->shape[d] && bytes_of(profile, chunk) < SMALLEST_ADVISED) {
                chunk[d] = lesser(2 * chunk[d], profile->shape[d]);
                grew = true;
            }
    }
}

/* If the selections lay anywhere, and the cache never helped. */
static double predict_cost(const gather_profile *profile, bool writing, const uint64_t *chunk)
{
    const profile_side *side = &profile->sides[writing];
    double visits = (double)side->calls;
    if (side->lead <= side->calls / 2)
        return visits * (double)UINT64_MAX;
    for (unsigned d = 0; d < profile->rank; d++) {
        double expected = (double)(side->box[d] - 1) / (double)chunk[d] + 1;
        double most = (double)divide_up(profile->shape[d], chunk[d]);
        visits *= expected < most ? expected : most;
    }
    return visits * (double)visit_cost(profile) + (!writing && profile->reads_parts
                                                       ? (double)side->asked
                                                       : visits * (double)bytes_of(profile, chunk));
}

/* Chunks that suit one side may cost the other more, so both count. */
static bool find_better_chunks(const gather_profile *profile, bool writing, uint64_t *chunk)
{
    USE_DEFAULT_FLOAT_ENV;
    shape_like_box(profile, profile->sides[writing].box, chunk);
    return LEAST_GAIN *
               (predict_cost(profile, false, chunk) + predict_cost(profile, true, chunk)) <=
           (double)(cost_of(profile, &profile->sides[0]) + cost_of(profile, &profile->sides[1]));
}

static int advise(const gather_profile *profile, uint64_t touched, byte_buffer *text,
                  error_report *error)
{
    bool writing = cost_of(profile, &profile->sides[1]) > cost_of(profile, &profile->sides[0]);
    const profile_side *side = &profile->sides[writing];
    uint64_t cache = better_cache(side, touched), chunk[MAX_RANK];
    if (cost_of(profile, side) < WORTH_ADVICE)
        return 0;
    if (cache > 0)
        return buffer_printf(
            text, error,
            "    advice: a larger cache would keep these chunks: pass cache=%" PRIu64 "M\n",
            cache / MIB);
    if (side->after_flush > side->visits / 2 && side->handled / LEAST_GAIN > side->asked)
        return buffer_printf(text, error,
                             "    advice: each flush stores whole chunks again: flush less often, "
                             "or use smaller chunks\n");
    if (!find_better_chunks(profile, writing, chunk))
        return 0;
    if (buffer_printf(text, error, "    advice: other chunks would suit these %s: use chunks of ",
                      writing ? "writes" : "reads") < 0)
        return -1;
    for (unsigned d = 0; d < profile->rank; d++)
        if (buffer_printf(text, error, "%s%" PRIu64, d > 0 ? " x " : "", chunk[d]) < 0)
            return -1;
    return buffer_printf(text, error, "\n");
}

static int describe_side(const profile_side *side, bool writing, byte_buffer *text,
                         error_report *error)
{
    const char *verb = writing ? "written" : "read";
    if (side->calls == 0)
        return 0;
    if (buffer_printf(text, error, "    %s: %s asked for in %" PRIu64 " call%s, %s moved; ", verb,
                      spell_size(side->asked).text, side->calls, side->calls == 1 ? "" : "s",
                      spell_size(side->moved).text) < 0 ||
        buffer_printf(text, error, "%" PRIu64 " chunk%s, %" PRIu64 " %s again", side->visits,
                      side->visits == 1 ? "" : "s", side->again, verb) < 0)
        return -1;
    return side->handled / 2 > side->moved
               ? buffer_printf(text, error, "; %s %s\n", spell_size(side->handled).text,
                               writing ? "encoded" : "decoded")
               : buffer_printf(text, error, "\n");
}

int gather_profile_describe(const gather_profile *profile, uint64_t touched, byte_buffer *text,
                            error_report *error)
{
    if (describe_side(&profile->sides[0], false, text, error) < 0 ||
        describe_side(&profile->sides[1], true, text, error) < 0)
        return -1;
    return advise(profile, touched, text, error);
}

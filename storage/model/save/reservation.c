#include "storage/model/save/reservation.h"

#include "storage/kv/claim.h"
#include "storage/model/save/leftovers.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOCAL_BATCH = 64 /* each exclusive claim is a lock, and they are slow in large numbers */
};

typedef struct reservation {
    uint64_t token;
    bool is_held;
    error_report *failure; /* of the last try, unless memory was short */
    char prefix[];
} reservation;

static reservation *find(const model_file *file, const char *prefix)
{
    return prefix ? map_get(&file->reservations, prefix, strlen(prefix)) : NULL;
}

static reservation *find_own(const model_object *object)
{
    char *prefix = object->file->reservations.count > 0 && object->stored_in
                       ? object_prefix(object, ERROR_IGNORED)
                       : NULL;
    reservation *found = find(object->file, prefix);
    free(prefix);
    return found && found->token == object->token ? found : NULL;
}

static reservation *add(const model_object *object, const char *prefix, error_report *error)
{
    size_t size = strlen(prefix);
    reservation *entry = find(object->file, prefix);
    if (!entry && (!(entry = calloc(1, sizeof *entry + size + 1)) ||
                   map_put(&object->file->reservations, memcpy(entry->prefix, prefix, size + 1),
                           size, entry, error) < 0)) {
        free(entry);
        (void)error_no_memory(error);
        return NULL;
    }
    entry->token = object->token;
    entry->is_held = false;
    return entry;
}

static void release(model_file *file, reservation *entry)
{
    kv_unclaim(file->store, entry->prefix);
    map_remove(&file->reservations, entry->prefix, strlen(entry->prefix));
    free(entry->failure);
    free(entry);
}

static int refuse(const char *prefix, error_report *error)
{
    return error_set(error, ERROR_EXISTS, "another program has created /%.*s",
                     (int)strlen(prefix) - 1, prefix);
}

/* The claim is exclusive only for a moment, so that the ranks of one program can share it. */
static int claim_all(kv_store *store, kv_claim *claims, size_t count, error_report *error)
{
    if (kv_claim_all(store, claims, count, error) < 0)
        return -1;
    for (kv_claim *claim = claims; claim < claims + count; claim++)
        if (claim->is_granted &&
            kv_claim_all(store, &(kv_claim){.prefix = claim->prefix}, 1, error) < 0)
            return -1;
    return 0;
}

static reservation *make(model_object *object, const char *prefix, error_report *error)
{
    kv_claim claim = {prefix, true, false};
    reservation *entry = add(object, prefix, error);
    if (!entry)
        return NULL;
    entry->is_held =
        claim_all(object->file->store, &claim, 1, error) == 0 &&
        (claim.is_granted ? leftovers_clear(object, prefix, error) : refuse(prefix, error)) == 0;
    if (entry->is_held)
        return entry;
    release(object->file, entry);
    return NULL;
}

int reservation_make(model_object *object, const char *prefix, error_report *error)
{
    return make(object, prefix, error) ? 0 : -1;
}

/* Leftovers are rare, so it looks first. */
int reservation_clear(model_object *object, const char *prefix, error_report *error)
{
    int found = leftovers_find(object, prefix, error);
    if (found <= 0)
        return found;
    reservation *entry = make(object, prefix, error);
    if (!entry)
        return -1;
    release(object->file, entry);
    return 0;
}

static bool needs_reservation(const model_object *object)
{
    return object->dataset && object->stored_in && !object_is_node(object) &&
           (!object->dataset->has_staging_prefix || object->life == LIFE_NEW) &&
           file_writes_metadata(object->file);
}

static bool is_settled(const reservation *entry)
{
    return entry && (entry->is_held || (entry->failure && entry->failure->kind == ERROR_EXISTS));
}

bool reservation_is_due(const model_object *object)
{
    return needs_reservation(object) && !is_settled(find_own(object));
}

int reservation_outcome(const model_object *object, error_report *error)
{
    if (!needs_reservation(object))
        return 0;
    const reservation *entry = find_own(object);
    if (entry && entry->is_held)
        return 0;
    if (!entry || !entry->failure)
        return error_no_memory(error);
    *error = *entry->failure;
    return -1;
}

static void settle(const model_file *file, reservation *entry, int status,
                   const error_report *cause)
{
    entry->is_held = status == 0;
    if (status == 0)
        return;
    kv_unclaim(file->store, entry->prefix);
    if (entry->failure || (entry->failure = malloc(sizeof *entry->failure)))
        *entry->failure = *cause;
}

/* An orphan's prefix is its own, and chunks that came with a moved group are no leftovers. */
static bool needs_look(const model_object *dataset)
{
    const dataset_state *state = dataset->dataset;
    return dataset->primary && dataset->life != LIFE_UNLINKED && !dataset->file->communicator &&
           !(state->chunks && gather_has_stored(state->chunks));
}

typedef struct batch {
    model_file *file;
    model_object **datasets;
    kv_claim *claims;
    kv_request *looks;
    size_t count;
    size_t look_count;
} batch;

/* Neighbours in a group that this program made share its listing, which has little else. */
static const kv_request *plan_look(batch *work, size_t index, error_report *error)
{
    const model_object *dataset = work->datasets[index], *group = dataset->stored_in;
    bool shares = group->group->is_created_here && work->count > 1;
    kv_request *look = &work->looks[work->look_count];
    if (shares && work->look_count > 0 && look[-1].context == group)
        return look - 1;
    *look = (kv_request){KV_LIST, object_prefix(shares ? group : dataset, error),
                         .context = shares ? (void *)group : NULL};
    work->look_count += look->key != NULL;
    return look->key ? look : NULL;
}

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, ((const struct kv_entry *)entry)->name);
}

static bool shows_clear(const kv_request *look, const model_object *dataset)
{
    const kv_listing *found = look ? &look->listing : NULL;
    return look && look->status == KV_OK &&
           (found->count == 0 ||
            (look->context && !bsearch(dataset->stored_name, found->entries, found->count,
                                       sizeof *found->entries, compare_name)));
}

/* On a slow store, one round of listings finds the many that have nothing to clear. */
static int look_and_settle(batch *work, error_report *error)
{
    model_file *file = work->file;
    const kv_request **looks = (const kv_request **)calloc(work->count, sizeof(kv_request *));
    if (!looks)
        return error_no_memory(error);
    for (size_t i = 0; i < work->count && file->capabilities.has_latency; i++)
        if (work->claims[i].is_granted && needs_look(work->datasets[i]))
            looks[i] = plan_look(work, i, ERROR_IGNORED);
    (void)!kv_run_all(file->store, work->looks, work->look_count, ERROR_IGNORED);
    for (size_t i = 0; i < work->count; i++) {
        model_object *dataset = work->datasets[i];
        const char *prefix = work->claims[i].prefix;
        error_report cause;
        int status = work->claims[i].is_granted ? 0 : refuse(prefix, &cause);
        if (looks[i] && (status = looks[i]->status) < 0)
            cause = looks[i]->error;
        if (status == 0 && needs_look(dataset) && !shows_clear(looks[i], dataset))
            status = leftovers_clear(dataset, prefix, &cause);
        settle(file, find(file, prefix), status, &cause);
    }
    free((void *)looks);
    return 0;
}

static int add_to_batch(batch *work, model_object *dataset, error_report *error)
{
    char *prefix = object_prefix(dataset, error);
    const reservation *entry = prefix ? add(dataset, prefix, error) : NULL;
    free(prefix);
    if (!entry)
        return -1;
    work->datasets[work->count] = dataset;
    work->claims[work->count++] = (kv_claim){entry->prefix, true, false};
    return 0;
}

static int make_batch(model_file *file, model_object *const *objects, size_t count,
                      error_report *error)
{
    int status = -1;
    error_report cause;
    batch work = {file, (model_object **)calloc(count, sizeof(model_object *)),
                  calloc(count, sizeof *work.claims),
                  .looks = calloc(file->capabilities.has_latency ? count : 1, sizeof *work.looks)};
    if (!work.datasets || !work.claims || !work.looks) {
        (void)error_no_memory(error);
        goto done;
    }
    for (size_t i = 0; i < count; i++)
        if (reservation_is_due(objects[i]) && add_to_batch(&work, objects[i], error) < 0)
            goto done;
    status = 0;
    if (claim_all(file->store, work.claims, work.count, &cause) < 0)
        for (size_t i = 0; i < work.count; i++)
            settle(file, find(file, work.claims[i].prefix), -1, &cause);
    else if (work.count > 0)
        status = look_and_settle(&work, error);
done:
    for (size_t i = 0; i < work.look_count; i++) {
        free((void *)work.looks[i].key);
        kv_request_free(&work.looks[i]);
    }
    free((void *)work.datasets);
    free(work.claims);
    free(work.looks);
    return status;
}

int reservation_make_all(model_file *file, model_object *const *objects, size_t count,
                         error_report *error)
{
    size_t most = file->capabilities.has_latency ? count : LOCAL_BATCH;
    for (size_t at = 0; at < count; at += most)
        if (make_batch(file, objects + at, count - at < most ? count - at : most, error) < 0)
            return -1;
    return 0;
}

void reservation_end(const model_object *object)
{
    reservation *entry = object_is_node(object) ? find_own(object) : NULL;
    if (entry)
        release(object->file, entry);
}

void reservation_end_unused(model_file *file, bool closing)
{
    hash_map *all = &file->reservations;
    size_t cursor = 0, count = 0;
    reservation **unused =
        all->count ? (reservation **)calloc(all->count, sizeof(reservation *)) : NULL;
    for (reservation *entry; unused && (entry = map_next(all, &cursor));) {
        const model_object *object = object_with_token(file, entry->token);
        if (closing || !object || object_is_node(object) || find_own(object) != entry)
            unused[count++] = entry;
    }
    while (count > 0)
        release(file, unused[--count]);
    free((void *)unused);
    if (all->count == 0)
        map_free(all);
}

/* Deciding claims. A writer first stores its lease with the claims that it wants, and then reads
 * the other leases, so of two that race at least one sees the other. It repeats that until every
 * claim is decided. Of two that want an exclusive claim, the one with the later key stands back. */
#include "storage/kv/cloud/cloud.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    FIRST_PAUSE_MS = 10,
    LONGEST_PAUSE_MS = 500,
    LONGEST_CONTEST_MS = 2 * LEASE_DEAD_MS,
};

/* Another writer, as this contest has seen it. */
typedef struct rival {
    kv_version version;
    uint64_t seen_since; /* at that version */
    bool is_alive;       /* it has changed its lease meanwhile */
    bool is_unsafe;      /* the server may ignore its conditions, though it honours ours */
    char key[];
} rival;

typedef struct wish {
    kv_claim *claim;
    claim_kind kind;
    bool is_decided;
    /* What this round's leases say of it. */
    bool is_opposed;
    bool is_taken; /* by a writer that is known to be alive */
    bool stands_back;
} wish;

typedef struct contest {
    cloud_store *store;
    wish *wishes; /* the last is for admission */
    size_t count;
    hash_map by_prefix;
    hash_map rivals;
    uint64_t began;
} contest;

static wish *admission_of(const contest *work)
{
    return &work->wishes[work->count - 1];
}

static bool takes_turns(const cloud_store *store)
{
    return store->support[KV_IF_VERSION] == SUPPORT_IGNORED ||
           store->support[KV_IF_ABSENT] == SUPPORT_IGNORED;
}

static int weigh_line(contest *work, const rival *other, const char *line, error_report *error)
{
    char *prefix = curl_easy_unescape(NULL, line + 1, 0, NULL);
    if (!prefix)
        return error_no_memory(error);
    wish *mine = map_get(&work->by_prefix, prefix, strlen(prefix) + 1);
    curl_free(prefix);
    if (!mine || (mine->kind == CLAIM_SHARED && *line == 's') ||
        (is_presence(mine->claim->prefix) && *line != 's') ||
        (mine == admission_of(work) && !takes_turns(work->store) && !other->is_unsafe))
        return 0;
    mine->is_opposed = true;
    mine->is_taken |= other->is_alive && *line != '?';
    mine->stands_back |= mine->kind == CLAIM_EXCLUSIVE &&
                         (*line != '?' || strcmp(other->key, work->store->lease.key) < 0);
    return 0;
}

static bool is_expired(const kv_request *get)
{
    return get->reply.idle >= LEASE_DEAD_MS / 1000;
}

/* A dead writer's claims count until the round after its lease is deleted, in case it has just
 * come back. Not every server gives dates, so the time that it is seen to stand still counts too.
 */
static int weigh_lease(contest *work, rival *other, kv_request *get, error_report *error)
{
    if (strcmp(other->version.tag, get->version.tag) != 0 || other->seen_since == 0) {
        other->is_alive = other->seen_since > 0;
        other->version = get->version;
        other->seen_since = claim_clock();
    }
    kv_request removal = {KV_DELETE, other->key, .is_step = true};
    if ((is_expired(get) || claim_clock() - other->seen_since >= LEASE_DEAD_MS) &&
        kv_run_all(&work->store->http.base, &removal, 1, error) < 0)
        return -1;
    char *rest = NULL;
    if (get->body.size == 0 || !strtok_r((char *)get->body.data, "\n", &rest))
        return 0;
    const char *header = work->store->http.provider->version_header;
    other->is_unsafe = header && !strstr((const char *)get->body.data, header);
    for (const char *line; (line = strtok_r(NULL, "\n", &rest));)
        if (weigh_line(work, other, line, error) < 0)
            return -1;
    return 0;
}

static rival *find_rival(contest *work, const char *name, error_report *error)
{
    size_t size = sizeof LEASE_FOLDER "/" + strlen(name);
    rival *other = calloc(1, sizeof *other + size);
    if (!other) {
        (void)error_no_memory(error);
        return NULL;
    }
    (void)snprintf(other->key, size, LEASE_FOLDER "/%s", name);
    rival *known = map_get(&work->rivals, other->key, size);
    if (!known && map_put(&work->rivals, other->key, size, other, error) == 0)
        return other;
    free(other);
    return known;
}

static int read_leases(contest *work, error_report *error)
{
    int status = -1;
    kv_store *store = &work->store->http.base;
    kv_request list = {KV_LIST_ALL, LEASE_FOLDER "/", .is_step = true}, *gets = NULL;
    size_t count = 0;
    if (kv_run_all(store, &list, 1, error) < 0)
        goto done;
    if (!(gets = calloc(list.listing.count + 1, sizeof *gets))) {
        (void)error_no_memory(error);
        goto done;
    }
    for (size_t i = 0; i < list.listing.count; i++) {
        rival *other = find_rival(work, list.listing.entries[i].name, error);
        if (!other)
            goto done;
        if (kv_is_key(other->key) && strcmp(other->key, work->store->lease.key) != 0)
            gets[count++] = (kv_request){KV_GET, other->key, .context = other, .is_step = true};
    }
    if ((count > 0 && lease_probe_all(work->store, error) < 0) ||
        kv_run_all(store, gets, count, error) < 0)
        goto done;
    for (kv_request *get = gets; get < gets + count; get++)
        if (get->status == KV_OK && weigh_lease(work, get->context, get, error) < 0)
            goto done;
    status = 0;
done:
    while (count > 0)
        kv_request_free(&gets[--count]);
    free(gets);
    kv_request_free(&list);
    return status;
}

/* A failed write is followed by others, such as the close's, which need not each wait again. */
static bool was_just_refused(const contest *work)
{
    uint64_t refused_at = work->store->lease.refused_at;
    return refused_at > 0 && work->began - refused_at < LEASE_RENEWAL_MS;
}

/* An admitted writer is listed as shared, so that it blocks only those who must take turns. */
static void decide(contest *work, wish *mine, claim_entry *entry)
{
    uint64_t waited = claim_clock() - work->began;
    bool is_admission = mine == admission_of(work);
    bool is_patient = (mine->kind == CLAIM_SHARED || is_admission) && waited < CLAIM_PATIENCE_MS;
    if (!mine->is_opposed && entry->announced) {
        entry->held = is_admission ? CLAIM_SHARED : mine->kind;
        mine->is_decided = mine->claim->is_granted = true;
    } else {
        mine->is_decided = (mine->is_taken && !is_patient) || waited > LONGEST_CONTEST_MS ||
                           (is_admission && mine->is_opposed && was_just_refused(work));
    }
    entry->announced = mine->is_decided || mine->stands_back ? CLAIM_NONE : mine->kind;
    mine->is_opposed = mine->is_taken = mine->stands_back = false;
}

/* Settles what needs no request, and announces the rest. */
static int open_wish(contest *work, wish *mine, error_report *error)
{
    cloud_lease *lease = &work->store->lease;
    claim_entry *entry = claim_table_add(&lease->claims, mine->claim->prefix, error);
    if (!entry)
        return -1;
    mine->kind = claim_kind_of(mine->claim);
    if (entry->held >= (mine == admission_of(work) ? CLAIM_SHARED : mine->kind)) {
        lease->is_stale |= mine->kind < entry->held;
        entry->held = MIN(entry->held, mine->kind);
        mine->is_decided = mine->claim->is_granted = true;
        return 0;
    }
    entry->announced = mine->kind;
    return map_put(&work->by_prefix, mine->claim->prefix, strlen(entry->prefix) + 1, mine, error);
}

/* Gives 1 while any is undecided. */
static int step_all(contest *work, bool is_first, error_report *error)
{
    cloud_lease *lease = &work->store->lease;
    int status = 0;
    pthread_mutex_lock(&lease->lock);
    for (wish *mine = work->wishes; mine < work->wishes + work->count && status >= 0; mine++) {
        claim_entry *entry = claim_table_add(&lease->claims, mine->claim->prefix, error);
        if (!entry || (is_first && open_wish(work, mine, error) < 0))
            status = -1;
        else if (!is_first && !mine->is_decided)
            decide(work, mine, entry);
        status |= !mine->is_decided;
    }
    pthread_mutex_unlock(&lease->lock);
    return status;
}

/* Gives whether any was refused. */
static bool drop_refused(contest *work)
{
    cloud_lease *lease = &work->store->lease;
    bool has_refused = false;
    pthread_mutex_lock(&lease->lock);
    for (wish *mine = work->wishes; mine < work->wishes + work->count; mine++) {
        claim_entry *entry = claim_table_find(&lease->claims, mine->claim->prefix);
        has_refused |= !mine->claim->is_granted;
        if (entry && entry->held)
            entry->announced = CLAIM_NONE;
        else if (entry)
            claim_table_remove(&lease->claims, entry);
    }
    lease->is_stale |= has_refused;
    pthread_mutex_unlock(&lease->lock);
    return has_refused;
}

static int run_rounds(contest *work, error_report *error)
{
    int status = step_all(work, true, error);
    for (unsigned round = 0; status > 0; round++) {
        long pause = round > 0 ? http_backoff(FIRST_PAUSE_MS, round, LONGEST_PAUSE_MS) : 0;
        (void)nanosleep(&(struct timespec){.tv_nsec = pause * 1000000}, NULL);
        if (lease_publish(work->store, &work->store->http.base, error) < 0)
            return -1;
        /* The lease was found deleted, and so has announced nothing. */
        if (work->store->lease.sent_at == 0)
            return 1;
        status = read_leases(work, error) < 0 ? -1 : step_all(work, false, error);
    }
    return status;
}

/* Gives 1 if it must be run again. */
static int run_contest(cloud_store *store, kv_claim *claims, size_t count, error_report *error)
{
    kv_claim admission = {LEASE_ADMISSION, true, false};
    contest work = {store, calloc(count + 1, sizeof(wish)), count + 1, .began = claim_clock()};
    if (!work.wishes)
        return error_no_memory(error);
    for (size_t i = 0; i <= count; i++)
        work.wishes[i].claim = i < count ? &claims[i] : &admission;
    int status = run_rounds(&work, error);
    if (drop_refused(&work) && status == 0)
        status = lease_publish(store, &store->http.base, error);
    if (status == 0 && !admission.is_granted) {
        if (!was_just_refused(&work))
            store->lease.refused_at = claim_clock();
        error_format(error, ERROR_IO,
                     "another program is writing to the store, and the server lacks "
                     "conditional puts, so it can have only one writer at a time");
        status = http_blame(&store->http, "try again when that has closed the store", error);
    }
    size_t cursor = 0;
    for (rival *other; (other = map_next(&work.rivals, &cursor));)
        free(other);
    map_free(&work.rivals);
    map_free(&work.by_prefix);
    free(work.wishes);
    return status;
}

int contest_claims(cloud_store *store, kv_claim *claims, size_t count, error_report *error)
{
    cloud_lease *lease = &store->lease;
    pthread_mutex_lock(&lease->lock);
    /* A contest for any claim sends the lease anyway. */
    bool is_current = lease_is_trusted(lease) && !(lease->has_unsent && count == 0);
    bool is_doubtful = lease->is_lost || (lease->sent_at > 0 && !is_current);
    pthread_mutex_unlock(&lease->lock);
    if (is_doubtful && lease_publish(store, &store->http.base, error) < 0)
        return -1;
    int status;
    do
        status = run_contest(store, claims, count, error);
    while (status > 0);
    return status;
}

static int add_if_expired(kv_store *store, const char *name, kv_listing *listing,
                          error_report *error)
{
    char *key = text_format(error, LEASE_FOLDER "/%s", name);
    kv_request get = {KV_GET, key, .is_step = true};
    int status = key ? kv_run_all(store, &get, 1, error) : -1;
    if (status == 0 && get.status == KV_OK && is_expired(&get))
        status = kv_listing_add(listing, key, strlen(key), false, 0, error);
    kv_request_free(&get);
    free(key);
    return status;
}

int cloud_list_leftovers(kv_store *store, kv_listing *listing, error_report *error)
{
    kv_request list = {KV_LIST_ALL, LEASE_FOLDER "/", .is_step = true};
    int status = kv_run_all(store, &list, 1, error);
    for (size_t i = 0; i < list.listing.count && status == 0; i++)
        if (kv_is_key(list.listing.entries[i].name))
            status = add_if_expired(store, list.listing.entries[i].name, listing, error);
    kv_request_free(&list);
    return status;
}

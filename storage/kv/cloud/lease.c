/* The lease as an object. Its first line is a count, so that each renewal has a new ETag, and the
 * header of its writer's versions if that is not ETag. Each
 * further line is a letter and an escaped prefix: 's' for shared, 'x' for exclusive, and '?' for a
 * claim that would be exclusive and is not yet decided. */
#include "storage/kv/cloud/lease.h"

#include "common/runtime.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &fork_lock)

void lease_init(cloud_lease *lease)
{
    uint64_t id = claim_clock() ^ (uint64_t)getpid() << 40;
    (void)!getentropy(&id, sizeof id);
    *lease = (cloud_lease){.generation = runtime_generation(),
                           .talk = PTHREAD_MUTEX_INITIALIZER,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER};
    (void)snprintf(lease->key, sizeof lease->key, LEASE_FOLDER "/%016" PRIx64, id);
}

cloud_lease *lease_of(cloud_store *store)
{
    pthread_mutex_lock(&fork_lock);
    if (store->lease.generation != runtime_generation())
        lease_init(&store->lease);
    pthread_mutex_unlock(&fork_lock);
    return &store->lease;
}

bool lease_has_claims(const cloud_lease *lease, bool counts_presence)
{
    size_t cursor = 0;
    for (const claim_entry *entry; (entry = map_next(&lease->claims, &cursor));)
        if (entry->held && strcmp(entry->prefix, LEASE_ADMISSION) != 0 &&
            (counts_presence || !is_presence(entry->prefix)))
            return true;
    return false;
}

bool lease_is_trusted(const cloud_lease *lease)
{
    return !lease->is_lost && lease->sent_at > 0 &&
           claim_clock() - lease->sent_at < LEASE_TRUSTED_MS;
}

static int print(const cloud_store *store, byte_buffer *text, error_report *error)
{
    const cloud_lease *lease = &store->lease;
    const char *header = store->http.provider->version_header;
    static atomic_uint renewals;
    size_t cursor = 0;
    if (buffer_printf(text, error, "%u%s%s\n", ++renewals, header ? " " : "",
                      header ? header : "") < 0)
        return -1;
    for (const claim_entry *entry; (entry = map_next(&lease->claims, &cursor));) {
        const char *letter = entry->held == CLAIM_EXCLUSIVE        ? "x"
                             : entry->announced == CLAIM_EXCLUSIVE ? "?"
                                                                   : "s";
        if ((entry->held || entry->announced) &&
            (buffer_printf(text, error, "%s", letter) < 0 ||
             url_escape(text, entry->prefix, true, error) < 0 ||
             buffer_printf(text, error, "\n") < 0))
            return -1;
    }
    return 0;
}

typedef struct renewal {
    byte_buffer text;
    bool is_gone;
} renewal;

static kv_decision renew(void *context, const byte_view *current, byte_buffer *replacement,
                         error_report *error)
{
    renewal *work = context;
    if ((work->is_gone = !current))
        return KV_CHANGE_KEEP;
    return buffer_append(replacement, work->text.data, work->text.size, error) < 0
               ? KV_CHANGE_FAILED
               : KV_CHANGE_REPLACE;
}

/* With no claims, nothing is lost but the admission, which the next write seeks again. */
static void note_gone(cloud_lease *lease)
{
    claim_entry *admission = claim_table_find(&lease->claims, LEASE_ADMISSION);
    if (admission)
        admission->held = CLAIM_NONE;
    lease->is_lost = lease_has_claims(lease, false);
    lease->may_exist = false;
    lease->sent_at = 0;
}

/* A renewal must not bring back a lease that others have deleted. */
int lease_publish(cloud_store *store, kv_store *through, error_report *error)
{
    cloud_lease *lease = &store->lease;
    renewal work = {0};
    byte_view stored = buffer_view(&lease->text);

    pthread_mutex_lock(&lease->lock);
    uint64_t now = lease->tried_at = claim_clock();
    kv_request request = {lease->sent_at > 0 ? KV_UPDATE : KV_PUT,
                          lease->key,
                          .part_count = 1,
                          .change = renew,
                          .likely_current = lease_is_trusted(lease) ? &stored : NULL,
                          .context = &work,
                          .version = lease->version,
                          .is_step = true};
    bool is_lost = lease->is_lost = lease->is_lost && lease_has_claims(lease, false);
    int status = print(store, &work.text, error);
    lease->is_stale = false;
    lease->may_exist |= !is_lost;
    pthread_mutex_unlock(&lease->lock);

    byte_view text = buffer_view(&work.text);
    request.parts = &text;
    if (status == 0 && !is_lost)
        status = kv_run_all(through, &request, 1, error);
    buffer_free(&lease->text);
    lease->text = work.text;
    if (status == 0)
        lease->version = request.version;

    pthread_mutex_lock(&lease->lock);
    lease->is_stale |= status < 0;
    lease->has_unsent &= status < 0;
    if (work.is_gone)
        note_gone(lease);
    else if (status == 0 && !is_lost)
        lease->sent_at = now;
    is_lost = lease->is_lost;
    pthread_mutex_unlock(&lease->lock);
    if (is_lost)
        return error_set(
            error, ERROR_IO,
            "another writer has taken this program for dead, after %d s without a sign "
            "of it, and may have removed what it had not flushed",
            LEASE_DEAD_MS / 1000);
    return status;
}

int lease_withdraw(cloud_store *store, error_report *error)
{
    cloud_lease *lease = &store->lease;
    pthread_mutex_lock(&lease->lock);
    kv_request request = {KV_DELETE, lease->key, .is_step = true};
    bool may_exist = lease->may_exist;
    claim_table_free(&lease->claims);
    note_gone(lease);
    pthread_mutex_unlock(&lease->lock);
    return may_exist ? kv_run_all(&store->http.base, &request, 1, error) : 0;
}

/* Each put has a condition that does not hold, and does no harm if it lands. */
static int probe_into(_Atomic cloud_support *support, cloud_store *store, unsigned conditions,
                      kv_version version, error_report *error)
{
    cloud_lease *lease = &store->lease;
    byte_view text = buffer_view(&lease->text), other = {text.data, text.size - 1};
    kv_request probes[2];
    size_t count = 0;
    /* Other bytes, or a retry that is refused would look like a put that had landed. */
    for (kv_condition condition = KV_IF_VERSION; condition <= KV_IF_ABSENT; condition++)
        if ((conditions >> condition & 1) && support[condition] == SUPPORT_UNKNOWN)
            probes[count++] =
                (kv_request){KV_PUT,          lease->key,         condition,      .parts = &other,
                             .part_count = 1, .version = version, .is_step = true};
    if (kv_run_all(&store->http.base, probes, count, error) < 0)
        return -1;
    for (const kv_request *probe = probes; probe < probes + count; probe++)
        support[probe->condition] =
            probe->status == KV_CONFLICT ? SUPPORT_HONOURED : SUPPORT_IGNORED;
    return 0;
}

int lease_probe(cloud_store *store, unsigned conditions, error_report *error)
{
    return probe_into(store->support, store, conditions, (kv_version){PROBE_VERSION}, error);
}

/* A probe that has landed leaves the lease with a version that is not known. */
int lease_probe_in_parts(cloud_store *store, unsigned conditions, error_report *error)
{
    if (conditions == 0)
        return 0;
    if (probe_into(store->support_in_parts, store, conditions, (kv_version){PROBE_VERSION_IN_PARTS},
                   error) < 0)
        return -1;
    return lease_publish(store, &store->http.base, error);
}

/* A server that refuses every version, the right one too, would pass lease_probe. */
int lease_probe_all(cloud_store *store, error_report *error)
{
    cloud_lease *lease = &store->lease;
    byte_view text = buffer_view(&lease->text);
    kv_request put = {KV_PUT,         lease->key,      KV_IF_VERSION,
                      .parts = &text, .part_count = 1, .version = lease->version,
                      .is_step = true};
    if (!store->has_matched && store->support[KV_IF_VERSION] != SUPPORT_IGNORED) {
        if (kv_run_all(&store->http.base, &put, 1, error) < 0)
            return -1;
        lease->version = put.version;
    }
    return lease_probe(store, 1U << KV_IF_VERSION | 1U << KV_IF_ABSENT, error);
}

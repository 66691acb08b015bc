/* The stores behind URLs, as their files share them: buckets (s3, gs) and plain HTTP.
 *
 * An operation is a chain of calls, each started when the one before it ends, on a network thread.
 * A call is one HTTP request with its retries. */
#ifndef STORAGE_KV_REMOTE_REMOTE_H
#define STORAGE_KV_REMOTE_REMOTE_H

#include "storage/kv/easy.h"
#include "storage/kv/remote/address.h"

#include <stdatomic.h>

typedef struct remote_call remote_call;
struct remote_call {
    remote_store *store;
    const char *method;
    const char *key;   /* relative to the store, and borrowed; NULL addresses the bucket */
    byte_buffer query; /* escaped, and sorted by name */
    struct curl_slist *headers;
    const byte_view *parts; /* the body is `send_size` of their bytes, from `send_offset` */
    uint64_t send_offset;
    uint64_t send_size;
    kv_request *get;                 /* takes the body of a success */
    const char *expects;             /* the root element that the reply to a success has */
    unsigned delay;                  /* milliseconds to wait first */
    bool cleans_up;                  /* worth a try even when the server seems down */
    void (*done)(remote_call *call); /* the call is freed afterwards */
    void *context;

    bool failed; /* no 2xx reply came, or it carried an error; `error` says why */
    long status;
    char code[64]; /* S3's name for the error */
    kv_version version;
    uint64_t object_size;
    unsigned sends; /* past 1, an earlier request may have taken effect */
    byte_buffer reply;
    error_report error;

    struct call_progress {
        remote_call *next;
        uint64_t outages_before;
        uint64_t due;
        uint64_t first_failure;
        unsigned attempts;
        unsigned corrections;
        char digest[65];
        struct call_attempt *attempt;
    } progress;
};

/* Ends an operation, as kv_finish does for a caller's request. */
typedef void (*remote_finish)(kv_store *store, kv_request *request, kv_status status);

/* network.c: the threads. */

MUST_CHECK int network_initialize(error_report *error);
/* Takes over the call, and leads to one `done`, perhaps before it returns. */
void network_submit(remote_call *call);
void network_lock(void);
void network_unlock(void);
/* Milliseconds on a clock that only goes forward. */
uint64_t network_now(void);

/* call.c: a call's life, and when to try again. */

MUST_CHECK remote_call *call_new(remote_store *store, const char *method, const char *key,
                                 void (*done)(remote_call *), void *context, error_report *error);
MUST_CHECK int call_add_query(remote_call *call, const char *name, const char *value);
/* `status` is that of building it. After a failure there, `done` gets a failed call. */
void call_send(remote_call *call, int status);
void call_end(remote_call *call);
/* Gives the handle for the next attempt, or NULL with the call failed. */
MUST_CHECK CURL *call_begin_attempt(remote_call *call);
/* True when there is to be another, at `progress.due`. */
MUST_CHECK bool call_end_attempt(remote_call *call, CURLcode result);
/* A random time between half and all of `base` doubled `doublings` times, within `most`. */
unsigned backoff(unsigned base, unsigned doublings, unsigned most);

/* transfer.c: the bytes of one attempt. */

typedef struct call_attempt {
    CURL *easy;
    struct curl_slist *headers;
    byte_buffer url;
    char region[64];
    uint64_t started;
    uint64_t last_moved;
    curl_off_t moved;
    uint64_t sent;
    size_t part; /* where the next byte to send is */
    size_t part_offset;
    uint64_t received;
    bool body_begun;
    bool cut_short; /* by us, having all that was wanted */
    bool refused;   /* by us; the call's error says why */
    uint64_t skip;  /* bytes to drop, and then to keep */
    uint64_t keep;
    char cause[CURL_ERROR_SIZE];
} call_attempt;

MUST_CHECK int transfer_configure(remote_call *call);
/* After a whole 2xx reply. Fails when the body is not what was asked for. */
MUST_CHECK int transfer_complete(remote_call *call);
/* Of the last reply, or NULL. */
const char *transfer_header(const remote_call *call, const char *name);

/* sign.c */

MUST_CHECK int sign_attempt(remote_call *call);

/* reply.c */

typedef enum reply_verdict {
    REPLY_FINAL,
    REPLY_RETRY,
    REPLY_CORRECTED /* a setting was wrong and is mended: try again at once */
} reply_verdict;

/* Fills in the call's results. */
reply_verdict reply_judge(remote_call *call, CURLcode result);
/* The object is not there, as opposed to its bucket or the right to see it. */
bool reply_is_absence(const remote_call *call);

/* The operations. */

void remote_get(remote_store *store, kv_request *request, unsigned delay, remote_finish finish);
void remote_put(remote_store *store, kv_request *request, remote_finish finish);
void remote_delete(remote_store *store, kv_request *request, remote_finish finish);
void remote_update(remote_store *store, kv_request *request);
void remote_list(remote_store *store, kv_request *request);
/* Every name under a prefix, with those that are no keys, such as a console's "folder/". */
MUST_CHECK int remote_list_raw(remote_store *store, const char *prefix, kv_listing *listing,
                               error_report *error);

/* Sends the object in parts. `done` gets the call that completed the upload, or the one that
 * failed, with `context`; by then a failed upload has been aborted. */
MUST_CHECK int multipart_upload(remote_store *store, const kv_request *request,
                                void (*done)(remote_call *), void *context, error_report *error);
MUST_CHECK int put_add_condition(remote_call *call, const kv_request *request);

MUST_CHECK int remote_delete_keys(kv_store *store, const char *const *keys, size_t count,
                                  error_report *error);
MUST_CHECK int remote_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int remote_move_prefix(kv_store *store, const char *from, const char *to,
                                  const char *const *metadata_names, error_report *error);

#endif

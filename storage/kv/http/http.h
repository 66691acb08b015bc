/* Calls to a server. A call is one HTTP request with its retries, and runs on a network thread.
 *
 * Whatever depends on the service, such as its URLs, signatures and error replies, is left to the
 * store's provider. */
#ifndef STORAGE_KV_HTTP_HTTP_H
#define STORAGE_KV_HTTP_HTTP_H

#include "common/executor.h"
#include "storage/kv/backend.h"
#include "storage/kv/http/digest.h"
#include "storage/kv/http/url.h"

enum {
    REGION_SIZE = 64
};

typedef struct http_call http_call;
typedef struct http_store http_store;

typedef enum http_readiness {
    HTTP_FAILED = -1,
    HTTP_READY,
    HTTP_NEEDS_RENEWAL
} http_readiness;

typedef enum http_outcome {
    HTTP_ACCEPTED,
    HTTP_FINAL,
    HTTP_RETRY,
    HTTP_CORRECTED, /* a setting was wrong and is mended: try again at once */
    HTTP_REDIRECTED /* the call's `redirect` says where to go on */
} http_outcome;

/* What a server meant by refusing a call. */
typedef enum http_refusal {
    REFUSED_OTHERWISE,
    REFUSED_ABSENT,      /* the object is not there, as opposed to its bucket or the right to it */
    REFUSED_FORBIDDEN,   /* with no reason, as some servers do when the object is not there */
    REFUSED_UNSUPPORTED, /* the server lacks what the call needs, or does not understand it */
    REFUSED_CONDITION,   /* the call's condition does not hold */
    REFUSED_COLLISION,   /* another write was under way, which says nothing of the condition */
    REFUSED_UPLOAD_GONE, /* an upload in parts is over, perhaps because it succeeded */
} http_refusal;

typedef struct http_provider {
    /* These three run on a network thread, and may not wait. `address` gives the attempt its URL,
     * and `prepare` its signature and options. `classify` reads a whole reply of any status. Unless
     * it accepts that, it sets the call's `error` and `refusal`. */
    int (*address)(http_call *call);
    http_readiness (*prepare)(http_call *call);
    http_outcome (*classify)(http_call *call);
    /* Fetches credentials after HTTP_NEEDS_RENEWAL. The executor runs it, so it may wait. */
    int (*renew)(http_store *store, error_report *error);
    /* Nothing is known of the server. It may compress a body, give no length, or give no ETag. */
    bool is_any_server;
    bool lacks_suffixes;        /* and must not be asked for a range from the end */
    const char *version_header; /* where that is not ETag */

    /* For a provider that writes. */
    int (*add_condition)(http_call *call, const kv_request *request);
    uint64_t largest_single_put;
    /* Sends a larger object. `done` gets the call that completed the upload, or the one that
     * failed, with `context`; by then a failed upload has been aborted. */
    int (*put_in_parts)(http_store *store, const kv_request *request, void (*done)(http_call *),
                        void *context, error_report *error);
} http_provider;

typedef struct http_settings {
    const char *ca_bundle; /* or NULL */
    unsigned max_attempts; /* 0 for the default */
    unsigned timeout;      /* seconds of silence that end an attempt */
} http_settings;

/* The first member of each provider's own struct. */
struct http_store {
    kv_store base;
    const http_provider *provider;
    const http_settings *settings;
    kv_identity identity;

    /* The transport's own. */
    _Atomic uint64_t last_moved;         /* when any call last sent or received a byte */
    _Atomic unsigned fastest_connection; /* in milliseconds, rounded up; 0 before the first */
    atomic_bool mislabels;               /* the server has named a Content-Encoding that is none */
    struct call_queue {
        unsigned generation; /* of the process that the rest is true of */
        unsigned in_flight;
        unsigned window;   /* as many as the server seems to bear, or 0 for no such limit */
        unsigned answered; /* since that changed */
        http_call *first_waiting;
        http_call *last_waiting;
    } queue;
    struct server_health {
        uint64_t outages; /* how many times a call has run out of retries */
        bool is_down;     /* and none has been answered since */
        uint64_t rest_until;
        error_report outage;
    } health;
};

/* One try at a call. */
typedef struct http_attempt {
    void *easy;                 /* libcurl's handle */
    struct curl_slist *headers; /* the call's, and then the provider's */
    byte_buffer url;
    char region[REGION_SIZE]; /* that the provider addressed, if it has regions */

    /* The transport's own. */
    uint64_t started;
    uint64_t last_moved;
    int64_t moved;
    int socket;      /* the last that it opened */
    uint64_t opened; /* when it opened the first, or 0 */
    bool is_connected;
    bool was_dropped; /* by a server that had no room for the connection */
    uint64_t sent;
    size_t part; /* where the next byte to send is */
    size_t part_offset;
    uint64_t received;
    bool body_begun;
    bool cut_short; /* by us, having all that was wanted */
    bool refused;   /* by us; the call's error says why */
    bool needs_decoding;
    uint64_t skip; /* bytes to drop, and then to keep */
    uint64_t keep;
    char cause[256];
} http_attempt;

struct http_call {
    http_store *store;
    const char *method;
    /* Relative to the store, and borrowed. "" addresses the object that has the store's own name,
     * and NULL the bucket. */
    const char *key;
    byte_buffer query; /* escaped, and sorted by name */
    struct curl_slist *headers;
    const byte_view *parts; /* the body is `send_size` of their bytes, from `send_offset` */
    uint64_t send_offset;
    uint64_t send_size;
    kv_request *get;               /* takes the body of a success */
    const char *expects;           /* for the provider: the element that a good reply has */
    unsigned delay;                /* milliseconds to wait first */
    bool takes_whole;              /* for a suffix, however much comes before it */
    unsigned misses;               /* of that suffix, by earlier calls */
    bool cleans_up;                /* worth a try even when the server seems down */
    void (*done)(http_call *call); /* must be brief; the call is freed afterwards */
    void *context;

    bool failed; /* no reply was accepted; `error` says why */
    long status;
    http_refusal refusal;
    kv_version version;
    uint64_t object_size;
    bool missed_suffix; /* the reply gave the object's size, and not the bytes at its end */
    unsigned sends;     /* past 1, an earlier request may have taken effect */
    byte_buffer reply;
    error_report error;

    /* For the provider. */
    http_attempt *attempt;
    const char *upload_id; /* of a provider for which it is a secret, to keep it out of the log */
    bool is_pending;       /* the reply says that a copy is still under way */
    bool has_renewed;      /* since the last attempt */
    char body_digest[DIGEST_TEXT_SIZE]; /* kept between attempts */
    /* Of a chain of redirects. The transport frees them, and a retry starts without them. */
    char *redirect;
    struct curl_slist *cookies;

    /* The transport's own. */
    struct call_progress {
        http_call *next;
        struct network_thread *thread;
        executor_job renewal;
        uint64_t outages_before;
        uint64_t due;
        uint64_t first_failure;
        unsigned attempts;
        unsigned corrections;
        unsigned redirects;
        unsigned drops;
        bool ignores_encoding;
    } progress;
};

/* An opener calls this before it uses libcurl or OpenSSL in any other way. */
MUST_CHECK int network_initialize(error_report *error);

/* How many calls may be in flight. */
unsigned http_connections(const http_store *store);

MUST_CHECK int call_add_query(http_call *call, const char *name, const char *value);
/* Takes over what the call holds, and leads to one `done` with a copy of it, perhaps before it
 * returns. `status` is that of building the call: after a failure there, `done` gets it failed. */
void call_send(http_call *call, int status);

/* Of the current attempt's reply, or NULL. */
const char *call_header(const http_call *call, const char *name);
/* The scheme, host and port of the current attempt. Gives `origin`. */
const char *call_origin(const http_call *call, char origin[ORIGIN_SIZE]);
/* For a failure that no one call shows: puts the store's endpoint before it, and advice after it.
 * Gives -1. */
int http_blame(http_store *store, const char *advice, error_report *error);
/* Whether any server means by this status that a later try may succeed. */
bool http_status_is_transient(long status);
/* A random time between half and all of `base` doubled `doublings` times, within `most`. */
unsigned http_backoff(unsigned base, unsigned doublings, unsigned most);

#endif

/* A store under a prefix in a bucket, which can be listed and written.
 *
 * This folder runs listings, uploads in parts, and the deletes and moves of many keys. A provider
 * only spells each call, and reads each reply. */
#ifndef STORAGE_KV_CLOUD_BUCKET_BUCKET_H
#define STORAGE_KV_CLOUD_BUCKET_BUCKET_H

#include "storage/kv/cloud/cloud.h"

/* The first member of each provider's own struct. */
typedef struct bucket_store {
    cloud_store cloud;
    const char *scheme;
    char *name;   /* the bucket's, as in the URL */
    char *prefix; /* in the bucket, as given: "" or ending in '/' */
} bucket_store;

/* The page of a listing that is being asked for or read. */
typedef struct bucket_page {
    kv_request *request;
    char *prefix;      /* within the bucket */
    byte_buffer token; /* leads to this page, and once it is read to the next; empty for none */

    /* The entry being read. */
    byte_buffer name;
    uint64_t size;
    uint64_t version;
} bucket_page;

typedef struct bucket_upload {
    const kv_request *request;
    char id[1024]; /* the server's, or random where uploads are not begun */
    uint64_t size;
    size_t part_count;
    kv_version *tags; /* of the parts */
} bucket_upload;

/* Some keys to delete: each is the store's prefix, `prefix` and a name. */
typedef struct bucket_names {
    const char *prefix;
    const char *const *names;
    size_t count;
} bucket_names;

/* A function that takes a call to fill gives its method, unless that is GET for a page and PUT for
 * a part or a copy, and its query and headers. What it appends to `body` is sent. */
typedef struct bucket_provider {
    http_provider http;     /* its put_in_parts is bucket_put_in_parts */
    const char *name_marks; /* what a bucket's name may have, besides letters, digits and '-' */
    size_t store_size;
    void (*release)(bucket_store *store); /* frees what the provider's own members hold */

    int (*ask_for_page)(http_call *call, const bucket_page *page);
    int (*read_page)(bucket_page *page, byte_view reply, error_report *error);

    /* `path` is the escaped key of the source within the bucket. */
    int (*name_source)(http_call *call, const char *path);
    /* Optional. How many of the first names one call can delete, or 0 to delete one alone. */
    size_t (*count_deletable)(const bucket_store *store, bucket_names names);
    int (*delete_together)(http_call *call, bucket_names names, byte_buffer *body);

    /* An upload. Only send_part is required. Without complete_upload, the parts go one after the
     * other, and the last completes it. */
    int (*begin_upload)(http_call *call, const bucket_upload *upload);
    bool (*read_upload_id)(byte_view reply, char *id, size_t size);
    int (*send_part)(http_call *call, const bucket_upload *upload, size_t index);
    int (*complete_upload)(http_call *call, const bucket_upload *upload, byte_buffer *body);
    int (*abort_upload)(http_call *call, const bucket_upload *upload);
} bucket_provider;

static inline const bucket_provider *provider_of(const bucket_store *store)
{
    return (const bucket_provider *)store->cloud.http.provider;
}

/* Loads the provider's settings, sets `settings` in the http_store, and calls cloud_identify. */
typedef int (*bucket_configurer)(bucket_store *store, const kv_settings *settings,
                                 error_report *error);
/* The body of a kv_opener. What follows the bucket in the URL is the key itself, with no escapes.
 */
MUST_CHECK kv_store *bucket_open(const bucket_provider *provider, bucket_configurer configure,
                                 const char *scheme, const char *url, const kv_settings *settings,
                                 error_report *error);

/* For `address`: appends the call's key and query to the bucket's URL, which ends in '/'. */
MUST_CHECK int bucket_address(http_call *call);
MUST_CHECK int bucket_put_in_parts(http_store *store, const kv_request *request,
                                   void (*done)(http_call *), void *context, error_report *error);
/* For `read_page`: lists the entry that was read, and empties its name. */
MUST_CHECK int bucket_add_entry(bucket_page *page, bool is_prefix, error_report *error);
/* Replaces the page's name or token. */
MUST_CHECK int bucket_set_text(byte_buffer *buffer, const char *text, error_report *error);

#endif

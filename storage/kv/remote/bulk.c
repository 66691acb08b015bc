/* Deleting and moving many keys. The caller's thread waits, and keeps a window of calls going. */
#include "common/encoding.h"
#include "storage/kv/aws/xml.h"
#include "storage/kv/countdown.h"
#include "storage/kv/remote/remote.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEYS_PER_DELETE = 1000,
    DELETES_IN_FLIGHT = 4
};

/* What one call borrows. */
typedef struct bulk_step {
    countdown *count;
    byte_buffer text;
    byte_view body;
} bulk_step;

typedef struct bulk_job {
    remote_store *store;
    countdown count;
    error_report *error;
} bulk_job;

static void on_step(remote_call *call)
{
    bulk_step *step = call->context;
    countdown *count = step->count;
    bool was_gone = strcmp(call->method, "DELETE") == 0 && reply_is_absence(call);
    buffer_free(&step->text);
    free(step);
    countdown_finish(count, call->failed && !was_gone ? &call->error : NULL);
}

/* NULL once anything has failed. */
static remote_call *new_step(bulk_job *job, const char *method, size_t window)
{
    if (countdown_wait(&job->count, window, job->error) < 0)
        return NULL;
    bulk_step *step = calloc(1, sizeof *step);
    remote_call *call = step ? call_new(job->store, method, NULL, on_step, step, job->error) : NULL;
    countdown_add(&job->count);
    if (call) {
        step->count = &job->count;
        return call;
    }
    free(step);
    error_no_memory(job->error);
    countdown_finish(&job->count, job->error);
    return NULL;
}

/* Consoles and some clients make an empty object to stand for a folder. */
static bool marks_folder(const char *name)
{
    return !*name || (name[strlen(name) - 1] == '/' && !strstr(name, "./"));
}

static int set_key(remote_call *call, const char *prefix, const char *name)
{
    bulk_step *step = call->context;
    /* The name came from a listing, and in a URL ".." would lead out of the store. */
    if (!kv_is_key(name) && !marks_folder(name))
        return error_set(&call->error, ERROR_INVALID, "the object %s%s is no key of a store",
                         prefix, name);
    if (buffer_printf(&step->text, &call->error, "%s%s", prefix, name) < 0)
        return -1;
    call->key = (const char *)step->text.data;
    return 0;
}

static int add_checksum(remote_call *call, byte_view body)
{
    uint8_t digest[16];
    byte_buffer text = {0};
    if (!EVP_Digest(body.data, body.size, digest, NULL, EVP_md5(), NULL))
        return error_set(&call->error, ERROR_IO, "OpenSSL failed to compute MD5");
    int status = base64_encode((byte_view){digest, sizeof digest}, &text, &call->error);
    if (status == 0)
        status = header_add(&call->headers, &call->error, "Content-MD5: %.*s", (int)text.size,
                            (char *)text.data);
    buffer_free(&text);
    return status;
}

static int build_delete(remote_call *call, const char *prefix, const char *const *names,
                        size_t count)
{
    bulk_step *step = call->context;
    error_report *error = &call->error;
    int status = buffer_printf(&step->text, error, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < count && status == 0; i++) {
        char *key = text_format(error, "%s%s%s", call->store->prefix, prefix, names[i]);
        if (!key || buffer_printf(&step->text, error, "<Object>") < 0 ||
            xml_append(&step->text, "Key", key, error) < 0 ||
            buffer_printf(&step->text, error, "</Object>") < 0)
            status = -1;
        free(key);
    }
    if (status < 0 || buffer_printf(&step->text, error, "</Delete>") < 0)
        return -1;
    step->body = buffer_view(&step->text);
    call->parts = &step->body;
    call->send_size = step->body.size;
    call->expects = "DeleteResult";
    return call_add_query(call, "delete", "") < 0 ? -1 : add_checksum(call, step->body);
}

static int delete_names(remote_store *store, const char *prefix, const char *const *names,
                        size_t count, error_report *error)
{
    bulk_job job = {store, COUNTDOWN_INITIALIZER, error};
    bool can_batch = !store->is_google && xml_can_hold(store->prefix) && xml_can_hold(prefix);
    for (size_t at = 0; at < count;) {
        size_t run = 0;
        while (can_batch && run < KEYS_PER_DELETE && at + run < count &&
               xml_can_hold(names[at + run]))
            run++;
        remote_call *call = run ? new_step(&job, "POST", DELETES_IN_FLIGHT)
                                : new_step(&job, "DELETE", store->base.settings.connections);
        if (!call)
            break;
        call_send(call, run ? build_delete(call, prefix, names + at, run)
                            : set_key(call, prefix, names[at]));
        at += run ? run : 1;
    }
    return countdown_wait(&job.count, 0, error);
}

int remote_delete_keys(kv_store *store, const char *const *keys, size_t count, error_report *error)
{
    return delete_names((remote_store *)store, "", keys, count, error);
}

/* The names under a prefix, with the first `metadata_count` being metadata. */
typedef struct name_list {
    kv_listing listing;
    const char **names;
    size_t count;
    size_t metadata_count;
} name_list;

static bool is_metadata(const char *key, const char *const *metadata_names)
{
    const char *slash = strrchr(key, '/');
    for (; metadata_names && *metadata_names; metadata_names++)
        if (strcmp(slash ? slash + 1 : key, *metadata_names) == 0)
            return true;
    return false;
}

static int find_names(remote_store *store, const char *prefix, const char *const *metadata_names,
                      name_list *list, error_report *error)
{
    if (remote_list_raw(store, prefix, &list->listing, error) < 0)
        return -1;
    size_t count = list->listing.count, data_count = 0;
    if (!(list->names = calloc(count + 1, sizeof(char *))))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const char *name = list->listing.entries[i].name;
        list->names[is_metadata(name, metadata_names) ? list->metadata_count++
                                                      : count - ++data_count] = name;
    }
    list->count = count;
    return 0;
}

static void free_names(name_list *list)
{
    kv_listing_free(&list->listing);
    free(list->names);
}

int remote_delete_prefix(kv_store *base, const char *prefix, error_report *error)
{
    remote_store *store = (remote_store *)base;
    name_list list = {0};
    int status = find_names(store, prefix, NULL, &list, error);
    if (status == 0)
        status = delete_names(store, prefix, list.names, list.count, error);
    free_names(&list);
    return status;
}

static int build_copy(remote_call *call, const char *from, const char *to, const char *name)
{
    const remote_store *store = call->store;
    error_report *error = &call->error;
    byte_buffer source = {0};
    bool failed = url_escape(&source, store->prefix, true, error) < 0 ||
                  url_escape(&source, from, true, error) < 0 ||
                  url_escape(&source, name, true, error) < 0 ||
                  header_add(&call->headers, error, "x-amz-copy-source: /%s/%s", store->bucket,
                             (char *)source.data) < 0;
    buffer_free(&source);
    call->expects = "CopyObjectResult";
    return failed ? -1 : set_key(call, to, name);
}

static int copy_names(remote_store *store, const char *from, const char *to,
                      const char *const *names, size_t count, error_report *error)
{
    bulk_job job = {store, COUNTDOWN_INITIALIZER, error};
    for (size_t i = 0; i < count; i++) {
        if (marks_folder(names[i]))
            continue;
        remote_call *call = new_step(&job, "PUT", store->base.settings.connections);
        if (!call)
            break;
        call_send(call, build_copy(call, from, to, names[i]));
    }
    return countdown_wait(&job.count, 0, error);
}

static int move_names(remote_store *store, const char *from, const char *to, const name_list *list,
                      error_report *error)
{
    const char *const *data = list->names + list->metadata_count;
    size_t data_count = list->count - list->metadata_count, top_count = 0;
    /* The node's own documents go to the front: they make it appear whole, and vanish at once. */
    for (size_t i = 0; i < list->metadata_count; i++) {
        const char *name = list->names[i];
        if (!strchr(name, '/')) {
            list->names[i] = list->names[top_count];
            list->names[top_count++] = name;
        }
    }
    const char *const *inner = list->names + top_count;
    size_t inner_count = list->metadata_count - top_count;
    if (copy_names(store, from, to, data, data_count, error) < 0 ||
        copy_names(store, from, to, inner, inner_count, error) < 0 ||
        copy_names(store, from, to, list->names, top_count, error) < 0 ||
        delete_names(store, from, list->names, top_count, error) < 0 ||
        delete_names(store, from, inner, inner_count, error) < 0)
        return -1;
    return delete_names(store, from, data, data_count, error);
}

int remote_move_prefix(kv_store *base, const char *from, const char *to,
                       const char *const *metadata_names, error_report *error)
{
    remote_store *store = (remote_store *)base;
    name_list list = {0};
    int status = find_names(store, from, metadata_names, &list, error);
    if (status == 0)
        status = move_names(store, from, to, &list, error);
    free_names(&list);
    return status;
}

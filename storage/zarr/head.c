/* Ours ends with the first line. Another program's may lie on both sides of the consolidated
 * metadata, so finding it takes a pass over all, and the last few are remembered. */
#include "storage/zarr/head.h"

#include "common/limits.h"
#include "common/runtime.h"
#include "storage/zarr/consolidated_form.h"

enum {
    FIRST_READ = 8 << 10,
    LONGEST_REMEMBERED = 64 << 10,
    REMEMBERED_COUNT = 64,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct remembered_head {
    kv_identity store;
    zarr_text head;
} remembered[REMEMBERED_COUNT];

static void forget_all(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT_OF(remembered); i++)
        buffer_free(&remembered[i].head.text);
    pthread_mutex_unlock(&lock);
}

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock, .shutdown = forget_all)

static struct remembered_head *slot_of(kv_identity store)
{
    return &remembered[kv_identity_bucket(store) % REMEMBERED_COUNT];
}

static bool recall(kv_identity store, kv_request *get)
{
    const struct remembered_head *slot = slot_of(store);
    byte_buffer head = {0};
    pthread_mutex_lock(&lock);
    bool is_known =
        slot->head.text.size > 0 && kv_identity_equal(slot->store, store) &&
        strcmp(slot->head.version.tag, get->version.tag) == 0 &&
        buffer_append(&head, slot->head.text.data, slot->head.text.size, ERROR_IGNORED) == 0;
    pthread_mutex_unlock(&lock);
    if (is_known) {
        buffer_free(&get->body);
        get->body = head;
    }
    return is_known;
}

/* Leaves the head in the body too, which spares a second pass. */
static void remember(kv_identity store, kv_request *get)
{
    struct remembered_head *slot = slot_of(store);
    byte_buffer head = {0};
    if (*get->version.tag && holder_empty(buffer_view(&get->body), &head, ERROR_IGNORED) == 0 &&
        head.size > 0 && head.size <= LONGEST_REMEMBERED) {
        get->body.size = head.size;
        memcpy(get->body.data, head.data, head.size);
        pthread_mutex_lock(&lock);
        buffer_free(&slot->head.text);
        *slot = (struct remembered_head){store, {head, get->version}};
        pthread_mutex_unlock(&lock);
    } else {
        buffer_free(&head);
    }
}

void zarr_head_plan(kv_request *get)
{
    get->operation = KV_GET_RANGE;
    get->limit = FIRST_READ;
}

void zarr_head_complete(kv_store *store, kv_request *get)
{
    while (get->operation == KV_GET_RANGE && get->status == KV_OK &&
           get->body.size < get->object_size && holder_head_size(buffer_view(&get->body)) == 0 &&
           !recall(kv_identity_of(store), get)) {
        get->limit *= 8;
        if (get->limit >= get->object_size || get->object_size > MAX_DOCUMENT_SIZE ||
            memchr(get->body.data, '\n', get->body.size)) {
            get->operation = KV_GET;
            get->limit = MAX_DOCUMENT_SIZE;
        }
        if (kv_run(store, get) == KV_OK && get->operation == KV_GET)
            remember(kv_identity_of(store), get);
    }
}

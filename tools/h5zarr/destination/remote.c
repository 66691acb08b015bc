/* A destination in a bucket. A new store is built in place. An old one stays until the result is
 * whole under the partial name, and is then deleted, root first, for a copy of that. */
#include "common/encoding.h"
#include "destination/internal.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/file/root.h"
#include "storage/model/model.h"

#include <stdlib.h>

typedef enum prefix_state {
    PREFIX_FREE,      /* it is empty, or has only what a run left unfinished */
    PREFIX_FINISHED,  /* a run has stored its result there, and has not removed its record */
    PREFIX_REPLACING, /* a replacement was cut short */
    PREFIX_REPLACED,  /* likewise, when only the partial name was left to remove */
    PREFIX_TAKEN,
} prefix_state;

static int find_home(convert_destination *destination, error_report *error)
{
    if (!destination->claim && !(destination->claim = text_format(error, COMMAND_CLAIM)))
        return -1;
    /* Creating has no effect on a URL, but refuses an archive that lies there. */
    return destination->home ? 0
                             : resolver_open(destination->name, KV_CREATE, &destination->settings,
                                             &destination->home, error);
}

/* zarr.open makes an empty group where it finds none, so a look at unfinished work may leave one.
 */
static int has_empty_root(kv_store *store, bool *is_empty, error_report *error)
{
    store_contents contents;
    int status = root_read_contents(store, &contents, error);
    *is_empty = json_count(contents.nodes) == 1 && json_is_text(json_get(contents.nodes, ""), "+");
    contents_free(&contents);
    return status;
}

static int examine_recorded(kv_store *store, prefix_state *state, json **record,
                            error_report *error)
{
    bool is_empty;
    if (record_read(store, RECORD_NAME, record, error) < 0)
        return -1;
    *state = PREFIX_FINISHED;
    if (json_is_true(json_get(*record, RECORD_IS_WHOLE)))
        return 0;
    if (has_empty_root(store, &is_empty, error) < 0)
        return -1;
    *state = is_empty ? PREFIX_FREE : PREFIX_TAKEN;
    return 0;
}

static int format_in(const json *holder)
{
    int64_t format = 0;
    return json_to_int64(json_get(holder, RECORD_FORMAT), &format) && format == 2 ? 2 : 3;
}

/* The mark is a hash of the root's attributes, with their tokens. */
static int read_mark(kv_store *store, int format, uint64_t *mark, error_report *error)
{
    kv_request get = {.operation = KV_GET, .key = format == 2 ? ".zattrs" : "zarr.json"};
    int status = kv_run_all(store, &get, 1, error);
    *mark = stored_hash(get.body.data, get.body.size);
    kv_request_free(&get);
    return status;
}

static int examine_partial(convert_destination *destination, bool has_root, prefix_state *state,
                           json **record, error_report *error)
{
    kv_store *store;
    kv_request list = {.operation = KV_LIST, .key = ""};
    if (resolver_open(destination->partial, KV_READ, &destination->settings, &store, error) < 0)
        return -1;
    uint64_t mark;
    int status = kv_run_all(store, &list, 1, error);
    if (status == 0 && keys_include(&list.listing, RECORD_NAME))
        status = record_read(store, RECORD_NAME, record, error);
    if (!has_root && json_get(*record, RECORD_OLD) && keys_include_root(&list.listing))
        *state = PREFIX_REPLACING;
    if (has_root && json_get(*record, RECORD_MARK) &&
        (status = read_mark(destination->home, format_in(*record), &mark, error)) == 0 &&
        record_has_mark(*record, mark))
        *state = PREFIX_REPLACED;
    kv_request_free(&list);
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    return status;
}

/* Gives the record of a prefix that is finished or being replaced. The caller frees it anyway. */
static int examine(convert_destination *destination, prefix_state *state, json **record,
                   error_report *error)
{
    kv_request list = {.operation = KV_LIST, .key = ""};
    *record = NULL;
    if (find_home(destination, error) < 0)
        return -1;
    int status = kv_run_all(destination->home, &list, 1, error);
    bool has_root = keys_include_root(&list.listing);
    bool has_record = keys_include(&list.listing, RECORD_NAME);
    *state = list.listing.count == 0 || has_record ? PREFIX_FREE : PREFIX_TAKEN;
    kv_request_free(&list);
    if (status == 0 && has_root && has_record)
        return examine_recorded(destination->home, state, record, error);
    if (status == 0 && !has_record && (destination->force || (!has_root && *state == PREFIX_TAKEN)))
        return examine_partial(destination, has_root, state, record, error);
    return status;
}

static int judge(convert_destination *destination, prefix_state state, error_report *error)
{
    destination->plan.is_in_place = state == PREFIX_FREE;
    if (state == PREFIX_REPLACING && !destination->force)
        return error_set(error, ERROR_EXISTS,
                         "%s is being replaced by the whole store at %s; if that run has ended, "
                         "its command finishes it",
                         destination->name, destination->partial);
    return state == PREFIX_TAKEN ? existing_check_store(destination, destination->home, error) : 0;
}

static int check(convert_destination *destination, error_report *error)
{
    prefix_state state;
    json *record;
    int status = examine(destination, &state, &record, error);
    json_free(record);
    return status < 0 ? -1 : judge(destination, state, error);
}

/* Once its documents go, only the record tells the old store's chunks from the user's files. */
static int note_old(convert_destination *destination, store_contents *old, error_report *error)
{
    /* A run that built the old store in place may have left its record. */
    if (keys_delete_one(destination->home, RECORD_NAME, error) < 0 ||
        model_file_spare_others(destination->name, destination->partial, destination->options,
                                error) < 0 ||
        root_read_contents(destination->home, old, error) < 0)
        return -1;
    json *note = json_with(json_new_object(), RECORD_FORMAT, json_new_int64(old->format));
    note = json_with(note, "nodes", contents_to_hint(old));
    return json_set(destination->record, RECORD_OLD, note, error) < 0
               ? -1
               : record_save(destination, error);
}

static int recall_old(const convert_destination *destination, store_contents *old,
                      error_report *error)
{
    const json *note = json_get(destination->record, RECORD_OLD);
    *old = (store_contents){.store = destination->home, .format = format_in(note)};
    if (!(old->nodes = json_copy(json_get(note, "nodes"))))
        return error_no_memory(error);
    return contents_read(old, "", error);
}

/* Only once the old root has gone, since with no hints that may be just like the new one. */
static int leave_mark(convert_destination *destination, error_report *error)
{
    uint64_t mark;
    if (read_mark(destination->keys, format_in(destination->record), &mark, error) < 0 ||
        json_set(destination->record, RECORD_MARK, json_new_uint64(mark), error) < 0)
        return -1;
    return record_save(destination, error);
}

static int remove_partial(convert_destination *destination, error_report *error)
{
    if (site_clear(destination, format_in(destination->record), false, error) == 0)
        return destination_close(destination, error);
    return error_wrap(error, "%s is whole, but a part of its copy is left at %s", destination->name,
                      destination->partial);
}

static int replace(convert_destination *destination, error_report *error)
{
    kv_store *home = destination->home;
    store_contents old = {0};
    int format = format_in(destination->record), status = -1;
    bool has_begun = json_get(destination->record, RECORD_OLD);
    if (site_open(destination, KV_LOCK_NEVER, error) < 0 ||
        (has_begun ? recall_old(destination, &old, error) : note_old(destination, &old, error)) <
            0 ||
        destination_confirm(destination, error) < 0 ||
        keys_delete_root(home, &old.keys, error) < 0 || leave_mark(destination, error) < 0 ||
        contents_delete(&old, error) < 0 ||
        keys_copy(destination->keys, home, KEYS_CHUNKS | KEYS_DOCUMENTS, error) < 0 ||
        keys_copy_root(destination->keys, home, format, error) < 0)
        error_prepend(error, "the result is left whole at %s", destination->partial);
    else
        status = remove_partial(destination, error);
    contents_free(&old);
    return status;
}

static int recover(convert_destination *destination, error_report *error)
{
    prefix_state state;
    if (examine(destination, &state, &destination->record, error) < 0 ||
        judge(destination, state, error) < 0)
        return -1;
    destination->plan.is_finished = state != PREFIX_FREE && state != PREFIX_TAKEN;
    if (state == PREFIX_REPLACED)
        return remove_partial(destination, error);
    return state == PREFIX_REPLACING ? replace(destination, error) : 0;
}

static int commit(convert_destination *destination, error_report *error)
{
    if (!destination->plan.is_in_place && !destination->plan.is_finished)
        return replace(destination, error);
    if (keys_delete_one(destination->home, RECORD_NAME, error) < 0)
        return error_wrap(error, "%s is whole, but still has the record of its run",
                          destination->name);
    return 0;
}

const destination_kind remote_destination = {check, find_home, recover, commit};

/* In v3 the metadata and the mark of its withdrawal share the group's document, so each step is one
 * update. In v2 the mark is in .zattrs: it is set before .zmetadata goes, and removed once that is
 * back. */
#include "storage/zarr/consolidated.h"

#include "common/limits.h"
#include "storage/kv/claim.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 1000, /* some writer wins every round, so only a crowded store comes near it */
};

static const char TOO_LARGE[] = "too large"; /* in place of a nonce */

static int new_version(consolidated_state state, consolidated_version *version, error_report *error)
{
    uint64_t nonce = 0;
    if (getentropy(&nonce, sizeof nonce))
        return error_system(error, errno, "cannot get random bytes");
    *version = (consolidated_version){.state = state};
    (void)snprintf(version->nonce, sizeof version->nonce, "%016" PRIx64, nonce);
    return 0;
}

static bool same_version(const consolidated_version *a, const consolidated_version *b)
{
    return a->state == b->state && strcmp(a->nonce, b->nonce) == 0;
}

static int run_request(const consolidated_group *group, const char *name, kv_request *request,
                       error_report *error)
{
    char *key = text_format(error, "%s%s", group->prefix, name);
    request->key = key;
    request->limit = MAX_DOCUMENT_SIZE;
    int status = key ? kv_run_all(group->store, request, 1, error) : -1;
    free(key);
    return status;
}

/* Gives NULL for text that is no JSON object. */
static int parse_leniently(byte_view text, json **document, byte_view *holder, error_report *error)
{
    if (holder_split(text, "consolidated metadata", document, holder, error) == 0)
        return 0;
    *holder = (byte_view){0};
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

static int read_v3(consolidated_group *groups, size_t count, bool *is_read, error_report *error)
{
    zarr_tree tree = {0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = zarr_tree_add(&tree, groups[i].prefix, "", error);
    if (status == 0)
        status = zarr_nodes_read(groups->store, 3, tree.nodes, count, error);
    for (size_t i = 0; i < tree.count; i++)
        if ((is_read[i] = tree.nodes[i].is_read))
            groups[i].version = tree.nodes[i].consolidated;
    zarr_tree_free(&tree);
    return status;
}

static int take_v2_reply(consolidated_group *group, const kv_request *reply, error_report *error)
{
    json *attributes = NULL;
    byte_view text = reply->status == KV_OK ? buffer_view(&reply->body) : (byte_view){0}, unused;
    bool is_mark = strcmp(kv_last_name(reply->key), ".zattrs") == 0;
    if (is_mark && text.size > 0 && parse_leniently(text, &attributes, &unused, error) < 0)
        return -1;
    group->version = holder_version(is_mark ? (byte_view){0} : text, 2,
                                    json_get(attributes, ZARR_WITHDRAWN_ATTRIBUTE));
    group->version.age = reply->age;
    json_free(attributes);
    return 0;
}

/* Reads one key of each group that has shown no metadata so far. */
static int read_v2_key(consolidated_group *groups, size_t count, const char *name, bool *is_read,
                       error_report *error)
{
    size_t used = 0;
    kv_request *gets = calloc(count, sizeof *gets);
    int status = gets ? 0 : error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (!is_read[i] || groups[i].version.state != CONSOLIDATED_ABSENT)
            continue;
        is_read[i] = false;
        char *key = status == 0 ? text_format(error, "%s%s", groups[i].prefix, name) : NULL;
        if (key)
            gets[used++] =
                (kv_request){KV_GET, key, .limit = MAX_DOCUMENT_SIZE, .context = &groups[i]};
        else
            status = -1;
    }
    if (kv_run_all(groups->store, gets, used, error) < 0)
        status = -1;
    for (const kv_request *get = gets; used > 0 && get < gets + used; get++) {
        consolidated_group *group = get->context;
        if (get->status != KV_FAILED && take_v2_reply(group, get, error) == 0)
            is_read[group - groups] = true;
        else
            status = -1;
    }
    kv_requests_free_with_keys(gets, used);
    free(gets);
    return status;
}

static int read_v2(consolidated_group *groups, size_t count, bool *is_read, error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        groups[i].version = (consolidated_version){.state = CONSOLIDATED_ABSENT};
        is_read[i] = true;
    }
    int status = read_v2_key(groups, count, ".zmetadata", is_read, error);
    if (read_v2_key(groups, count, ".zattrs", is_read, error) < 0)
        status = -1;
    for (size_t i = 0; i < count; i++) {
        /* A writer may have restored it between those two reads. */
        if (!*groups[i].prefix && read_v2_key(groups + i, 1, ".zmetadata", is_read + i, error) < 0)
            status = -1;
        if (groups[i].is_kept && groups[i].version.state == CONSOLIDATED_ABSENT)
            groups[i].version.state = CONSOLIDATED_WITHDRAWN;
    }
    return status;
}

int consolidated_read_versions(consolidated_group *groups, size_t count, bool *is_read,
                               error_report *error)
{
    return count ? (groups->format == 3 ? read_v3 : read_v2)(groups, count, is_read, error) : 0;
}

int consolidated_read(consolidated_group *group, json **entries, error_report *error)
{
    bool is_read = false;
    if (!entries)
        return consolidated_read_versions(group, 1, &is_read, error);
    int status = -1;
    json *document = NULL;
    kv_request get = {.operation = KV_GET};
    *entries = NULL;
    if (run_request(group, group->format == 3 ? "zarr.json" : ".zmetadata", &get, error) < 0)
        goto done;
    byte_view holder = get.status == KV_OK ? buffer_view(&get.body) : (byte_view){0};
    if ((group->format == 2 && kerchunk_refuse_parquet(holder, error) < 0) ||
        (group->format == 3 && holder.size > 0 &&
         parse_leniently(holder, &document, &holder, error) < 0) ||
        holder_entries(holder, group->format, false, entries, error) < 0)
        goto done;
    group->version =
        holder_version(*entries ? holder : (byte_view){0}, group->format,
                       json_get(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
    group->version.age = get.age;
    status = 0;
done:
    json_free(document);
    kv_request_free(&get);
    return status;
}

int consolidated_parse_entry(const json *entry, json **document, error_report *error)
{
    return holder_parse_entry(entry, document, error);
}

int consolidated_scan(const consolidated_group *group, json **entries, error_report *error)
{
    zarr_tree tree = {0};
    int status = zarr_tree_read(group->store, group->format, group->prefix, &tree, error);
    *entries = status == 0 ? json_new_object() : NULL;
    for (zarr_node *node = tree.nodes; *entries && node < tree.nodes + tree.count; node++) {
        char *path = node->prefix + strlen(group->prefix);
        if (!zarr_is_node(node->document, group->format))
            continue;
        if (*path)
            path[strlen(path) - 1] = '\0';
        *entries = json_with(*entries, path, node->document);
        node->document = NULL;
    }
    zarr_tree_free(&tree);
    return status == 0 && !*entries ? error_no_memory(error) : status;
}

/* One update of the key that holds the mark. */
typedef struct mark_change {
    consolidated_group *group;
    bool is_conditional; /* on the version last seen */
    bool creates;        /* it marks even a group that has no metadata */
    consolidated_version next;
    byte_view lines; /* with the edits, what v3 restores */
    const json *edits;

    kv_request request;
    consolidated_version found;
    bool is_declined;
    byte_buffer withdrawn; /* the text that held `holder` */
    byte_view holder;
} mark_change;

static int set_mark(json *document, const char *nonce, error_report *error)
{
    if (json_kind_of(json_get(document, "attributes")) != JSON_OBJECT &&
        json_set(document, "attributes", json_new_object(), error) < 0)
        return -1;
    return json_set(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE,
                    json_new_text(nonce), error);
}

/* The body of a local request is ours once this change has run, which spares copying it. */
static int save_holder(mark_change *change, byte_view current, byte_view holder,
                       error_report *error)
{
    change->withdrawn.size = 0;
    change->holder = holder;
    if (holder.size == 0 || current.data == change->request.body.data)
        return 0;
    if (buffer_append(&change->withdrawn, holder.data, holder.size, error) < 0)
        return -1;
    change->holder = buffer_view(&change->withdrawn);
    return 0;
}

static int print_changed(const mark_change *change, json *document, byte_buffer *text,
                         error_report *error)
{
    bool withdraws = change->next.state == CONSOLIDATED_WITHDRAWN;
    json_free(json_detach(document, "consolidated_metadata"));
    json_free(json_detach(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
    if (withdraws && set_mark(document, change->next.nonce, error) < 0)
        return -1;
    if (change->group->format == 2)
        return json_print(json_get(document, "attributes"), text, error);
    return withdraws ? json_print(document, text, error)
                     : holder_print(document, 3, change->next.nonce, change->lines, change->edits,
                                    text, error);
}

/* Gives no document for what is damaged, or another group's. A v2 group may have no text, and its
 * document then has no "attributes". */
static int parse_group(const consolidated_group *group, const byte_view *text, json **document,
                       byte_view *holder, error_report *error)
{
    if (text && parse_leniently(*text, document, holder, error) < 0)
        return -1;
    if (group->format == 2 && (*document || !text)) {
        json *fields = json_with(json_new_object(), "zarr_format", json_new_int64(2));
        if (!(*document = text ? json_with(fields, "attributes", *document) : fields))
            return error_no_memory(error);
    }
    if (*document && (!zarr_is_node(*document, group->format) ||
                      (group->is_own && !group->is_own(group->context, *document)))) {
        json_free(*document);
        *document = NULL;
    }
    if (!*document || group->format == 2)
        *holder = (byte_view){0};
    return 0;
}

static bool declines(const mark_change *change, const json *document)
{
    const consolidated_group *group = change->group;
    if (!document || (change->is_conditional && !same_version(&change->found, &group->version)))
        return true;
    return group->format == 3 && !change->is_conditional && !change->creates &&
           change->found.state == CONSOLIDATED_ABSENT;
}

/* Only a slow store has a use for it, and a large text is not worth its memory. */
static void keep_latest(const consolidated_group *group, const byte_buffer *text)
{
    error_report ignored;
    if (!group->latest)
        return;
    group->latest->text.size = 0;
    if (text && text->size <= ZARR_SMALL_TEXT)
        (void)!buffer_append(&group->latest->text, text->data, text->size, &ignored);
}

static kv_decision change_stored(void *context, const byte_view *current, byte_buffer *replacement,
                                 error_report *error)
{
    mark_change *change = context;
    const consolidated_group *group = change->group;
    json *document = NULL;
    byte_view holder = {0}, text = current ? *current : (byte_view){0};
    if (parse_group(group, current, &document, &holder, error) < 0)
        return KV_CHANGE_FAILED;
    consolidated_version found =
        holder_version(holder, group->format,
                       json_get(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
    kv_decision decision = KV_CHANGE_KEEP;
    /* Otherwise an earlier attempt has landed. */
    if (!same_version(&found, &change->next)) {
        change->found = found;
        if (!(change->is_declined = declines(change, document)))
            decision = save_holder(change, text, holder, error) < 0 ||
                               print_changed(change, document, replacement, error) < 0
                           ? KV_CHANGE_FAILED
                           : KV_CHANGE_REPLACE;
    }
    keep_latest(group, decision == KV_CHANGE_REPLACE ? replacement : NULL);
    json_free(document);
    return decision;
}

static int run_change(mark_change *change, error_report *error)
{
    consolidated_group *group = change->group;
    kv_request *request = &change->request;
    byte_buffer likely = {0};
    *request = (kv_request){.operation = KV_UPDATE, .change = change_stored, .context = change};
    if (group->latest) {
        likely = group->latest->text;
        request->version = group->latest->version;
        group->latest->text = (byte_buffer){0};
    }
    byte_view likely_view = buffer_view(&likely);
    request->likely_current = likely.size > 0 ? &likely_view : NULL;
    int status = run_request(group, group->format == 3 ? "zarr.json" : ".zattrs", request, error);
    buffer_free(&likely);
    if (status < 0) {
        keep_latest(group, NULL);
        return error_wrap(error, "cannot update consolidated metadata");
    }
    group->version = change->is_declined ? change->found : change->next;
    group->version.stored = zarr_version_hash(&request->version);
    if (group->latest)
        group->latest->version = request->version;
    return 0;
}

static void change_free(mark_change *change)
{
    kv_request_free(&change->request);
    buffer_free(&change->withdrawn);
}

int consolidated_start(json *document, int format, consolidated_version *version,
                       consolidated_patch *patch, error_report *error)
{
    patch_clear(patch);
    patch->has_lines = true;
    patch_note(patch, format, "", document);
    return new_version(CONSOLIDATED_WITHDRAWN, version, error) < 0
               ? -1
               : set_mark(document, version->nonce, error);
}

/* With no mark before ours, no other writer was at work, and .zmetadata is current. */
static int take_v2_metadata(mark_change *change, error_report *error)
{
    kv_request get = {.operation = KV_GET}, delete = {.operation = KV_DELETE};
    if (change->found.state == CONSOLIDATED_ABSENT &&
        run_request(change->group, ".zmetadata", &get, ERROR_IGNORED) == 0 && get.status == KV_OK) {
        change->found = holder_version(buffer_view(&get.body), 2, NULL);
        change->withdrawn = get.body;
        change->holder = buffer_view(&get.body);
        get.body = (byte_buffer){0};
    }
    kv_request_free(&get);
    return run_request(change->group, ".zmetadata", &delete, error) < 0
               ? error_wrap(error, "cannot update consolidated metadata")
               : 0;
}

static int withdraw(mark_change *change, error_report *error)
{
    if (new_version(CONSOLIDATED_WITHDRAWN, &change->next, error) < 0 ||
        run_change(change, error) < 0)
        return -1;
    return change->group->format == 2 && !change->is_declined ? take_v2_metadata(change, error) : 0;
}

int consolidated_withdraw(consolidated_group *group, consolidated_patch *patch, bool *was_too_large,
                          error_report *error)
{
    int status = -1;
    mark_change change = {.group = group};
    if (withdraw(&change, error) < 0)
        goto done;
    status = 0;
    *was_too_large = strcmp(change.found.nonce, TOO_LARGE) == 0;
    if (change.found.state == CONSOLIDATED_PRESENT)
        patch_begin(patch, group->format,
                    change.withdrawn.size ? &change.withdrawn : &change.request.body,
                    change.holder);
    else
        patch_clear(patch);
done:
    change_free(&change);
    return status;
}

/* A writer that set its mark meanwhile may have deleted .zmetadata before this put it back. */
static int restore_v2(mark_change *change, consolidated_outcome *outcome, error_report *error)
{
    int status = -1;
    consolidated_group *group = change->group;
    consolidated_version expected = group->version;
    byte_buffer text = {0};
    if (holder_print(NULL, 2, change->next.nonce, change->lines, change->edits, &text, error) < 0 ||
        consolidated_read(group, NULL, error) < 0)
        goto done;
    if (!same_version(&group->version, &expected)) {
        *outcome = CONSOLIDATED_OVERTAKEN;
        status = 0;
        goto done;
    }
    byte_view part = buffer_view(&text);
    kv_request put = {.operation = KV_PUT, .parts = &part, .part_count = 1};
    if (run_request(group, ".zmetadata", &put, error) < 0)
        goto done;
    /* Unless it was withdrawn with a mark, none is expected, and none is to be removed. */
    change->is_conditional = true;
    if (expected.state != CONSOLIDATED_WITHDRAWN || !*expected.nonce)
        group->version = (consolidated_version){.state = CONSOLIDATED_WITHDRAWN};
    if (run_change(change, error) < 0)
        goto done;
    status = 0;
    if (!change->is_declined || change->found.state == CONSOLIDATED_ABSENT) {
        group->version = change->next;
    } else {
        *outcome = CONSOLIDATED_DISTURBED;
        consolidated_patch none = {0};
        status = consolidated_withdraw(group, &none, &(bool){false}, error);
        patch_clear(&none);
    }
done:
    buffer_free(&text);
    return status;
}

int consolidated_restore(consolidated_group *group, consolidated_patch *patch,
                         consolidated_outcome *outcome, error_report *error)
{
    int status = -1;
    json *edits = NULL;
    mark_change change = {.group = group, .is_conditional = true, .lines = patch->lines};
    *outcome = CONSOLIDATED_DONE;
    if (new_version(CONSOLIDATED_PRESENT, &change.next, error) < 0 ||
        patch_finish(patch, group->store, group->format, group->prefix, &edits, error) < 0)
        goto done;
    change.edits = edits;
    if (group->format == 2)
        status = restore_v2(&change, outcome, error);
    else if ((status = run_change(&change, error)) == 0 && change.is_declined)
        *outcome = CONSOLIDATED_OVERTAKEN;
done:
    change_free(&change);
    json_free(edits);
    patch_clear(patch);
    return status;
}

int consolidated_give_up(consolidated_group *group, error_report *error)
{
    mark_change change = {
        .group = group, .is_conditional = true, .next.state = CONSOLIDATED_WITHDRAWN};
    memcpy(change.next.nonce, TOO_LARGE, sizeof TOO_LARGE);
    int status = run_change(&change, error);
    change_free(&change);
    return status;
}

char *consolidated_claim_name(const char *prefix)
{
    return text_format(ERROR_IGNORED, PRESENCE_PREFIX "%s", prefix);
}

bool consolidated_is_claimed(const consolidated_group *group)
{
    char *name = consolidated_claim_name(group->prefix);
    kv_claim alone = {name, .is_exclusive = true};
    if (!name)
        return false;
    /* This writer's own claim goes first, so that of two that leave together one is the last. */
    kv_unclaim(group->store, name);
    bool is_known = kv_claim_all(group->store, &alone, 1, ERROR_IGNORED) == 0;
    kv_unclaim(group->store, name);
    free(name);
    return is_known && !alone.is_granted;
}

int consolidated_rebuild(consolidated_group *group, error_report *error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        consolidated_outcome outcome;
        /* A writer that starts later replaces this nonce, and one that is at work has a claim. */
        if (group->version.state != CONSOLIDATED_PRESENT || !*group->version.nonce) {
            mark_change change = {.group = group, .creates = true};
            int status = withdraw(&change, error);
            change_free(&change);
            if (status < 0 || consolidated_is_claimed(group))
                return status;
        }
        if (consolidated_restore(group, &(consolidated_patch){0}, &outcome, error) < 0)
            return -1;
        if (outcome == CONSOLIDATED_DONE)
            return 0;
    }
    return error_set(error, ERROR_IO, "other writers keep changing the consolidated metadata of %s",
                     kv_location(group->store));
}

/* A writer marks the metadata with its own nonce before it writes, and looks for that nonce
 * afterwards. Whoever finds another's can no longer patch the lines that it took, and reads the
 * nodes. Each writer also holds a claim, so that none restores the metadata in the middle of
 * another's flush. On disk it lasts until the close, so only the last to leave reads the nodes. In
 * a bucket it ends with the flush, as the writer's lease does. */
#include "storage/model/save/consolidation.h"

#include "storage/kv/claim.h"
#include "storage/model/format/hints.h"
#include "storage/model/object/failure.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEW_LINES = 64,
    MAX_ATTEMPTS = 1000,
};

static group_consolidation *state_of(const model_object *group)
{
    return &group->group->consolidation;
}

static bool is_maintained(const model_file *file)
{
    return file->options.consolidated && file_writes_metadata(file);
}

/* xarray's append leaves a group without its hints, and our arrays below it can still be written.
 * The root of an unfinished truncation must go on listing nothing. */
static bool is_own(const void *group, const json *document)
{
    error_report ignored;
    const consolidated_version *seen = &state_of(group)->version;
    bool is_stripped = !zarr_is_array(document) && json_get(document, "attributes") &&
                       !hints_of(document) && (seen->state == CONSOLIDATED_PRESENT || *seen->nonce);
    return is_stripped || (object_check_identity(group, document, &ignored) == 0 &&
                           !json_get(hints_of(document), "clearing"));
}

/* The caller frees the prefix, which is NULL when out of memory. */
static consolidated_group describe(model_object *group, error_report *error)
{
    const model_file *file = group->file;
    return (consolidated_group){
        file->store,
        file->format,
        object_prefix(group, error),
        state_of(group)->version,
        file->format == 2 && json_is_true(json_get(hints_of(group->document), KEEPS_CONSOLIDATED)),
        is_own,
        group,
        file->format == 3 && file->capabilities.has_latency ? &state_of(group)->latest : NULL};
}

/* Where a claim cannot be had, the store is still written, and the nonce shows other writers. */
static void claim(model_object *group, const char *prefix)
{
    group_consolidation *state = state_of(group);
    error_report ignored;
    if (state->claim || !(state->claim = consolidated_claim_name(prefix)))
        return;
    (void)!kv_claim_all(group->file->store, &(kv_claim){.prefix = state->claim}, 1, &ignored);
}

static void end_claim(model_object *group)
{
    group_consolidation *state = state_of(group);
    if (state->claim)
        kv_unclaim(group->file->store, state->claim);
    free(state->claim);
    state->claim = NULL;
}

static bool others_are_at_work(const model_object *group, const char *prefix)
{
    return state_of(group)->claim && consolidated_is_claimed(&(consolidated_group){
                                         .store = group->file->store, .prefix = prefix});
}

/* From here on, this writer owes the group its metadata. */
static int take_charge(model_object *group, const char *prefix, error_report *error)
{
    model_file *file = group->file;
    if (!state_of(group)->is_owed) {
        if (array_reserve(&file->owed, &file->owed_capacity, file->owed_count + 1,
                          sizeof *file->owed, error) < 0)
            return -1;
        file->owed[file->owed_count++] = group->token;
        state_of(group)->is_owed = true;
    }
    claim(group, prefix);
    return 0;
}

int consolidation_start(model_file *file, json *document, error_report *error)
{
    group_consolidation *state = state_of(file->root);
    if (take_charge(file->root, "", error) < 0 ||
        consolidated_start(document, file->format, &state->version, &state->patch, error) < 0)
        return -1;
    state->is_known = state->is_marked = state->has_withdrawn = state->is_new = true;
    state->checked_in = file->flush_number;
    return 0;
}

static int withdraw(model_object *group, consolidated_group *metadata, error_report *error)
{
    group_consolidation *state = state_of(group);
    /* What was restored behind this writer's back may lack what it was writing just then. */
    bool was_too_large = false, was_overtaken = state->has_withdrawn;
    state->is_marked = false;
    state->has_withdrawn = true;
    if (take_charge(group, metadata->prefix, error) < 0 ||
        kv_confirm_claims(metadata->store, error) < 0 ||
        consolidated_withdraw(metadata, &state->patch, &was_too_large, error) < 0) {
        patch_clear(&state->patch);
        return -1;
    }
    if (was_overtaken)
        patch_clear(&state->patch);
    state->version = metadata->version;
    state->is_marked = state->version.state == CONSOLIDATED_WITHDRAWN;
    if (state->is_marked && metadata->format == 3)
        group->group->checked_version = state->version.stored;
    state->was_too_large |= was_too_large;
    return 0;
}

/* A stat tells that of a local v3 group. */
static bool is_untouched(const consolidated_group *metadata)
{
    return metadata->format == 3 && !metadata->latest && metadata->version.stored &&
           zarr_array_version(metadata->store, 3, metadata->prefix) == metadata->version.stored;
}

static bool needs_look(const model_object *group, const consolidated_group *metadata)
{
    const group_consolidation *state = state_of(group);
    if (!state->is_known)
        return true;
    /* Someone may consolidate the store while it is open. */
    return (state->is_marked || state->version.state == CONSOLIDATED_ABSENT) &&
           !is_untouched(metadata);
}

/* Given the version that the store has now. */
static int keep_withdrawn(model_object *group, consolidated_group *metadata, error_report *error)
{
    group_consolidation *state = state_of(group);
    const consolidated_version *found = &metadata->version;
    /* Whoever made the first copy could not tell that this writer was at work. */
    state->is_stale |= state->has_writes && state->version.state == CONSOLIDATED_ABSENT &&
                       found->state != CONSOLIDATED_ABSENT;
    state->is_known = true;
    state->is_marked &=
        found->state == CONSOLIDATED_WITHDRAWN && strcmp(found->nonce, state->version.nonce) == 0;
    state->version = *found;
    if (!state->is_marked && found->state != CONSOLIDATED_ABSENT &&
        withdraw(group, metadata, error) < 0)
        return -1;
    state->checked_in = group->file->flush_number;
    return 0;
}

static bool may_have_metadata(const model_object *group)
{
    const group_consolidation *state = group->group ? state_of(group) : NULL;
    return state && group->form == FORM_NODE &&
           (!state->is_known || state->version.state != CONSOLIDATED_ABSENT ||
            object_is_top(group));
}

static int ensure_withdrawn(model_object *group, error_report *error)
{
    consolidated_group metadata = describe(group, error);
    int status = metadata.prefix ? 0 : -1;
    /* The claim comes first, so whoever has missed it has already replaced the mark. */
    if (status == 0 && state_of(group)->is_marked) {
        claim(group, metadata.prefix);
        status = kv_confirm_claims(metadata.store, error);
    }
    if (status == 0 && needs_look(group, &metadata))
        status = consolidated_read(&metadata, NULL, error);
    if (status == 0)
        status = keep_withdrawn(group, &metadata, error);
    free((char *)metadata.prefix);
    return status;
}

/* Reads in one batch the versions that were never read. What fails here is tried again alone. */
static void read_unknown(const object_list *groups)
{
    size_t count = 0;
    error_report ignored;
    for (size_t i = 0; i < groups->count; i++)
        count += !state_of(groups->items[i])->is_known;
    consolidated_group *metadata = count > 1 ? calloc(count, sizeof *metadata) : NULL;
    bool *is_read = metadata ? calloc(count, sizeof *is_read) : NULL;
    count = 0;
    for (size_t i = 0; is_read && i < groups->count; i++)
        if (!state_of(groups->items[i])->is_known)
            count += (metadata[count] = describe(groups->items[i], &ignored)).prefix != NULL;
    (void)!consolidated_read_versions(metadata, count, is_read, &ignored);
    for (size_t i = 0; i < count; i++) {
        group_consolidation *state = state_of(metadata[i].context);
        state->is_known = is_read[i];
        state->version = metadata[i].version;
        free((char *)metadata[i].prefix);
    }
    free(is_read);
    free(metadata);
}

static int list_above(const object_list *objects, object_list *groups, error_report *error)
{
    int status = 0;
    for (size_t i = 0; i < objects->count; i++)
        for (model_object *at = objects->items[i]; at && status == 0; at = at->stored_in)
            if (may_have_metadata(at) && !state_of(at)->is_listed &&
                (status = object_list_append(groups, at, error)) == 0)
                state_of(at)->is_listed = true;
    for (size_t i = 0; i < groups->count; i++)
        state_of(groups->items[i])->is_listed = false;
    return status;
}

static void hold_back_below(const model_object *group, object_list *objects,
                            const error_report *cause)
{
    size_t kept = 0;
    for (size_t i = 0; i < objects->count; i++) {
        model_object *object = objects->items[i], *above = object;
        while (above && above != group)
            above = above->stored_in;
        if (above)
            object_hold_back(object, CHANGED_DOCUMENT | CHANGED_LINK_TABLE, cause);
        else
            objects->items[kept++] = object;
    }
    objects->count = kept;
}

int consolidation_before_writes(model_file *file, object_list *objects, error_report *error)
{
    object_list groups = {0};
    int status = is_maintained(file) ? list_above(objects, &groups, error) : 0;
    if (status == 0)
        read_unknown(&groups);
    for (size_t i = 0; i < groups.count && status == 0 && objects->count > 0; i++) {
        model_object *group = groups.items[i];
        error_report cause;
        if (may_have_metadata(group) && ensure_withdrawn(group, &cause) < 0)
            hold_back_below(group, objects, &cause);
        state_of(group)->has_writes = true;
    }
    free((void *)groups.items);
    return status;
}

static int withdraw_above(model_object *group, bool trusts_last_check, error_report *error)
{
    for (; group && is_maintained(group->file); group = group->stored_in) {
        group_consolidation *state = state_of(group);
        bool is_checked =
            trusts_last_check && state->is_known &&
            state->checked_in == group->file->flush_number &&
            (state->is_marked ? state->claim != NULL : state->version.state == CONSOLIDATED_ABSENT);
        if (may_have_metadata(group) && !is_checked && ensure_withdrawn(group, error) < 0)
            return -1;
        state->has_writes = true;
    }
    return 0;
}

int consolidation_before_group(model_object *group, error_report *error)
{
    return withdraw_above(group->stored_in, true, error);
}

/* The flush tries again what fails here. */
void consolidation_before_chunks(const model_object *dataset)
{
    model_file *file = dataset->file;
    const group_consolidation *root = state_of(file->root);
    if (file->communicator || !is_maintained(file))
        return;
    /* Once an archive is written to, nothing shows that another program had added to it. */
    if (file->capabilities.is_amended && may_have_metadata(file->root) && !root->is_owed)
        (void)!ensure_withdrawn(file->root, ERROR_IGNORED);
    if (!(dataset->changes & CHANGED_DOCUMENT) || root->version.state == CONSOLIDATED_ABSENT)
        return;
    if (file->capabilities.has_latency)
        (void)!take_charge(file->root, "", ERROR_IGNORED);
    else if (kv_descriptor(file->store) && root->version.state == CONSOLIDATED_PRESENT)
        (void)!ensure_withdrawn(file->root, ERROR_IGNORED);
}

int consolidation_before_change(model_object *group, const char *name, error_report *error)
{
    int status = withdraw_above(group, false, error);
    consolidation_note(group, name, NULL);
    if (group)
        group->file->has_shrunk_metadata = true;
    return status;
}

/* The path from `group` to the member `name` of `inner`, which lies at or below it. */
static char *path_from(const model_object *group, const model_object *inner, const char *name)
{
    size_t size = strlen(name) + 1;
    for (const model_object *at = inner; at != group; at = at->stored_in)
        size += strlen(at->stored_name) + (size > 1);
    char *path = malloc(size);
    if (!path)
        return NULL;
    char *start = memcpy(path + size - strlen(name) - 1, name, strlen(name) + 1);
    for (const model_object *at = inner; at != group; at = at->stored_in) {
        if (*start)
            *--start = '/';
        start = memcpy(start - strlen(at->stored_name), at->stored_name, strlen(at->stored_name));
    }
    return path;
}

/* Nothing above an orphan lists what is in it. */
static model_object *next_above(const model_object *object)
{
    return object_is_node(object) ? object->stored_in : NULL;
}

void consolidation_note(model_object *group, const char *name, const json *document)
{
    if (group && !*name)
        state_of(group)->latest.text.size = 0;
    for (model_object *above = group; above; above = next_above(above)) {
        consolidated_patch *patch = &state_of(above)->patch;
        char *path = patch->has_lines ? path_from(above, group, name) : NULL;
        if (!path)
            patch_clear(patch);
        else if (document)
            patch_note(patch, above->file->format, path, document);
        else if (*path || above->file->format == 2)
            patch_doubt(patch, path);
        free(path);
    }
}

static bool has_few_lines(byte_view lines)
{
    const uint8_t *at = lines.data;
    for (int count = 0; at && count < FEW_LINES; count++)
        if ((at = memchr(at, '\n', lines.size - (size_t)(at - lines.data))))
            at++;
    return !at;
}

static void compare_members(const model_object *root, const model_object *group)
{
    consolidated_patch *patch = &state_of(root)->patch;
    size_t cursor = 0;
    for (const group_child *child;
         patch->has_lines && (child = map_next(&group->group->children, &cursor));) {
        const model_object *member = child->object;
        if (!member || member->life != LIFE_STORED || member->damage)
            continue;
        char *path = path_from(root, group, child->name);
        if (path)
            patch_compare(patch, root->file->format, path, member->document);
        free(path);
        if (member->group)
            compare_members(root, member);
    }
}

/* Our own readers of a local store go to the nodes, so they never notice that another program has
 * left the metadata stale. It is therefore rebuilt when it differs from a node that was opened,
 * when such a program has added to the archive, and in a directory while it is small. */
static void distrust_if_stale(model_object *group)
{
    const model_file *file = group->file;
    group_consolidation *state = state_of(group);
    bool is_checked = group == file->root && !state->is_new && !file->capabilities.has_latency &&
                      !file->communicator;
    if (state->is_stale || (file->capabilities.is_amended && !state->is_new) ||
        (is_checked && !kv_descriptor(file->store) && has_few_lines(state->patch.lines)))
        patch_clear(&state->patch);
    else if (is_checked)
        compare_members(group, group);
}

/* Metadata that is past the limit of a document, or that a full disk has no room for, stays
 * withdrawn, which is no failure. */
static int fail_to_restore(consolidated_group *metadata, error_report *error)
{
    if (error->kind == ERROR_UNSUPPORTED)
        (void)!consolidated_give_up(metadata, error);
    else if (!kv_lacks_space(error))
        return -1;
    return 0;
}

/* Goes on until it is present, or another writer has taken over the duty. In a bucket that is
 * whoever has set a later nonce, since it may write under that again with a new claim. */
static int restore_from_nodes(model_object *group, consolidated_group *metadata,
                              error_report *error)
{
    group_consolidation *state = state_of(group);
    if (state->was_too_large && !group->file->has_shrunk_metadata)
        return consolidated_give_up(metadata, error);
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !others_are_at_work(group, metadata->prefix);
         attempt++) {
        consolidated_outcome outcome;
        if (consolidated_restore(metadata, &state->patch, &outcome, error) < 0)
            return fail_to_restore(metadata, error);
        if (metadata->version.state != CONSOLIDATED_WITHDRAWN ||
            (outcome == CONSOLIDATED_OVERTAKEN && *metadata->version.nonce &&
             group->file->capabilities.has_latency))
            break;
    }
    return 0;
}

static int restore(model_object *group, consolidated_group *metadata, bool is_last,
                   error_report *error)
{
    group_consolidation *state = state_of(group);
    consolidated_outcome outcome = CONSOLIDATED_OVERTAKEN;
    if (state->claim) /* or a writer that comes just after this one would leave the duty to it */
        kv_unclaim(group->file->store, state->claim);
    distrust_if_stale(group);
    if (state->patch.has_lines &&
        consolidated_restore(metadata, &state->patch, &outcome, error) < 0)
        return fail_to_restore(metadata, error);
    if (outcome == CONSOLIDATED_DONE)
        return 0;
    /* A new nonce stops any writer whose reading of the nodes began before our last write. */
    if (withdraw(group, metadata, error) < 0)
        return kv_lacks_space(error) ? 0 : -1;
    distrust_if_stale(group);
    return is_last && state->is_marked ? restore_from_nodes(group, metadata, error) : 0;
}

/* Remote readers may be unable to list, and a small copy costs a request like any other. */
static bool restores_at_flush(const model_object *group)
{
    const group_consolidation *state = state_of(group);
    return group->file->capabilities.has_latency && state->patch.has_lines && !state->is_stale &&
           state->patch.lines.size + state->patch.written_size <= ZARR_SMALL_TEXT;
}

static int settle(model_object *group, bool is_last, error_report *error)
{
    group_consolidation *state = state_of(group);
    bool had_writes = state->has_writes;
    state->has_writes = false;
    if (!is_last && !restores_at_flush(group)) {
        int status = had_writes ? ensure_withdrawn(group, error) : 0;
        if (group->file->capabilities.has_latency)
            end_claim(group);
        return status;
    }
    consolidated_group metadata = describe(group, error);
    int status = metadata.prefix ? restore(group, &metadata, is_last, error) : -1;
    free((char *)metadata.prefix);
    end_claim(group);
    state->version = metadata.version;
    state->is_owed = status < 0 || (!is_last && state->version.state == CONSOLIDATED_WITHDRAWN);
    state->is_marked &= state->is_owed && status == 0;
    state->is_stale &= state->is_owed;
    state->has_withdrawn &= state->is_owed;
    state->is_new = state->was_too_large = state->is_abandoned = false;
    return status;
}

static int adopt_abandoned(model_object *root, error_report *error)
{
    group_consolidation *state = state_of(root);
    if (!state->is_abandoned || state->is_owed)
        return 0;
    state->is_abandoned = false;
    if (take_charge(root, "", error) < 0)
        return -1;
    if (others_are_at_work(root, "")) {
        end_claim(root);
        state->is_owed = false;
    }
    return 0;
}

/* A store that had no metadata may have been given some during this writer's work. */
static int look_for_first(model_object *root, bool is_last, error_report *error)
{
    const group_consolidation *state = state_of(root);
    bool is_due = may_have_metadata(root) && state->has_writes &&
                  state->version.state == CONSOLIDATED_ABSENT &&
                  (is_last || state->checked_in == root->file->flush_number);
    return is_due ? ensure_withdrawn(root, error) : 0;
}

int consolidation_after_writes(model_file *file, bool is_last, error_report *error)
{
    error_report later;
    size_t kept = 0;
    if (!is_maintained(file))
        return 0;
    int status = is_last ? adopt_abandoned(file->root, error) : 0;
    if (status == 0)
        status = look_for_first(file->root, is_last, error);
    for (size_t i = 0; i < file->owed_count; i++) {
        model_object *group = object_with_token(file, file->owed[i]);
        if (!group || !group->group || !state_of(group)->is_owed)
            continue;
        if (object_is_attached(group) && settle(group, is_last, status < 0 ? &later : error) < 0)
            status = -1;
        if (state_of(group)->is_owed)
            file->owed[kept++] = group->token;
    }
    file->owed_count = kept;
    return status;
}

/* From the name of a branch, tag or snapshot to the snapshot, in that order of precedence.
 *
 * Format version 2 lists them all in the file "repo". Version 1 has a file for each branch and tag,
 * and every repository has the branch "main". */
#include "common/encoding.h"
#include "storage/kv/reference/icechunk/internal.h"

#include <errno.h>
#include <stdlib.h>

/* Fields of the tables Repo, Ref, SnapshotInfo and RepoStatus. */
enum {
    REPO_TAGS = 1,
    REPO_BRANCHES = 2,
    REPO_SNAPSHOTS = 4,
    REPO_STATUS = 5,
    REPO_CONFIG = 9,
    REF_NAME = 0,
    REF_SNAPSHOT_INDEX = 1,
    INFO_ID = 0,
    STATUS_AVAILABILITY = 0,
    STATUS_REASON = 2,
};

enum {
    OFFLINE = 2,
    LARGEST_REF_FILE = 64 << 10,
};

static const char REPO_KEY[] = "repo";
static const char MAIN[] = "main";

static int refuse_name(const char *name, error_report *error)
{
    return error_set(error, ERROR_INVALID,
                     "the Icechunk repository has no branch, tag or snapshot \"%s\"; h5zarr info "
                     "lists the branches and tags",
                     name);
}

static bool find_ref(flat_reader *flat, unsigned field, const char *name, size_t *index)
{
    flat_vector refs = flat_tables(flat, flat_root(flat), field);
    for (size_t i = 0; i < refs.count; i++) {
        size_t ref = flat_table_at(flat, refs, i);
        *index = flat_number(flat, ref, REF_SNAPSHOT_INDEX, 4);
        if (views_equal(flat_bytes(flat, ref, REF_NAME), view_of_text(name)))
            return true;
    }
    return false;
}

static bool find_in_repo(flat_reader *flat, const char *name, char id[ID_LENGTH + 1])
{
    flat_vector snapshots = flat_tables(flat, flat_root(flat), REPO_SNAPSHOTS);
    size_t index;
    bool is_ref =
        find_ref(flat, REPO_BRANCHES, name, &index) || find_ref(flat, REPO_TAGS, name, &index);
    for (size_t i = is_ref ? index : 0; is_ref || i < snapshots.count; i++) {
        id_spell(flat_struct(flat, flat_table_at(flat, snapshots, i), INFO_ID, ID_SIZE), id);
        if (is_ref || strcmp(id, name) == 0)
            return flat_require(flat, *id != '\0');
    }
    return false;
}

static int read_repo(kv_store *home, kv_request *reply, const char *name, repository_entry *entry,
                     error_report *error)
{
    if (file_unpack(home, reply, FILE_REPO, &entry->repo, error) < 0)
        return -1;
    flat_reader flat = {.bytes = buffer_view(&entry->repo)};
    size_t status = flat_table(&flat, flat_root(&flat), REPO_STATUS);
    bool is_offline = flat_number(&flat, status, STATUS_AVAILABILITY, 1) == OFFLINE;
    byte_view reason = flat_bytes(&flat, status, STATUS_REASON);
    bool is_found = find_in_repo(&flat, name, entry->snapshot);
    if (flat.is_damaged)
        return file_refuse(home, REPO_KEY, error);
    if (is_offline)
        return error_set(error, ERROR_IO, "the Icechunk repository has been set offline: %.*s",
                         (int)reason.size, reason.data ? (const char *)reason.data : "");
    return is_found ? 0 : refuse_name(name, error);
}

/* Leaves the ID empty unless the reply is a branch's or tag's file. */
static void parse_ref_file(const kv_request *reply, char id[ID_LENGTH + 1])
{
    json *document = NULL;
    if (reply->status == KV_OK &&
        json_parse(buffer_view(&reply->body), &document, ERROR_IGNORED) == 0) {
        const char *text = json_text(json_get(document, "snapshot"));
        if (text && id_is_spelt(text))
            memcpy(id, text, ID_LENGTH + 1);
    }
    json_free(document);
}

/* A server that may not be listed forbids the keys that are not there. */
static int get_all(kv_store *home, kv_request *requests, size_t count, error_report *error)
{
    (void)!kv_run_all(home, requests, count, ERROR_IGNORED);
    for (size_t i = 0; i < count; i++)
        if (requests[i].status == KV_FAILED && requests[i].error.system_code != EACCES) {
            *error = requests[i].error;
            return -1;
        }
    return 0;
}

static int ask_for_ref(kv_request *request, const char *kind, const char *name, const char *suffix,
                       error_report *error)
{
    char *key = text_format(error, "refs/%s.%s/ref.json%s", kind, name, suffix);
    *request = (kv_request){KV_GET, key, .limit = LARGEST_REF_FILE, .status = KV_ABSENT};
    return key ? 0 : -1;
}

/* Without a listing, only "main" tells a repository that lacks the name from no repository. */
static int find_other(kv_store *home, const char *name, bool is_repository, repository_entry *entry,
                      error_report *error)
{
    kv_request files[3] = {0}, *tag = files, *deleted = files + 1, *main_branch = files + 2;
    int status = -1;
    bool is_plain = !strchr(name, '/');
    if (ask_for_ref(tag, "tag", name, "", error) < 0 ||
        ask_for_ref(deleted, "tag", name, ".deleted", error) < 0 ||
        ask_for_ref(main_branch, "branch", MAIN, "", error) < 0 ||
        (is_plain && get_all(home, tag, 1, error) < 0) ||
        (tag->status == KV_OK && get_all(home, deleted, 1, error) < 0))
        goto done;
    if (tag->status == KV_OK && deleted->status != KV_OK) {
        parse_ref_file(tag, entry->snapshot);
        status = *entry->snapshot ? 0 : file_refuse(home, tag->key, error);
        goto done;
    }
    if (!is_repository && get_all(home, main_branch, 1, error) < 0)
        goto done;
    parse_ref_file(main_branch, entry->snapshot);
    status = 0;
    if ((is_repository || *entry->snapshot) && id_is_spelt(name))
        memcpy(entry->snapshot, name, ID_LENGTH + 1);
    else if (is_repository || *entry->snapshot)
        status = refuse_name(name, error);
done:
    kv_requests_free_with_keys(files, COUNT_OF(files));
    return status;
}

/* Some web servers answer any request with a page, so without a listing a file that is not what it
 * should be counts as absent. */
int version_find(kv_store *home, const kv_listing *top, repository_entry *entry,
                 error_report *error)
{
    const char *name =
        home->settings.version && *home->settings.version ? home->settings.version : MAIN;
    kv_request files[2] = {file_request(FILE_REPO, REPO_KEY)}, *repo = files, *branch = files + 1;
    bool asks_repo = !top || kv_listing_has(top, REPO_KEY, false);
    bool asks_branch = !(top && asks_repo) && !strchr(name, '/');
    if (!asks_repo &&
        !(kv_listing_has(top, "refs", true) && kv_listing_has(top, "snapshots", true)))
        return 0;
    int status = -1;
    if (ask_for_ref(branch, "branch", name, "", error) < 0 ||
        get_all(home, asks_repo ? repo : branch, (size_t)asks_repo + asks_branch, error) < 0)
        goto done;
    parse_ref_file(branch, entry->snapshot);
    if (asks_repo && (top || file_has_magic(buffer_view(&repo->body)))) {
        status = read_repo(home, repo, name, entry, error);
    } else if (top && branch->status == KV_FAILED) {
        *error = branch->error;
    } else if (branch->status == KV_OK) {
        status = *entry->snapshot || !top ? 0 : file_refuse(home, branch->key, error);
    } else {
        status =
            !top && strcmp(name, MAIN) == 0 ? 0 : find_other(home, name, top != NULL, entry, error);
    }
done:
    kv_request_free(repo);
    kv_requests_free_with_keys(branch, 1);
    return status;
}

static json *with_name(json *names, byte_view name)
{
    byte_buffer text = {0};
    bool is_escaped = utf8_escape(name, &text, ERROR_IGNORED) == 0;
    names = json_with_item(names, is_escaped ? json_new_bytes(buffer_view(&text)) : NULL);
    buffer_free(&text);
    return names;
}

static json *names_in_repo(flat_reader *flat, unsigned field)
{
    json *names = json_new_array();
    flat_vector refs = flat_tables(flat, flat_root(flat), field);
    for (size_t i = 0, total = 0; i < refs.count && !flat->is_damaged; i++) {
        byte_view name = flat_bytes(flat, flat_table_at(flat, refs, i), REF_NAME);
        if (flat_require(flat, name.data && (total += name.size) <= flat->bytes.size))
            names = with_name(names, name);
    }
    return names;
}

/* A deleted tag's marker sorts right after its file. */
static json *names_in_listing(const kv_listing *refs, const char *kind)
{
    json *names = json_new_array();
    for (size_t i = 0; i < refs->count; i++) {
        const char *key = refs->entries[i].name, *end = key + strcspn(key, "/");
        const char *next = i + 1 < refs->count ? refs->entries[i + 1].name : "";
        bool is_deleted =
            strncmp(next, key, strlen(key)) == 0 && strcmp(next + strlen(key), ".deleted") == 0;
        if (strncmp(key, kind, strlen(kind)) == 0 && strcmp(end, "/ref.json") == 0 && !is_deleted)
            names = with_name(names, (byte_view){(const uint8_t *)key + strlen(kind),
                                                 (size_t)(end - key) - strlen(kind)});
    }
    return names;
}

static int describe_listed(kv_store *home, json *facts, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = "refs/"};
    int status = get_all(home, &list, 1, error);
    if (list.status == KV_OK &&
        (json_set(facts, "branches", names_in_listing(&list.listing, "branch."), error) < 0 ||
         json_set(facts, "tags", names_in_listing(&list.listing, "tag."), error) < 0))
        status = -1;
    kv_request_free(&list);
    return status;
}

int version_describe(kv_store *home, const repository_entry *entry, json *facts,
                     error_report *error)
{
    flat_reader flat = {.bytes = buffer_view(&entry->repo)};
    if (!entry->repo.data)
        return kv_capabilities_of(home).can_list ? describe_listed(home, facts, error) : 0;
    if (json_set(facts, "branches", names_in_repo(&flat, REPO_BRANCHES), error) < 0 ||
        json_set(facts, "tags", names_in_repo(&flat, REPO_TAGS), error) < 0)
        return -1;
    return flat.is_damaged ? file_refuse(home, REPO_KEY, error) : 0;
}

byte_view version_configuration(const repository_entry *entry)
{
    flat_reader flat = {.bytes = buffer_view(&entry->repo)};
    return flat_bytes(&flat, flat_root(&flat), REPO_CONFIG);
}

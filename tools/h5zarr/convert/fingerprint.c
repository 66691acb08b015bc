#include "convert/fingerprint.h"

#include "common/encoding.h"
#include "source/source.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/format/name.h"
#include "storage/zarr/node.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/stat.h>

static bool is_neutral(const char *name)
{
    static const char *const NEUTRAL[] = {"--force", "--resume",  "--verify", "threads",
                                          "cache",   "sync",      "mark",     "connections",
                                          "allow",   "anonymous", "profile"};
    for (size_t i = 0; i < COUNT_OF(NEUTRAL); i++)
        if (strcmp(name, NEUTRAL[i]) == 0)
            return true;
    return false;
}

/* Takes both texts, which are from malloc and may hold any bytes. */
static int add(json *fingerprint, char *subject, char *value, error_report *error)
{
    byte_buffer text = {0};
    int status = -1;
    if (subject && value && utf8_escape(view_of_text(value), &text, error) == 0)
        status = json_set(fingerprint, subject, json_new_bytes(buffer_view(&text)), error);
    buffer_free(&text);
    free(subject);
    free(value);
    return status;
}

static int add_flags(json *fingerprint, const command_flag *flags, error_report *error)
{
    for (const command_flag *flag = flags; flag->name; flag++) {
        const char *value = flag->value ? *flag->value : *flag->is_given ? "given" : NULL;
        if (value && !is_neutral(flag->name) &&
            add(fingerprint, text_format(error, "%s", flag->name), text_format(error, "%s", value),
                error) < 0)
            return -1;
    }
    return 0;
}

static int add_options(json *fingerprint, const char *options, error_report *error)
{
    char *words = text_format(error, "%s", options), *rest = NULL;
    int status = words ? json_set(fingerprint, "the version of h5zarr",
                                  json_new_text(VOL_ZARR_VERSION), error)
                       : -1;
    for (char *word = words; status == 0 && (word = strtok_r(word, " \t\r\n", &rest));
         word = NULL) {
        const char *key = strsep(&word, "=");
        if (word && !is_neutral(key))
            status = add(fingerprint, text_format(error, "the option %s", key),
                         text_format(error, "%s", word), error);
    }
    free(words);
    return status;
}

int fingerprint_of_choices(const command_flag *flags, const char *options, json **fingerprint,
                           error_report *error)
{
    if (!(*fingerprint = json_new_object()))
        return error_no_memory(error);
    return add_flags(*fingerprint, flags, error) < 0 ? -1
                                                     : add_options(*fingerprint, options, error);
}

/* Of some files or objects, in any order. */
typedef struct source_version {
    uint64_t bytes;
    uint64_t hash;
} source_version;

static void note(source_version *version, const char *name, uint64_t size, uint64_t stamp)
{
    const uint64_t facts[] = {stored_hash(name, strlen(name)), size, stamp};
    version->bytes += size;
    version->hash += stored_hash(facts, sizeof facts);
}

/* Not by inode or time of change: another host, or a change of mode, leaves a source the same. What
 * cannot be looked at is left for the reading to report. */
static int look_at_path(const char *path, source_version *version, error_report *error)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_system(error, errno, "cannot read %s", path);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        struct stat linked;
        const struct stat *inode = entry->fts_info == FTS_F ? entry->fts_statp : NULL;
        if (entry->fts_info == FTS_SL && stat(entry->fts_path, &linked) == 0)
            inode = &linked;
        if (inode && (entry->fts_level == 0 || !name_is_stray(entry->fts_name)))
            note(version, entry->fts_path + strlen(path), (uint64_t)inode->st_size,
                 (uint64_t)inode->st_mtim.tv_sec * 1000000000 + (uint64_t)inode->st_mtim.tv_nsec);
    }
    fts_close(walk);
    return 0;
}

/* A server may forbid what is not there. Any other failure could hide a change. */
static int ask(kv_store *store, kv_request *request, error_report *error)
{
    if (kv_run_all(store, request, 1, error) < 0 && error->system_code != EACCES)
        return -1;
    return 0;
}

static int look_at_object(kv_store *store, const char *key, source_version *version,
                          error_report *error)
{
    kv_request look = {KV_GET_RANGE, key, .limit = 1};
    int status = ask(store, &look, error);
    if (look.status == KV_OK)
        note(version, key, look.object_size,
             stored_hash(look.version.tag, strlen(look.version.tag)));
    kv_request_free(&look);
    return status;
}

/* Where no listing gives versions, only those of the root's documents are known. */
static int look_at_prefix(kv_store *store, source_version *version, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    int status = kv_capabilities_of(store).can_list ? ask(store, &list, error) : 0;
    for (size_t i = 0; i < list.listing.count; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        note(version, entry->name, entry->size, entry->version);
    }
    bool has_versions = list.listing.count > 0 && list.listing.entries->version;
    for (size_t i = 0; status == 0 && !has_versions && zarr_metadata_names[i]; i++)
        status = look_at_object(store, zarr_metadata_names[i], version, error);
    kv_request_free(&list);
    return status;
}

static int look_at_url(const char *name, const kv_settings *settings, source_version *version,
                       error_report *error)
{
    kv_store *store;
    if (resolver_open(name, KV_READ, settings, &store, error) < 0)
        return -1;
    int status = look_at_prefix(store, version, error);
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    return status;
}

int fingerprint_add_source(json *fingerprint, size_t number, const char *name,
                           const kv_settings *settings, error_report *error)
{
    source_version version = {0};
    char *location = resolver_locate(name, settings, error);
    if (!location)
        return -1;
    uint64_t size;
    kv_version stamp;
    int status = 0;
    if (source_file_version(name, &size, &stamp))
        note(&version, "", size, stored_hash(stamp.tag, strlen(stamp.tag)));
    else if (resolver_is_url(location))
        status = look_at_url(name, settings, &version, error);
    else
        status = look_at_path(location, &version, error);
    if (status == 0)
        status = add(fingerprint, text_format(error, "source %zu", number + 1),
                     text_format(error, "%s (%" PRIu64 " bytes, version %016" PRIx64 ")", location,
                                 version.bytes, version.hash),
                     error);
    free(location);
    return status;
}

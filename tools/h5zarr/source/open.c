/* Telling what a source is, and keeping a few open. */
#include "source/source.h"

#include "source/classic.h"
#include "source/driver.h"

#include "common/map.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/options/options.h"
#include "vol/core/id.h"
#include "vol/core/report.h"

#include <stdlib.h>
#include <sys/param.h>

typedef enum source_kind {
    SOURCE_UNSEEN,
    SOURCE_STORE,  /* or whatever else is no file, for the connector to refuse */
    SOURCE_NATIVE, /* or whatever else is on disk, for HDF5 to refuse */
    SOURCE_CLASSIC,
} source_kind;

/* All that is remembered of a source that is not open. */
typedef struct known_source {
    source_kind kind;
    file_version version;
    char *target; /* a path or URL, unless it is a store */
    char name[];
} known_source;

typedef struct open_source {
    known_source *known;
    hid_t file;
    file_bytes *bytes;    /* NULL where HDF5 or the connector reads by itself */
    classic_file classic; /* all zeros for any other kind */
    unsigned long file_number;
} open_source;

static hash_map known_sources;
/* The one opened last comes last. Each holds a reference to its file's ID. */
static open_source *open_sources;
static size_t open_count, open_capacity;

int convert_cannot(const char *verb, const char *name, error_report *error)
{
    report_take(error, "cannot %s %s", verb, name);
    size_t length = strlen("cannot  : ") + strlen(verb) + strlen(name);
    char *cause = error->message + MIN(length, strlen(error->message));
    if (strncmp(cause, error->message, strlen("cannot ") + strlen(verb)) == 0)
        memmove(error->message, cause, strlen(cause) + 1);
    return -1;
}

static known_source *know(const char *name, error_report *error)
{
    size_t length = strlen(name);
    known_source *known = map_get(&known_sources, name, length);
    if (known)
        return known;
    if (!(known = calloc(1, sizeof *known + length + 1))) {
        error_no_memory(error);
        return NULL;
    }
    memcpy(known->name, name, length + 1);
    if (map_put(&known_sources, known->name, length, known, error) == 0)
        return known;
    free(known);
    return NULL;
}

static int open_bytes(const char *target, hid_t access_list, file_version *version,
                      file_bytes **bytes, error_report *error)
{
    model_options options;
    void *text = NULL;
    if (H5Pget_vol_info(access_list, &text) < 0)
        return error_from_hdf5(error, "cannot read the connector's options");
    int status = options_parse(text, &options, error);
    free(text);
    if (status < 0)
        return -1;
    kv_settings settings = options_store_settings(&options);
    return bytes_open(target, &settings, version, bytes, error);
}

/* Looks where HDF5 looks for its signature. In a store that is one file, and in a pointer file,
 * text follows it in place of the superblock's version. */
static int recognize(file_bytes *bytes, bool is_url, source_kind *kind, error_report *error)
{
    static const char signature[] = "\211HDF\r\n\032\n";
    uint64_t size = bytes_size(bytes);
    source_kind found = is_url ? SOURCE_STORE : SOURCE_NATIVE;
    for (uint64_t at = 0; at < size; at = at ? 2 * at : 512) {
        uint8_t start[sizeof signature] = {0};
        if (bytes_read(bytes, at, start, MIN(sizeof start, size - at), false, error) < 0)
            return -1;
        bool is_signed = memcmp(start, signature, strlen(signature)) == 0;
        if (at == 0 && classic_is_magic(start))
            found = SOURCE_CLASSIC;
        else if (is_signed && start[strlen(signature)] < '\t')
            found = SOURCE_NATIVE;
        if (is_signed || found != SOURCE_STORE)
            break;
    }
    *kind = found;
    return 0;
}

/* Leaves the bytes open, if it has looked at them. */
static int classify(open_source *source, hid_t access_list, error_report *error)
{
    known_source *known = source->known;
    resolved_name name;
    if (resolver_inspect(known->name, &name, error) < 0)
        return -1;
    free(known->target);
    known->target = name.target;
    known->kind = SOURCE_STORE;
    if (name.is_url ? resolver_has_store_suffix(name.target)
                    : name.kind != RESOLVED_FILE || !name.is_file)
        return 0;
    if (open_bytes(name.target, access_list, &known->version, &source->bytes, error) == 0 &&
        recognize(source->bytes, name.is_url, &known->kind, error) == 0)
        return 0;
    /* A prefix has no object of its own name, and a server may say so in any way. */
    if (!name.is_url || known->version.is_known)
        known->kind = SOURCE_UNSEEN;
    return -1;
}

static int open_classic(open_source *source, hid_t access_list, error_report *error)
{
    if (classic_open(source->bytes, access_list, &source->classic, &source->file, error) < 0)
        return -1;
    return H5Fget_fileno(source->file, &source->file_number) < 0
               ? error_from_hdf5(error, "cannot identify it")
               : 0;
}

static int open_anew(open_source *source, hid_t access_list, error_report *error)
{
    known_source *known = source->known;
    error_report as_file = {0};
    if (known->kind == SOURCE_UNSEEN && classify(source, access_list, &as_file) < 0 &&
        known->kind == SOURCE_UNSEEN) {
        *error = as_file;
        return resolver_explain("open", known->name, error);
    }
    if ((known->kind != SOURCE_STORE && !source->bytes &&
         open_bytes(known->target, access_list, &known->version, &source->bytes, error) < 0) ||
        (known->kind == SOURCE_CLASSIC && open_classic(source, access_list, error) < 0))
        return resolver_explain("open", known->name, error);
    if (known->kind == SOURCE_CLASSIC)
        return 0;
    if (known->kind == SOURCE_NATIVE && resolver_is_url(known->target)) {
        if ((source->file = driver_open_file(source->bytes, access_list)) > 0)
            return 0;
        report_take(error, "HDF5 cannot read it");
        return resolver_explain("open", known->name, error);
    }
    bytes_close(source->bytes);
    source->bytes = NULL;
    if ((source->file = H5Fopen(known->name, H5F_ACC_RDONLY, access_list)) > 0)
        return 0;
    convert_cannot("open", known->name, error);
    if (error->kind != ERROR_NOT_FOUND || !*as_file.message)
        return -1;
    if (as_file.kind == ERROR_NOT_FOUND)
        return error_set(error, ERROR_NOT_FOUND, "%s, and no file has that name", error->message);
    *error = as_file;
    return resolver_explain("open", known->name, error);
}

static void end_source(open_source *source)
{
    id_close(source->file);
    classic_free(&source->classic);
    bytes_close(source->bytes);
}

static open_source remove_source(size_t index)
{
    open_source source = open_sources[index];
    memmove(open_sources + index, open_sources + index + 1, (--open_count - index) * sizeof source);
    return source;
}

static bool is_in_use(const open_source *source)
{
    unsigned kinds = H5F_OBJ_DATASET | H5F_OBJ_GROUP | H5F_OBJ_ATTR | H5F_OBJ_LOCAL;
    return H5Iget_ref(source->file) > 1 || H5Fget_obj_count(source->file, kinds) > 0;
}

/* Closes the oldest that are not in use, until `kept` remain. */
static void close_idle(size_t kept)
{
    for (size_t i = 0; i < open_count && open_count > kept;) {
        if (is_in_use(&open_sources[i])) {
            i++;
            continue;
        }
        open_source source = remove_source(i);
        end_source(&source);
    }
}

int source_file_open(const char *name, hid_t access_list, hid_t *file, error_report *error)
{
    open_source source = {.known = know(name, error)};
    *file = H5I_INVALID_HID;
    if (!source.known ||
        array_reserve(&open_sources, &open_capacity, open_count + 1, sizeof source, error) < 0)
        return -1;
    for (size_t i = 0; i < open_count && !source.file; i++)
        if (open_sources[i].known == source.known)
            source = remove_source(i);
    /* The first source of a join is in use throughout, and does not count. */
    if (!source.file)
        close_idle(SOURCES_KEPT_OPEN);
    if (!source.file && open_anew(&source, access_list, error) < 0) {
        end_source(&source);
        return -1;
    }
    open_sources[open_count++] = source;
    H5Iinc_ref(source.file);
    *file = source.file;
    return 0;
}

bool source_file_version(const char *name, uint64_t *size, kv_version *version)
{
    const known_source *known = map_get(&known_sources, name, strlen(name));
    if (!known || !known->version.is_known)
        return false;
    *size = known->version.size;
    *version = known->version.version;
    return true;
}

void source_file_close(hid_t file)
{
    id_close(file);
    for (size_t i = 0; i < open_count; i++)
        if (H5Iget_ref(open_sources[i].file) > 1)
            return;
    close_idle(0);
}

bool source_is_store(hid_t object)
{
    const vol_handle *handle = handle_of_id(object);
    return handle && handle->tag == HANDLE_STORE;
}

/* Gives NULL for any other dataset, such as one that stands for a dimension with no variable. */
static int find_variable(hid_t dataset, const classic_file **file,
                         const classic_variable **variable, error_report *error)
{
    H5O_info2_t info;
    *variable = NULL;
    if (source_is_store(dataset))
        return 0;
    if (H5Oget_info3(dataset, &info, H5O_INFO_BASIC) < 0)
        return error_from_hdf5(error, "cannot identify it");
    for (const open_source *at = open_sources; at && at < open_sources + open_count; at++)
        for (size_t i = 0; at->file_number == info.fileno && i < at->classic.count; i++)
            if (memcmp(&at->classic.variables[i].token, &info.token, sizeof info.token) == 0) {
                *file = &at->classic;
                *variable = &at->classic.variables[i];
            }
    return 0;
}

int source_read(const placed_dataset *from, const dataset_block *part, const block_buffer *into,
                error_report *error)
{
    const classic_file *file = NULL;
    const classic_variable *variable;
    if (find_variable(from->id, &file, &variable, error) < 0)
        return -1;
    return variable ? classic_read(file, variable, from, part, into, error)
                    : block_read(from, part, into, error);
}

int source_coverage(hid_t dataset, block_coverage *coverage, error_report *error)
{
    const classic_file *file;
    const classic_variable *variable;
    *coverage = COVERAGE_ALL;
    if (find_variable(dataset, &file, &variable, error) < 0)
        return -1;
    return variable ? 0 : block_coverage_of(dataset, coverage, error);
}

int source_read_bytes(const char *name, hid_t access_list, uint64_t offset, void *bytes,
                      size_t size, error_report *error)
{
    known_source *known = know(name, error);
    file_bytes *file = NULL;
    /* A store is written in place, so its version says nothing of its user block. */
    file_version any = {0};
    if (!known ||
        open_bytes(known->target, access_list, known->kind == SOURCE_STORE ? &any : &known->version,
                   &file, error) < 0)
        return -1;
    int status = bytes_read(file, offset, bytes, size, false, error);
    bytes_close(file);
    return status;
}

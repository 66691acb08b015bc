#include "vol/dataset/origin.h"

#include "common/encoding.h"
#include "storage/kv/allow.h"
#include "storage/kv/local_path.h"
#include "storage/kv/resolver/resolver.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/mpi/parallel.h"
#include "vol/path/external.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* By its descriptor where that is known, since the working directory may have changed. */
static char *locate_native(void *file, const file_origin *origin)
{
    char link[64];
    void *descriptor = NULL;
    H5VL_native_file_optional_args_t query = {.get_vfd_handle = {origin->access_list, &descriptor}};
    H5VL_optional_args_t operation = {H5VL_NATIVE_FILE_GET_VFD_HANDLE, &query};
    if (H5Pget_driver(origin->access_list) != H5FD_SEC2 ||
        native_vol->file_cls.optional(file, &operation, H5P_DEFAULT, NULL) < 0 || !descriptor)
        return realpath(origin->name, NULL);
    snprintf(link, sizeof link, "/proc/self/fd/%d", *(int *)descriptor);
    char *location = realpath(link, NULL);
    return location ? location : realpath(origin->name, NULL);
}

static int describe_native(const vol_handle *handle, file_origin *origin, error_report *error)
{
    char name[PATH_MAX] = "";
    size_t length;
    void *file = NULL, *options = NULL;
    H5VL_loc_params_t itself = handle_location(handle);
    H5VL_object_get_args_t of_object = {H5VL_OBJECT_GET_FILE, .args.get_file = {&file}};
    H5VL_file_get_args_t queries[] = {
        {H5VL_FILE_GET_NAME, .args.get_name = {H5I_FILE, sizeof name, name, &length}},
        {H5VL_FILE_GET_INTENT, .args.get_intent = {&origin->intent}},
        {H5VL_FILE_GET_FAPL, .args.get_fapl = {0}}};
    herr_t status =
        native_vol->object_cls.get(handle->native, &itself, &of_object, H5P_DEFAULT, NULL);
    for (size_t i = 0; i < COUNT_OF(queries) && status >= 0; i++)
        status = native_vol->file_cls.get(file, &queries[i], H5P_DEFAULT, NULL);
    origin->access_list = queries[2].args.get_fapl.fapl_id;
    if (status < 0 || H5Pget_vol_info(origin->access_list, &options) < 0)
        return error_from_hdf5(error, "cannot describe its file");
    status = options_parse(options, &origin->options, error);
    free(options);
    if (status < 0 || !(origin->name = text_format(error, "%s", name)))
        return -1;
    origin->location = locate_native(file, origin);
    return 0;
}

static int describe_store(const vol_file *file, file_origin *origin, error_report *error)
{
    origin->access_list = H5Pcopy(file->access_list);
    origin->intent = open_file_intent(file);
    origin->options = file->options;
    origin->name = text_format(error, "%s", file->name);
    origin->location = text_format(error, "%s", model_file_location(file->model));
    return origin->name && origin->location ? 0 : -1;
}

int origin_of(const vol_handle *handle, const file_origin *first, file_origin *origin,
              error_report *error)
{
    *origin = (file_origin){.first = first ? first : origin};
    if ((handle->tag == HANDLE_STORE ? describe_store(handle->file, origin, error)
                                     : describe_native(handle, origin, error)) < 0)
        return -1;
    origin->is_parallel = parallel_is_driver(H5Pget_driver(origin->access_list));
    return H5Pset_fclose_degree(origin->access_list, H5F_CLOSE_WEAK) < 0
               ? error_from_hdf5(error, "cannot copy the file access list")
               : 0;
}

void origin_clear(file_origin *origin)
{
    id_close(origin->access_list);
    free(origin->name);
    free(origin->location);
}

static char *directory_of(const file_origin *origin, error_report *error)
{
    bool goes_by_name = !origin->location || resolver_is_absolute(origin->name);
    return resolver_beside(goes_by_name ? origin->name : origin->location, "", error);
}

char *origin_prefix(const file_origin *origin, const char *variable, hid_t access_list,
                    ssize_t (*get)(hid_t list, char *prefix, size_t size), error_report *error)
{
    static const char ORIGIN[] = "${ORIGIN}";
    char listed[PATH_MAX] = "";
    const char *prefix = getenv(variable);
    if (!prefix || !*prefix) {
        prefix = listed;
        if (get(access_list, listed, sizeof listed) < 0) {
            report_take(error, "cannot read the dataset access list");
            return NULL;
        }
    }
    if (strncmp(prefix, ORIGIN, strlen(ORIGIN)) != 0)
        return text_format(error, "%s", strcmp(prefix, ".") == 0 ? "" : prefix);
    char *directory = directory_of(origin, error);
    char *expanded =
        directory ? text_format(error, "%s%s", directory, prefix + strlen(ORIGIN)) : NULL;
    free(directory);
    return expanded;
}

static bool is_remote(const file_origin *origin)
{
    return origin->location && resolver_is_url(origin->location);
}

static bool is_confined(const file_origin *origin)
{
    return origin->first->options.is_source || is_remote(origin->first) || is_remote(origin);
}

/* A store at the top of a bucket or a server is its own folder. */
static char *locate_folder(const file_origin *origin, error_report *error)
{
    const char *location = origin->location;
    if (is_remote(origin)) {
        const char *slash = strchr(strstr(location, "://") + strlen("://"), '/');
        return slash && slash[1] ? resolver_beside(location, "", error)
                                 : text_format(error, "%s", location);
    }
    char *directory = resolver_beside(origin->name, ".", error);
    char *folder = directory ? local_path_locate(directory, error) : NULL;
    free(directory);
    return folder;
}

/* A server would resolve these after the check. */
static bool may_climb(const char *url)
{
    static const char *const SPELLINGS[] = {"/..", "\\", "%2e", "%2f", "%5c"};
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++)
        if (strcasestr(url, SPELLINGS[i]))
            return true;
    return false;
}

/* Takes over the location, which is NULL after a failure. */
static int check_location(const file_origin *origin, char *location, error_report *error)
{
    const file_origin *first = origin->first;
    char *folder = location ? locate_folder(first, error) : NULL;
    int status = folder ? 0 : -1;
    bool is_within = folder && allow_is_within(folder, location);
    if (folder && resolver_is_url(location) &&
        may_climb(location + (is_within ? strlen(folder) - 1 : 0)))
        status = error_set(error, ERROR_INVALID, "a name may not lead to a URL with \"..\" in it");
    else if (folder && !is_within)
        status = allow_check(first->options.allow, location, error);
    if (status == 0 && first->opened)
        status = json_set(first->opened, location, json_new_null(), error);
    free(folder);
    free(location);
    return status;
}

typedef struct file_search {
    file_origin *origin;
    hid_t found;
    int status;
    error_report *error;
    char *forbidden; /* the first place that may hold the file, and may not be read */
} file_search;

/* Like HDF5, it opens a source for writing if the dataset's file is. Reading needs less. */
static hid_t open_file(const file_origin *origin, const char *name)
{
    hid_t file;
    H5E_BEGIN_TRY
    {
        file = H5Fopen(name, origin->intent, origin->access_list);
        if (file < 0 && origin->intent != H5F_ACC_RDONLY)
            file = H5Fopen(name, H5F_ACC_RDONLY, origin->access_list);
    }
    H5E_END_TRY
    return file;
}

/* Only a store can be read at a URL. A native file there must not pass for a missing one. */
static int refuse_object(const char *url, const kv_settings *settings, error_report *error)
{
    kv_store *store;
    kv_request look = {KV_GET_RANGE, "", .limit = 1, .is_step = true};
    if (resolver_open_object(url, settings, &store, error) < 0)
        return -1;
    int status = kv_run_all(store, &look, 1, error);
    if (look.status == KV_OK)
        status = error_set(error, ERROR_UNSUPPORTED,
                           "it is no Zarr store, as a source at a URL must be");
    kv_request_free(&look);
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    return status < 0 ? resolver_explain("open", url, error) : 0;
}

/* As in HDF5, the search goes on, since data that was copied still names its first directory. */
static int pass_over(file_search *search, const char *name, error_report *error)
{
    return search->forbidden || (search->forbidden = text_format(error, "%s", name)) ? 0 : -1;
}

static int try_file(file_search *search, const char *name, error_report *error)
{
    file_origin *origin = search->origin;
    kv_settings settings = options_store_settings(&origin->first->options);
    struct stat inode = {0};
    bool is_url = resolver_is_url(name);
    if (!is_url && stat(name, &inode) < 0) {
        if (errno == EACCES)
            return origin->has_moved ? 0 : pass_over(search, name, error);
        return errno == ENOENT || errno == ENOTDIR
                   ? 0
                   : error_system(error, errno, "cannot open %s", name);
    }
    /* What is empty is still being made, and to open it for writing would fill it. */
    if (!is_url && (S_ISDIR(inode.st_mode) ? is_empty_directory(name) : inode.st_size == 0))
        return 0;
    if (!is_url && faccessat(AT_FDCWD, name, R_OK, AT_EACCESS) < 0 && errno == EACCES)
        return pass_over(search, name, error);
    if ((is_url || is_confined(origin)) &&
        check_location(origin, resolver_locate(name, &settings, error), error) < 0)
        return -1;
    if ((search->found = open_file(origin, name)) >= 0)
        return 0;
    report_take(error, "cannot open a source");
    if (error->kind == ERROR_NOT_FOUND && is_url)
        return refuse_object(name, &settings, error);
    resolved_name resolved;
    bool is_known = resolver_inspect(name, &resolved, ERROR_IGNORED) == 0;
    free(resolved.target);
    origin->has_met_store |= !is_known || resolved.kind != RESOLVED_FILE || resolved.is_pointer;
    return -1;
}

/* A bucket takes "." and ".." for parts of a key, so they are resolved here. */
static char *tidy_place(const char *name, error_report *error)
{
    if (!name) {
        (void)error_no_memory(error);
        return NULL;
    }
    bool is_in_bucket = resolver_is_url(name) && ascii_ncasecmp(name, "http", 4) != 0;
    return is_in_bucket ? allow_tidy(name, false, error) : text_format(error, "%s", name);
}

static bool visit_place(void *context, const char *name)
{
    file_search *search = context;
    char *tidy = tidy_place(name, search->error);
    search->status = tidy ? try_file(search, tidy, search->error) : -1;
    free(tidy);
    return search->status < 0 || search->found >= 0;
}

static external_places places_of(const file_origin *origin, const char *variable,
                                 const char *prefix)
{
    return (external_places){variable, prefix, origin->name,
                             origin->location ? origin->location : origin->name};
}

static int check_has_folder(const file_origin *origin, error_report *error)
{
    if (origin->location || !is_confined(origin))
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "a native file at a URL cannot lead to other files; download them all");
}

int origin_open(file_origin *origin, const char *name, const char *variable, const char *prefix,
                vol_handle **root, error_report *error)
{
    file_search search = {origin, H5I_INVALID_HID, .error = error};
    external_places places = places_of(origin, variable, prefix);
    *root = NULL;
    if (check_has_folder(origin, error) < 0)
        return -1;
    external_search(&places, name, visit_place, &search);
    if (search.forbidden && search.found >= 0) {
        origin->has_moved = true;
    } else if (search.forbidden && search.status == 0) {
        origin->has_met_store = true;
        search.status = error_system(error, EACCES, "cannot open %s", search.forbidden);
    }
    free(search.forbidden);
    if (search.found < 0)
        return search.status;
    if (external_exchange_for_root(search.found, root, error) < 0)
        return -1;
    origin->has_met_store |= (*root)->tag == HANDLE_STORE;
    return 0;
}

bool origin_may_lead_to_urls(const file_origin *origin)
{
    return origin->location && !origin->is_parallel &&
           (is_remote(origin) || strstr(origin->first->options.allow, "://"));
}

typedef struct url_search {
    const file_origin *origin;
    char *url;
} url_search;

static bool visit_for_url(void *context, const char *name)
{
    url_search *search = context;
    if (name && !resolver_is_url(name))
        return access(name, F_OK) == 0;
    kv_settings settings = options_store_settings(&search->origin->first->options);
    error_report unused;
    char *url = tidy_place(name, &unused);
    if (url &&
        check_location(search->origin, resolver_locate(url, &settings, &unused), &unused) == 0)
        search->url = url;
    else
        free(url);
    return true;
}

char *origin_first_url(const file_origin *origin, const char *name, const char *variable,
                       const char *prefix)
{
    url_search search = {origin, NULL};
    external_places places = places_of(origin, variable, prefix);
    external_search(&places, name, visit_for_url, &search);
    return search.url;
}

/* h5zarr convert also looks beside its source, where HDF5 has only the working directory. */
static char *join_raw(const file_origin *origin, const char *name, const char *prefix,
                      error_report *error)
{
    char directory[PATH_MAX];
    if (*name == '/' || resolver_is_absolute(prefix))
        return resolver_join(prefix, *name == '/' ? 0 : strlen(prefix), name, error);
    if (origin->first->options.is_source && !*prefix && access(name, F_OK) < 0) {
        char *folder = locate_folder(origin, error);
        char *beside = folder ? resolver_join(folder, strlen(folder), name, error) : NULL;
        free(folder);
        return beside;
    }
    if (getcwd(directory, sizeof directory))
        return text_format(error, "%s/%s%s%s", directory, prefix, *prefix ? "/" : "", name);
    error_format_system(error, errno, "cannot find the working directory");
    return NULL;
}

static int check_raw(const file_origin *origin, const char *path, error_report *error)
{
    struct stat inode;
    if (resolver_is_url(path))
        return error_set(error, ERROR_UNSUPPORTED, "external storage must be local, and %s is not",
                         path);
    if (!is_confined(origin))
        return 0;
    char *target = local_path_follow_links(path, error);
    int status = target ? check_location(origin, local_path_locate(target, error), error) : -1;
    free(target);
    if (status == 0 && stat(path, &inode) == 0 && !S_ISREG(inode.st_mode))
        return error_set(error, ERROR_INVALID, "%s is no regular file", path);
    return status;
}

char *origin_find_raw(const file_origin *origin, const char *name, const char *prefix,
                      error_report *error)
{
    char *path = check_has_folder(origin, error) < 0 ? NULL : join_raw(origin, name, prefix, error);
    if (path && check_raw(origin, path, error) == 0)
        return path;
    free(path);
    return NULL;
}

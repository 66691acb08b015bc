#include "vol/path/external.h"

#include "storage/kv/location.h"
#include "vol/file/access.h"
#include "vol/core/open_file.h"
#include "vol/path/path.h"
#include "vol/core/report.h"

#include <stdlib.h>
#include <string.h>

typedef struct file_search {
    const char *name;
    unsigned flags;
    hid_t file_access_list;
    hid_t found;
    bool has_cause;
    error_report *error;
} file_search;

static int ask_callback(file_search *search, const vol_handle *group, const char *target,
                        hid_t access_list)
{
    H5L_elink_traverse_t callback;
    void *context;
    char *group_path;
    if (H5Pget_elink_cb(access_list, &callback, &context) < 0)
        return error_from_hdf5(search->error, "cannot read the link access list");
    if (!callback)
        return 0;
    if (path_of_handle(group, &group_path, search->error) < 0)
        return -1;
    herr_t verdict = callback(group->file->name, group_path ? group_path : "", search->name, target,
                              &search->flags, search->file_access_list, context);
    free(group_path);
    if (verdict < 0 || (search->flags & (H5F_ACC_TRUNC | H5F_ACC_EXCL)))
        return error_set(search->error, ERROR_INVALID,
                         "the program's callback refused the external link to %s", search->name);
    return 0;
}

static int choose_access(file_search *search, const vol_handle *group, const char *target,
                         hid_t access_list)
{
    const vol_file *parent = group->file;
    hid_t list = H5Pget_elink_fapl(access_list);
    if (list == H5P_DEFAULT)
        list = H5Pcopy(parent->access_list);
    search->file_access_list = list;
    if (list < 0 || H5Pget_elink_acc_flags(access_list, &search->flags) < 0)
        return error_from_hdf5(search->error, "cannot read the link access list");
    if (search->flags == H5F_ACC_DEFAULT)
        search->flags = model_file_is_writable(parent->model) ? H5F_ACC_RDWR : H5F_ACC_RDONLY;
    /* Whatever the list says, the target is opened by this connector. */
    if (ask_callback(search, group, target, access_list) < 0 ||
        access_use_connector(list, parent, search->error) < 0)
        return -1;
    if (H5Pset_fclose_degree(list, H5F_CLOSE_WEAK) < 0)
        return error_from_hdf5(search->error, "cannot set the close degree");
    return 0;
}

/* The failure to report is that of the first place where something is. */
static void try_path(file_search *search, const char *path)
{
    error_report ignored;
    location_info info = {.kind = LOCATION_MISSING};
    H5E_BEGIN_TRY
    {
        search->found = H5Fopen(path, search->flags, search->file_access_list);
    }
    H5E_END_TRY
    if (search->found >= 0 || search->has_cause)
        return;
    report_take(search->error, "unable to open external file %s", search->name);
    if (location_inspect(path, &info, &ignored) == 0)
        free(info.target);
    search->has_cause = info.kind != LOCATION_MISSING;
    if (!search->has_cause)
        error_format(search->error, ERROR_NOT_FOUND,
                     "can't open file: unable to find external file %s", search->name);
}

static void try_in(file_search *search, const char *directory, size_t length, const char *name)
{
    if (search->found >= 0 || length == 0)
        return;
    char *path = text_format(search->error, "%.*s%s%s", (int)length, directory,
                             directory[length - 1] == '/' ? "" : "/", name);
    if (path)
        try_path(search, path);
    free(path);
}

static void try_beside(file_search *search, const char *file, const char *name)
{
    size_t length = strlen(file);
    while (length > 0 && file[length - 1] == '/')
        length--;
    while (length > 0 && file[length - 1] != '/')
        length--;
    try_in(search, file, length, name);
}

static void try_prefixes(file_search *search, hid_t access_list, const char *name)
{
    for (const char *list = getenv("HDF5_EXT_PREFIX"); list && *list;) {
        size_t length = strcspn(list, ":");
        try_in(search, list, length, name);
        list += length + (list[length] == ':');
    }
    ssize_t length = H5Pget_elink_prefix(access_list, NULL, 0);
    char *prefix = length > 0 ? malloc((size_t)length + 1) : NULL;
    if (prefix && H5Pget_elink_prefix(access_list, prefix, (size_t)length + 1) > 0)
        try_in(search, prefix, (size_t)length, name);
    free(prefix);
}

static void search_for_file(file_search *search, const vol_file *parent, hid_t access_list)
{
    const char *name = search->name;
    if (*name == '/' || location_is_url(name)) {
        try_path(search, name);
        if (search->found >= 0 || *name != '/')
            return;
        name = strrchr(name, '/') + 1;
    }
    try_prefixes(search, access_list, name);
    if (*parent->name == '/')
        try_beside(search, parent->name, name);
    try_beside(search, model_file_location(parent->model), name);
    try_beside(search, parent->name, name);
    if (search->found < 0)
        try_path(search, name);
}

int external_open(const vol_handle *group, byte_view value, hid_t access_list, hid_t *file,
                  const char **path, error_report *error)
{
    file_search search = {
        .file_access_list = H5I_INVALID_HID, .found = H5I_INVALID_HID, .error = error};
    if (access_list == H5P_DEFAULT)
        access_list = H5P_LINK_ACCESS_DEFAULT;
    if (H5Lunpack_elink_val(value.data, value.size, NULL, &search.name, path) < 0)
        return error_from_hdf5(error, "an external link is damaged");
    if (choose_access(&search, group, *path, access_list) == 0)
        search_for_file(&search, group->file, access_list);
    if (search.file_access_list >= 0)
        H5Pclose(search.file_access_list);
    *file = search.found;
    return search.found < 0 ? -1 : 0;
}

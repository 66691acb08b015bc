#include "vol/path/external.h"

#include "storage/kv/resolver/resolver.h"
#include "vol/core/id.h"
#include "vol/core/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct file_search {
    const char *name;
    unsigned flags;
    hid_t file_access_list;
    hid_t found;
    bool has_cause; /* something exists that could not be opened, and `error` says why */
    error_report *error;
} file_search;

bool external_has_callback(hid_t access_list)
{
    H5L_elink_traverse_t callback = NULL;
    return H5Pget_elink_cb(access_list, &callback, NULL) >= 0 && callback;
}

static int ask_callback(file_search *search, const external_link *link, const char *object_path)
{
    H5L_elink_traverse_t callback;
    void *context;
    if (H5Pget_elink_cb(link->access_list, &callback, &context) < 0)
        return error_from_hdf5(search->error, "cannot read the link access list");
    if (!callback)
        return 0;
    if (callback(link->parent->name, link->group_path ? link->group_path : "", search->name,
                 object_path, &search->flags, search->file_access_list, context) < 0 ||
        (search->flags & (H5F_ACC_TRUNC | H5F_ACC_EXCL)))
        return error_set(search->error, ERROR_INVALID,
                         "the program's callback refused the external link to %s", search->name);
    return 0;
}

static int choose_access(file_search *search, const external_link *link, const char *object_path)
{
    const vol_file *parent = link->parent;
    hid_t list = H5Pget_elink_fapl(link->access_list);
    if (list == H5P_DEFAULT)
        list = H5Pcopy(parent->access_list);
    search->file_access_list = list;
    if (list < 0 || H5Pget_elink_acc_flags(link->access_list, &search->flags) < 0)
        return error_from_hdf5(search->error, "cannot read the link access list");
    if (search->flags == H5F_ACC_DEFAULT)
        search->flags = open_file_intent(parent);
    /* Whatever the list says, this connector opens the file. */
    if (ask_callback(search, link, object_path) < 0 ||
        open_file_pass_on_connector(parent, list, search->error) < 0)
        return -1;
    if (H5Pset_fclose_degree(list, H5F_CLOSE_WEAK) < 0)
        return error_from_hdf5(search->error, "cannot set the close degree");
    return 0;
}

/* The failure to report is that of the first name that stands for something. */
static bool try_name(void *context, const char *name)
{
    file_search *search = context;
    if (!name)
        return false;
    H5E_BEGIN_TRY
    {
        search->found = H5Fopen(name, search->flags, search->file_access_list);
    }
    H5E_END_TRY
    if (search->found >= 0 || search->has_cause)
        return search->found >= 0;
    report_take(search->error, "unable to open external file %s", search->name);
    resolved_name resolved;
    if (resolver_inspect(name, &resolved, ERROR_IGNORED) == 0) {
        search->has_cause = resolved.kind != RESOLVED_NOTHING;
        free(resolved.target);
    }
    if (!search->has_cause)
        error_format(search->error, ERROR_NOT_FOUND,
                     "can't open file: unable to find external file %s", search->name);
    return false;
}

/* Takes over the name. */
static bool offer(char *name, bool (*visit)(void *context, const char *name), void *context)
{
    bool is_done = visit(context, name);
    free(name);
    return is_done;
}

void external_search(const external_places *places, const char *name,
                     bool (*visit)(void *context, const char *name), void *context)
{
    error_report unused;
    if (resolver_is_absolute(name) && (visit(context, name) || !(name = resolver_last_part(name))))
        return;
    for (const char *list = getenv(places->variable); list && *list;) {
        size_t length = strcspn(list, ":");
        if (length > 0 && offer(resolver_join(list, length, name, &unused), visit, context))
            return;
        list += length + (list[length] == ':');
    }
    const char *prefix = places->prefix, *parent = places->parent_name;
    if (*prefix && offer(resolver_join(prefix, strlen(prefix), name, &unused), visit, context))
        return;
    /* The parent's name comes after its location if the working directory may have changed. */
    bool is_absolute = resolver_is_absolute(parent);
    const char *first = is_absolute ? parent : places->parent_location;
    const char *second = is_absolute ? places->parent_location : parent;
    if (!offer(resolver_beside(first, name, &unused), visit, context) &&
        (strcmp(first, second) == 0 ||
         !offer(resolver_beside(second, name, &unused), visit, context)))
        visit(context, name);
}

static void search_for_file(file_search *search, const vol_file *parent, hid_t access_list)
{
    char prefix[PATH_MAX] = "";
    external_places places = {"HDF5_EXT_PREFIX", prefix, parent->name,
                              model_file_location(parent->model)};
    (void)error_no_memory(search->error); /* unless a name is tried */
    H5Pget_elink_prefix(access_list, prefix, sizeof prefix);
    external_search(&places, search->name, try_name, search);
}

/* The program may have the store open too, and would never hear of a flush that failed. */
int external_exchange_for_root(hid_t file_id, vol_handle **root, error_report *error)
{
    const vol_handle *file = handle_of_id(file_id);
    int status = handle_open_root(file, root, error);
    if (file->tag == HANDLE_STORE)
        file->file->was_closed = true;
    H5Fclose(file_id);
    return status;
}

int external_open(const external_link *link, vol_handle **root, const char **path,
                  error_report *error)
{
    file_search search = {
        .file_access_list = H5I_INVALID_HID, .found = H5I_INVALID_HID, .error = error};
    if (H5Lunpack_elink_val(link->value.data, link->value.size, NULL, &search.name, path) < 0)
        return error_from_hdf5(error, "an external link is damaged");
    if (choose_access(&search, link, *path) == 0)
        search_for_file(&search, link->parent, link->access_list);
    id_close(search.file_access_list);
    return search.found < 0 ? -1 : external_exchange_for_root(search.found, root, error);
}

#include "job/tree.h"

#include "job/choices.h"
#include "storage/kv/allow.h"
#include "storage/kv/resolver/resolver.h"
#include "vol/core/id.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Each level of groups that are linked twice doubles the copies. */
    MOST_EXTRA_COPIES = 100000
};

typedef struct link_guard {
    const convert_job *job;
    const convert_source *source;
    error_report *error;
    bool has_refused;
} link_guard;

/* Takes over the name, which is NULL after a failure. */
static char *locate(const link_guard *guard, char *name)
{
    kv_settings settings = options_store_settings(&guard->job->options);
    char *location = name ? resolver_locate(name, &settings, guard->error) : NULL;
    free(name);
    return location;
}

static char *locate_folder(const link_guard *guard)
{
    const char *name = guard->source->name;
    if (!resolver_is_url(name) && name[strlen(name) - 1] != '/')
        return locate(guard, resolver_beside(name, ".", guard->error));
    char *folder = locate(guard, text_format(guard->error, "%s", name));
    if (folder)
        strrchr(folder, '/')[1] = '\0';
    return folder;
}

static int check_file(const link_guard *guard, const char *name)
{
    char *folder = locate_folder(guard);
    char *location = folder ? locate(guard, text_format(guard->error, "%s", name)) : NULL;
    int status = location ? 0 : -1;
    if (location && strstr(location, "/../"))
        status = error_set(guard->error, ERROR_INVALID,
                           "a link may not lead to a URL with \"..\" in it");
    else if (location && !allow_is_within(folder, location))
        status = allow_check(guard->job->options.allow, location, guard->error);
    free(location);
    free(folder);
    return status;
}

/* HDF5 looks for a local file in several places, so that is checked once it is open. No request may
 * go to a URL before its check. */
static herr_t check_url(const char *parent, const char *group, const char *name, const char *path,
                        unsigned *flags, /* NOLINT(readability-non-const-parameter): HDF5's type */
                        hid_t access_list, void *context)
{
    (void)group, (void)path, (void)flags, (void)access_list;
    link_guard *guard = context;
    const convert_source *source = guard->source;
    if (resolver_is_url(source->name) && !source_is_store(source->file)) {
        guard->has_refused = true;
        return error_set(
            guard->error, ERROR_UNSUPPORTED,
            "an external link of a native file at a URL cannot be followed; download both files");
    }
    char *target = resolver_is_absolute(name) ? text_format(guard->error, "%s", name)
                                              : resolver_beside(parent, name, guard->error);
    guard->has_refused = !target || (resolver_is_url(target) && check_file(guard, target) < 0);
    free(target);
    return guard->has_refused ? -1 : 0;
}

static int check_object(const link_guard *guard, hid_t object)
{
    H5O_info2_t own, found;
    char name[PATH_MAX];
    if (H5Oget_info3(guard->source->file, &own, H5O_INFO_BASIC) < 0 ||
        H5Oget_info3(object, &found, H5O_INFO_BASIC) < 0 ||
        H5Fget_name(object, name, sizeof name) < 0)
        return error_from_hdf5(guard->error, "cannot tell where it leads");
    return own.fileno == found.fileno ? 0 : check_file(guard, name);
}

int tree_follow(const convert_job *job, const convert_source *source, hid_t start, const char *path,
                hid_t *object, error_report *error)
{
    link_guard guard = {job, source, error, false};
    hid_t list = H5Pcreate(H5P_LINK_ACCESS);
    int status = -1;
    *object = 0;
    if (H5Pset_elink_cb(list, check_url, &guard) >= 0 && (*object = H5Oopen(start, path, list)) > 0)
        status = check_object(&guard, *object);
    else if (!guard.has_refused)
        report_take(error, "cannot follow the link");
    id_close(list);
    if (status < 0) {
        id_close(*object);
        *object = 0;
    }
    return status;
}

typedef struct open_group {
    const struct open_group *parent;
    const H5O_info2_t *info;
    const char *path;
} open_group;

typedef struct tree_walk {
    const convert_job *job;
    const convert_source *source;
    tree_visitor visitor;
    void *context;
    unsigned long file_number;
    hash_map seen; /* tokens in the source's own file, from malloc */
    size_t extra_copies;
    const open_group *group;
    error_report *error;
    bool failed;
} tree_walk;

static int note_seen(tree_walk *walk, const H5O_info2_t *info, bool *was_seen)
{
    *was_seen =
        info->fileno != walk->file_number || map_get(&walk->seen, &info->token, sizeof info->token);
    if (*was_seen)
        return 0;
    H5O_token_t *token = malloc(sizeof *token);
    if (!token)
        return error_no_memory(walk->error);
    *token = info->token;
    if (map_put(&walk->seen, token, sizeof *token, token, walk->error) == 0)
        return 0;
    free(token);
    return -1;
}

static int check_further_copy(tree_walk *walk, const char *path, const H5O_info2_t *info)
{
    for (const open_group *above = walk->group; above; above = above->parent)
        if (above->info->fileno == info->fileno &&
            memcmp(&above->info->token, &info->token, sizeof info->token) == 0)
            return error_set(walk->error, ERROR_INVALID,
                             "%s leads back to %s, and --plain cannot copy a cycle", path,
                             above->path);
    if (++walk->extra_copies > MOST_EXTRA_COPIES)
        return error_set(walk->error, ERROR_INVALID,
                         "at %s, --plain passes its limit of %d copies of linked objects", path,
                         MOST_EXTRA_COPIES);
    return 0;
}

static herr_t on_link(hid_t group, const char *name, const H5L_info2_t *link, void *context);

static int visit(tree_walk *walk, hid_t object, const char *path)
{
    H5O_info2_t info;
    bool was_seen;
    if (H5Oget_info3(object, &info, H5O_INFO_BASIC) < 0)
        return error_from_hdf5(walk->error, "cannot describe %s", path);
    if (!walk->group)
        walk->file_number = info.fileno;
    if (note_seen(walk, &info, &was_seen) < 0)
        return -1;
    if (was_seen && !walk->job->layout->is_plain)
        return 0;
    if ((was_seen && check_further_copy(walk, path, &info) < 0) ||
        walk->visitor(walk->context, object, path, &info, walk->error) < 0)
        return -1;
    if (info.type != H5O_TYPE_GROUP)
        return 0;
    const open_group group = {walk->group, &info, path};
    walk->group = &group;
    herr_t status = H5Literate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, on_link, walk);
    walk->group = group.parent;
    if (status < 0)
        return walk->failed ? -1 : error_from_hdf5(walk->error, "cannot list %s", path);
    return 0;
}

static int visit_link(tree_walk *walk, hid_t group, const char *name, bool is_hard,
                      const char *path)
{
    hid_t object;
    if (!variables_keep(&walk->job->layout->variables, path))
        return 0;
    if (is_hard && (object = H5Oopen(group, name, H5P_DEFAULT)) < 0)
        return error_from_hdf5(walk->error, "cannot open %s", path);
    if (!is_hard && tree_follow(walk->job, walk->source, group, name, &object, walk->error) < 0)
        return error_wrap(walk->error, "%s", path);
    int status = visit(walk, object, path);
    id_close(object);
    return status;
}

static herr_t on_link(hid_t group, const char *name, const H5L_info2_t *link, void *context)
{
    tree_walk *walk = context;
    bool is_hard = link->type == H5L_TYPE_HARD;
    if (!is_hard && !walk->job->layout->is_plain)
        return H5_ITER_CONT;
    char *path =
        text_format(walk->error, "%s/%s", walk->group->parent ? walk->group->path : "", name);
    walk->failed = !path || visit_link(walk, group, name, is_hard, path) < 0;
    free(path);
    return walk->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

int tree_visit(const convert_job *job, const convert_source *source, tree_visitor visitor,
               void *context, error_report *error)
{
    tree_walk walk = {job, source, visitor, context, .error = error};
    hid_t root = H5Oopen(source->file, "/", H5P_DEFAULT);
    int status =
        root < 0 ? error_from_hdf5(error, "cannot open its root") : visit(&walk, root, "/");
    id_close(root);
    size_t cursor = 0;
    for (void *token; (token = map_next(&walk.seen, &cursor));)
        free(token);
    map_free(&walk.seen);
    return status;
}

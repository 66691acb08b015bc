#include "job/variables.h"

#include "common/encoding.h"
#include "core/name_list.h"
#include "job/axes.h"
#include "job/choices.h"
#include "job/tree.h"
#include "source/source.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/format/name.h"
#include "vol/copy/job.h"

#include <hdf5_hl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SOFT_LINKS = 16 /* in a row, as in HDF5 */
};

/* The attributes by which CF and UGRID name other variables. */
static const char *const NAMING_ATTRIBUTES[] = {
    "coordinates",
    "bounds",
    "climatology",
    "grid_mapping",
    "ancillary_variables",
    "cell_measures",
    "formula_terms",
    "geometry",
    "node_coordinates",
    "node_count",
    "part_node_count",
    "interior_ring",
    "nodes",
    "quantization",
    "mesh",
    "edge_coordinates",
    "face_coordinates",
    "edge_node_connectivity",
    "face_node_connectivity",
    "face_edge_connectivity",
    "face_face_connectivity",
    "edge_face_connectivity",
    "boundary_node_connectivity",
};

typedef struct kept_path {
    bool is_whole; /* and not only a way to something below it */
    char path[];
} kept_path;

typedef struct chooser {
    const convert_job *job;
    convert_source source; /* with only its name and file */
    unsigned long file_number;
    hash_map *kept;
    id_list open_groups; /* whose members are being kept */
    error_report *error;
    bool failed;
} chooser;

/* An open object, for the callbacks of HDF5's iterations. */
typedef struct chooser_at {
    chooser *work;
    const char *path;
    int dimension_id;
} chooser_at;

bool variables_keep(const variable_choice *choice, const char *path)
{
    if (!choice->names || map_get(&choice->kept, path, strlen(path)))
        return true;
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const kept_path *above = map_get(&choice->kept, path, (size_t)(slash - path));
        if (above && above->is_whole)
            return true;
    }
    return false;
}

void variables_free(variable_choice *choice)
{
    size_t cursor = 0;
    for (kept_path *kept; (kept = map_next(&choice->kept, &cursor));)
        free(kept);
    map_free(&choice->kept);
}

/* `name` from the group whose path is the first `length` bytes of `group`, with no "." or "..". The
 * root's path is "". */
static char *path_from(const char *group, size_t length, const char *name, error_report *error)
{
    char *path = text_format(error, "%.*s/%s", *name == '/' ? 0 : (int)length, group, name);
    char *end = path;
    for (const char *part = path; path && *(part += strspn(part, "/")); part += length) {
        length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            end = end > path ? memrchr(path, '/', (size_t)(end - path)) : path;
        } else if (length != 1 || *part != '.') {
            memmove(end, part - 1, length + 1);
            end += length + 1;
        }
    }
    if (path)
        *end = '\0';
    return path;
}

static size_t group_length(const char *path, size_t length)
{
    return (size_t)((const char *)memrchr(path, '/', length) - path);
}

static herr_t outcome(chooser *work, int status)
{
    work->failed |= status < 0;
    return status < 0 ? H5_ITER_ERROR : H5_ITER_CONT;
}

static int each_link(chooser_at at, H5L_iterate2_t step)
{
    if (H5Literate_by_name2(at.work->source.file, *at.path ? at.path : "/", H5_INDEX_NAME,
                            H5_ITER_INC, NULL, step, &at, H5P_DEFAULT) >= 0)
        return 0;
    return at.work->failed ? -1 : error_from_hdf5(at.work->error, "cannot list %s/", at.path);
}

static kept_path *add_path(chooser *work, const char *path)
{
    size_t length = strlen(path);
    kept_path *kept = map_get(work->kept, path, length);
    if (kept)
        return kept;
    kept = calloc(1, sizeof *kept + length + 1);
    if (kept &&
        map_put(work->kept, memcpy(kept->path, path, length), length, kept, work->error) == 0)
        return kept;
    free(kept);
    (void)error_no_memory(work->error);
    return NULL;
}

static int keep(chooser *work, const char *path, unsigned hops, bool *found);

static int keep_from(chooser *work, const char *group, size_t length, const char *name,
                     unsigned hops, bool *found)
{
    char *path = path_from(group, length, name, work->error);
    int status = path ? keep(work, path, hops, found) : -1;
    free(path);
    return status;
}

static herr_t keep_member(hid_t group, const char *name, const H5L_info2_t *link, void *context)
{
    (void)group, (void)link;
    const chooser_at *at = context;
    bool found;
    return outcome(at->work, keep_from(at->work, at->path, strlen(at->path), name, 0, &found));
}

/* netCDF needs the names of its variables' types. */
static herr_t keep_if_type(hid_t group, const char *name, const H5L_info2_t *link, void *context)
{
    H5O_info2_t info;
    bool is_type = link->type == H5L_TYPE_HARD &&
                   H5Oget_info_by_name3(group, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) >= 0 &&
                   info.type == H5O_TYPE_NAMED_DATATYPE;
    return is_type ? keep_member(group, name, link, context) : H5_ITER_CONT;
}

static herr_t keep_if_dimension(hid_t group, const char *name, const H5L_info2_t *link,
                                void *context)
{
    const chooser_at *at = context;
    bool is_sought = link->type == H5L_TYPE_HARD &&
                     H5Aexists_by_name(group, name, SCALE_CLASS, H5P_DEFAULT) > 0 &&
                     axis_netcdf_id(group, name, NETCDF_ID, 0) == at->dimension_id;
    return is_sought ? keep_member(group, name, link, context) : H5_ITER_CONT;
}

/* For an axis with no scale attached. Its dimension is in the dataset's group, or one above. */
static int keep_dimension(chooser *work, const char *path, int id)
{
    for (size_t length = strlen(path); id >= 0 && length > 0;) {
        length = group_length(path, length);
        char *group = text_format(work->error, "%.*s", (int)length, path);
        int status = group ? each_link((chooser_at){work, group, id}, keep_if_dimension) : -1;
        free(group);
        if (status < 0)
            return -1;
    }
    return 0;
}

static herr_t keep_scale(hid_t dataset, unsigned axis, hid_t scale, void *context)
{
    (void)dataset, (void)axis;
    chooser *work = context;
    char path[PATH_MAX];
    bool found;
    return H5Iget_name(scale, path, sizeof path) > 0 ? outcome(work, keep(work, path, 0, &found))
                                                     : 0;
}

static int keep_scales(chooser *work, hid_t dataset, const char *path)
{
    dataset_block whole;
    if (block_of_dataset(dataset, &whole, work->error) < 0)
        return -1;
    for (unsigned axis = 0; axis < whole.rank && !work->failed; axis++)
        if (H5DSget_num_scales(dataset, axis) > 0)
            H5DSiterate_scales(dataset, axis, NULL, keep_scale, work);
        else if (keep_dimension(work, path, axis_netcdf_id(dataset, ".", NETCDF_AXES, axis)) < 0)
            return -1;
    return work->failed ? -1 : 0;
}

/* As CF has it, a bare name is looked for in the dataset's group, and then in those above. Real
 * files often name variables that they lack. */
static int keep_named(chooser *work, const char *path, const char *name)
{
    bool found = false;
    for (size_t length = strlen(path); !found && length > 0;) {
        length = group_length(path, length);
        if (keep_from(work, path, length, name, 0, &found) < 0)
            return -1;
    }
    return 0;
}

/* A word that ends in a colon is a keyword, except in grid_mapping. */
static int keep_words(chooser *work, const char *path, const char *attribute, char *text)
{
    for (char *word; (word = strsep(&text, " ,\t\r\n"));) {
        char *colon = strchr(word, ':');
        if (colon && strcmp(attribute, "grid_mapping") == 0)
            *colon = '\0';
        else if (colon)
            word = colon + 1;
        if (*word && keep_named(work, path, word) < 0)
            return -1;
    }
    return 0;
}

static int keep_by_attribute(chooser *work, hid_t dataset, const char *path, const char *name)
{
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    block_buffer value;
    int status = -1;
    if (block_buffer_init(&value, attribute, work->error) < 0 ||
        block_read_attribute(attribute, &value, work->error) < 0)
        goto done;
    status = 0;
    for (size_t i = 0; status == 0 && i < block_elements(&value.block); i++) {
        const char *element = (const char *)value.elements + i * value.type->size;
        size_t most = value.type->kind == TYPE_FIXED_STRING ? value.type->size : 0;
        if (value.type->kind == TYPE_STRING && (element = ((char **)value.elements)[i]))
            most = strlen(element);
        char *text = text_format(work->error, "%.*s", (int)most, element ? element : "");
        status = text ? keep_words(work, path, name, text) : -1;
        free(text);
    }
done:
    block_buffer_free(&value);
    id_close(attribute);
    return status;
}

static int keep_companions(chooser *work, hid_t dataset, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(NAMING_ATTRIBUTES); i++)
        if (H5Aexists(dataset, NAMING_ATTRIBUTES[i]) > 0 &&
            keep_by_attribute(work, dataset, path, NAMING_ATTRIBUTES[i]) < 0)
            return -1;
    return keep_scales(work, dataset, path);
}

static int keep_members(chooser *work, hid_t group, const object_identity *identity,
                        const char *path)
{
    id_list *above = &work->open_groups;
    for (size_t i = 0; i < above->count; i++) {
        object_identity other;
        if (copy_identify(above->ids[i], &other, work->error) < 0)
            return -1;
        if (memcmp(&other, identity, sizeof other) == 0)
            return 0;
    }
    if (copy_keep(above, group, work->error) < 0)
        return -1;
    int status = each_link((chooser_at){work, path, -1}, keep_member);
    id_close(above->ids[--above->count]);
    return status;
}

/* Keeps what an object of the source's own file needs. */
static int keep_object(chooser *work, hid_t object, const char *path, bool is_whole)
{
    object_identity identity;
    if (copy_identify(object, &identity, work->error) < 0)
        return -1;
    if (identity.file_number != work->file_number)
        return 0;
    if (H5Iget_type(object) == H5I_DATASET)
        return is_whole ? keep_companions(work, object, path) : 0;
    if (H5Iget_type(object) != H5I_GROUP)
        return 0;
    return is_whole ? keep_members(work, object, &identity, path)
                    : each_link((chooser_at){work, path, -1}, keep_if_type);
}

static int keep_one(chooser *work, const char *path, bool is_whole, bool opens)
{
    bool is_new = !map_get(work->kept, path, strlen(path));
    kept_path *kept = add_path(work, path);
    if (!kept)
        return -1;
    opens &= is_new || (is_whole && !kept->is_whole);
    kept->is_whole |= is_whole;
    hid_t object;
    if (!opens)
        return 0;
    if (tree_follow(work->job, &work->source, work->source.file, *path ? path : "/", &object,
                    work->error) < 0)
        return error_wrap(work->error, "%s", path);
    int status = keep_object(work, object, path, is_whole);
    id_close(object);
    return status;
}

/* `rest` is what follows the link in the path that is sought. */
static int keep_target(chooser *work, const char *link, size_t size, const char *rest,
                       unsigned hops, bool *found)
{
    char *target = calloc(size + strlen(rest) + 1, 1);
    if (!target)
        return error_no_memory(work->error);
    int status = 0;
    if (H5Lget_val(work->source.file, link, target, size, H5P_DEFAULT) < 0)
        status = error_from_hdf5(work->error, "cannot read the link %s", link);
    memcpy(target + strlen(target), rest, strlen(rest) + 1);
    if (status == 0 && hops < MOST_SOFT_LINKS)
        status = keep_from(work, link, group_length(link, strlen(link)), target, hops + 1, found);
    free(target);
    return status;
}

/* The length of the part of the path whose links are there, as far as the first that stays a link.
 * `link` is the last of them. */
static int trace(chooser *work, char *path, size_t *length, H5L_info2_t *link)
{
    *link = (H5L_info2_t){.type = H5L_TYPE_HARD};
    for (*length = 0; path[*length];) {
        size_t end = *length + 1 + strcspn(path + *length + 1, "/");
        char next = path[end];
        hid_t target = 0;
        path[end] = '\0';
        bool exists = H5Lget_info2(work->source.file, path, link, H5P_DEFAULT) >= 0;
        bool is_soft = exists && link->type != H5L_TYPE_HARD,
             is_plain = work->job->layout->is_plain;
        if (is_soft && is_plain &&
            tree_follow(work->job, &work->source, work->source.file, path, &target, work->error) <
                0)
            return error_wrap(work->error, "%s", path);
        id_close(target);
        path[end] = next;
        *length = exists ? end : *length;
        if (!exists || is_plain)
            link->type = H5L_TYPE_HARD;
        if (!exists || link->type != H5L_TYPE_HARD)
            break;
    }
    return 0;
}

/* Keeps the path, if it is there, with the groups above it and all that it needs. */
static int keep(chooser *work, const char *path, unsigned hops, bool *found)
{
    H5L_info2_t link;
    size_t length;
    char *part = text_format(work->error, "%s", path);
    int status = part ? trace(work, part, &length, &link) : -1;
    bool stays_link = status == 0 && link.type != H5L_TYPE_HARD;
    *found = stays_link || (status == 0 && !path[length]);
    if (stays_link && link.type == H5L_TYPE_SOFT) {
        part[length] = '\0';
        status = keep_target(work, part, link.u.val_size, path + length, hops, found);
        *found |= !path[length];
    }
    for (size_t end = 0; status == 0 && *found && end <= length; end++) {
        if (path[end] != '/' && path[end])
            continue;
        memcpy(part, path, end);
        part[end] = '\0';
        status = keep_one(work, part, end == length, end < length || !stays_link);
    }
    free(part);
    return status;
}

typedef struct suggestions {
    const char *name;
    name_list alike;
    name_list all;
} suggestions;

static herr_t suggest(hid_t file, const char *path, const H5O_info2_t *info, void *context)
{
    (void)file;
    suggestions *found = context;
    if (info->type != H5O_TYPE_DATASET)
        return H5_ITER_CONT;
    name_list_add(&found->all, path);
    if (ascii_casecmp(kv_last_name(path), found->name) == 0)
        name_list_add(&found->alike, path);
    return H5_ITER_CONT;
}

static int refuse_unknown(const chooser *work, const char *name)
{
    suggestions found = {.name = kv_last_name(name)};
    H5Ovisit3(work->source.file, H5_INDEX_NAME, H5_ITER_INC, suggest, &found, H5O_INFO_BASIC);
    const name_list *shown = found.alike.count ? &found.alike : &found.all;
    return error_set(work->error, ERROR_NOT_FOUND, "no variable is named %s; it has %s", name,
                     shown->count ? shown->text : "none");
}

static int keep_given(chooser *work, const char *name)
{
    const char *last = kv_last_name(name);
    char *renamed =
        text_format(work->error, "%.*s%s%s", (int)(last - name), name, NON_COORDINATE_PREFIX, last);
    bool found = false, is_renamed = false;
    bool failed = !renamed || keep_from(work, "", 0, name, 0, &found) < 0 ||
                  keep_from(work, "", 0, renamed, 0, &is_renamed) < 0;
    free(renamed);
    return failed ? -1 : found || is_renamed ? 0 : refuse_unknown(work, name);
}

int variables_choose(const convert_job *job, error_report *error)
{
    variable_choice *choice = &job->layout->variables;
    chooser work = {job, {.name = job->source_names[0]}, .kept = &choice->kept, .error = error};
    object_identity root;
    if (!choice->names)
        return 0;
    if (source_file_open(work.source.name, job->source_access_list, &work.source.file, error) < 0)
        return -1;
    int status = copy_identify(work.source.file, &root, error);
    work.file_number = status < 0 ? 0 : root.file_number;
    for (const char *rest = choice->names; status == 0 && *(rest += strspn(rest, ", "));) {
        size_t length = strcspn(rest, ",");
        while (rest[length - 1] == ' ')
            length--;
        char *name = text_format(error, "%.*s", (int)length, rest);
        status = name ? keep_given(&work, name) : -1;
        free(name);
        rest += length;
    }
    free(work.open_groups.ids);
    source_file_close(work.source.file);
    return status < 0 ? error_wrap(error, "%s", work.source.name) : 0;
}

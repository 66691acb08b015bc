#include "job/axes.h"

#include "core/name_list.h"
#include "storage/model/dimension/dimension.h"
#include "vol/core/handle.h"
#include "vol/core/id.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <string.h>

static const char *base_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

static bool is_named(const source_dataset *scale, const char *dimension)
{
    return scale &&
           strcmp(*dimension == '/' ? scale->path : base_name(scale->path), dimension) == 0;
}

bool source_is_scalar_named(const source_dataset *dataset, const char *dimension)
{
    return dataset->whole.rank == 0 && is_named(dataset, dimension);
}

int axis_netcdf_id(hid_t start, const char *path, const char *attribute, unsigned index)
{
    if (H5Aexists_by_name(start, path, attribute, H5P_DEFAULT) <= 0)
        return -1;
    int ids[MAX_RANK];
    hid_t id = H5Aopen_by_name(start, path, attribute, H5P_DEFAULT, H5P_DEFAULT);
    hid_t space = H5Aget_space(id);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    bool is_read = count > index && count <= MAX_RANK && H5Aread(id, H5T_NATIVE_INT, ids) >= 0;
    id_close(space);
    id_close(id);
    return is_read ? ids[index] : -1;
}

/* A coordinate of several axes is a scale, so it can have none attached. */
static const source_dataset *scale_by_netcdf_id(const convert_source *source, hid_t dataset,
                                                unsigned axis)
{
    int id = axis_netcdf_id(dataset, ".", NETCDF_AXES, axis);
    for (size_t i = 0; id >= 0 && i < source->count; i++) {
        const char *path = source->datasets[i].path;
        if (H5Aexists_by_name(source->file, path, SCALE_CLASS, H5P_DEFAULT) > 0 &&
            axis_netcdf_id(source->file, path, NETCDF_ID, 0) == id)
            return &source->datasets[i];
    }
    return NULL;
}

typedef struct scale_search {
    const convert_source *source;
    const char *dimension; /* NULL for the first scale, if it fits */
    hsize_t length;
    const source_dataset *found;
} scale_search;

static bool scale_fits(hid_t scale, hsize_t length)
{
    hsize_t extent[MAX_RANK], maximum[MAX_RANK];
    hid_t space = H5Dget_space(scale);
    bool fits = H5Sget_simple_extent_dims(space, extent, maximum) > 0 &&
                (extent[0] == length || maximum[0] == H5S_UNLIMITED);
    id_close(space);
    return fits;
}

static herr_t consider_scale(hid_t dataset, unsigned axis, hid_t scale, void *context)
{
    (void)dataset, (void)axis;
    scale_search *search = context;
    const source_dataset *found = source_find(search->source, scale);
    if (search->dimension ? is_named(found, search->dimension) : scale_fits(scale, search->length))
        search->found = found;
    return search->found || !search->dimension;
}

static const source_dataset *find_scale(scale_search search, hid_t dataset, unsigned axis)
{
    if (axis == 0 && H5DSis_scale(dataset) > 0)
        consider_scale(dataset, 0, dataset, &search);
    else if (H5DSget_num_scales(dataset, axis) > 0)
        H5DSiterate_scales(dataset, axis, NULL, consider_scale, &search);
    else
        search.found = scale_by_netcdf_id(search.source, dataset, axis);
    return !search.dimension || is_named(search.found, search.dimension) ? search.found : NULL;
}

/* Finds the usual scale, which is its axis's only one and has its length. The high-level library
 * would read the list anew and open the scale for each axis, which in a join of small files is a
 * third of the work. */
static void find_sole_scales(const convert_source *source, hid_t dataset, int rank,
                             const hsize_t *extent, const source_dataset **scales)
{
    hvl_t lists[MAX_RANK];
    object_identity identity;
    if (H5Aexists(dataset, SCALES_ATTACHED) <= 0 ||
        copy_identify(dataset, &identity, ERROR_IGNORED) < 0)
        return;
    hid_t id = H5Aopen(dataset, SCALES_ATTACHED, H5P_DEFAULT), space = H5Aget_space(id);
    hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ), stored = H5Aget_type(id);
    if (H5Tequal(type, stored) > 0 && H5Sget_simple_extent_npoints(space) == rank &&
        H5Aread(id, type, lists) >= 0) {
        for (int axis = 0; axis < rank; axis++) {
            if (lists[axis].len != 1)
                continue;
            identity.token = token_to_hdf5(*(hobj_ref_t *)lists[axis].p);
            const source_dataset *scale = map_get(&source->by_identity, &identity, sizeof identity);
            if (scale && scale->whole.rank > 0 && scale->whole.shape[0] == extent[axis])
                scales[axis] = scale;
        }
        H5Treclaim(type, space, H5P_DEFAULT, lists);
    }
    id_close(stored);
    id_close(type);
    id_close(space);
    id_close(id);
}

static void invent(const source_dataset *dataset, unsigned axis, hsize_t length, bool grows,
                   axis_name *name)
{
    name->is_invented = true;
    if (!grows || !dataset) {
        snprintf(name->text, sizeof name->text, "dim_%llu", (unsigned long long)length);
        return;
    }
    snprintf(name->text, sizeof name->text, "%s_dim_%u", dataset->path + 1, axis);
    for (char *slash = name->text; (slash = strchr(slash, '/'));)
        *slash = '_';
}

static void make_unique(axis_name *names, unsigned axis)
{
    char *text = names[axis].text;
    for (unsigned other = 0; other < axis; other++)
        if (strcmp(names[other].text, text) == 0)
            snprintf(text + strlen(text), sizeof names->text - strlen(text), "_%u", axis);
}

static const json *stored_names(hid_t dataset)
{
    const vol_handle *handle = handle_of_id(dataset);
    return handle && handle->tag == HANDLE_STORE ? dimension_stored_names(handle->object) : NULL;
}

unsigned source_axis_names(const convert_source *source, hid_t dataset, axis_name names[MAX_RANK])
{
    hsize_t extent[MAX_RANK], maximum[MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(space, extent, maximum);
    id_close(space);
    const json *stored = json_first(stored_names(dataset));
    const source_dataset *sole[MAX_RANK] = {0};
    find_sole_scales(source, dataset, rank, extent, sole);
    for (int axis = 0; axis < rank; axis++, stored = json_next(stored)) {
        axis_name *name = &names[axis];
        *name = (axis_name){.scale = sole[axis], .has_one_scale = sole[axis]};
        if (!name->scale)
            name->scale = find_scale((scale_search){source, .length = extent[axis]}, dataset, axis);
        if (name->scale)
            snprintf(name->text, sizeof name->text, "%s", base_name(name->scale->path));
        else if (H5DSget_label(dataset, axis, name->text, sizeof name->text) <= 0)
            invent(source_find(source, dataset), axis, extent[axis], maximum[axis] != extent[axis],
                   name);
        /* NCZarr gives the path of a scale. */
        if (json_text(stored) && *json_text(stored) != '/')
            snprintf(name->text, sizeof name->text, "%s", json_text(stored));
        make_unique(names, axis);
    }
    return rank < 0 ? 0 : (unsigned)rank;
}

bool source_axis_answers_to(const convert_source *source, hid_t dataset, unsigned axis,
                            const axis_name *name, const char *dimension)
{
    char label[sizeof name->text] = "";
    if (strcmp(name->text, dimension) == 0 || is_named(name->scale, dimension))
        return true;
    if (!name->has_one_scale && H5DSget_num_scales(dataset, axis) > (name->scale ? 1 : 0) &&
        find_scale((scale_search){source, dimension, 0, NULL}, dataset, axis))
        return true;
    return H5DSget_label(dataset, axis, label, sizeof label) > 0 && strcmp(label, dimension) == 0;
}

int source_lacks_dimension(const convert_source *source, const char *dimension, error_report *error)
{
    name_list known = {0};
    for (size_t i = 0; i < source->count && !known.is_cut; i++) {
        axis_name names[MAX_RANK];
        hid_t id = H5Dopen2(source->file, source->datasets[i].path, H5P_DEFAULT);
        unsigned rank = source_axis_names(source, id, names);
        for (unsigned axis = 0; axis < rank; axis++)
            name_list_add(&known, names[axis].text);
        id_close(id);
    }
    return error_set(error, ERROR_INVALID, "no dimension is named %s; it has %s", dimension,
                     known.count ? known.text : "none");
}

static int find_join_axis(convert_source *source, source_dataset *dataset, const char *dimension,
                          error_report *error)
{
    hid_t id = H5Dopen2(source->file, dataset->path, H5P_DEFAULT);
    if (id < 0)
        return error_from_hdf5(error, "cannot open %s", dataset->path);
    axis_name names[MAX_RANK];
    unsigned rank = source_axis_names(source, id, names);
    int status = 0;
    for (unsigned axis = 0; axis < rank; axis++) {
        if (!source_axis_answers_to(source, id, axis, &names[axis], dimension))
            continue;
        if (dataset->join_axis != NO_AXIS)
            status = error_set(error, ERROR_INVALID, "%s has the dimension %s twice", dataset->path,
                               dimension);
        dataset->join_axis = (int)axis;
        source->joins_by_place |= names[axis].is_invented;
    }
    id_close(id);
    return status;
}

/* Where the two do not hold the same datasets, the join is refused later. */
static void take_join_axis(const convert_source *first, size_t index, source_dataset *dataset)
{
    for (size_t i = 0; i < first->count; i++) {
        const source_dataset *model = &first->datasets[(index + i) % first->count];
        if (strcmp(model->path, dataset->path) != 0)
            continue;
        if (model->join_axis < (int)dataset->whole.rank)
            dataset->join_axis = model->join_axis;
        return;
    }
}

int source_find_join_axes(const convert_job *job, convert_source *source, error_report *error)
{
    const char *dimension = job->join_dimension;
    bool found = false;
    for (size_t i = 0; i < source->count; i++) {
        source_dataset *dataset = &source->datasets[i];
        if (source != &job->first && job->first.joins_by_place)
            take_join_axis(&job->first, i, dataset);
        else if (find_join_axis(source, dataset, dimension, error) < 0)
            return -1;
        if (dataset->join_axis == NO_AXIS)
            continue;
        found = true;
        /* netCDF's variables on an unlimited dimension may stop short of its end. */
        if (dataset->whole.shape[dataset->join_axis] > source->join_length)
            source->join_length = dataset->whole.shape[dataset->join_axis];
    }
    for (size_t i = 0; i < source->count && !found; i++)
        found = source->is_one_step = source_is_scalar_named(&source->datasets[i], dimension);
    source->join_length += source->is_one_step;
    return found ? 0 : source_lacks_dimension(source, dimension, error);
}

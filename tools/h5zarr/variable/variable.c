/* Describing the reference's variables. */
#include "variable/variable.h"

#include "job/axes.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int describe_axes(const convert_source *reference, hid_t id, join_variable *variable,
                         error_report *error)
{
    axis_name names[MAX_RANK];
    unsigned rank = variable->own.is_placeholder ? 0 : source_axis_names(reference, id, names);
    for (unsigned axis = 0; axis < rank; axis++) {
        join_variable *dimension = names[axis].scale ? names[axis].scale->variable : NULL;
        if (rank > 1 && !names[axis].is_invented &&
            !(variable->axes[axis] = text_format(error, "%s", names[axis].text)))
            return -1;
        if (!dimension)
            continue;
        dimension->is_coordinate = true;
        if (axis + 1 == rank && variable->own.text.size == 1 &&
            (int)axis != variable->dataset->join_axis)
            variable->string_length = dimension;
        else
            dimension->has_other_use = true;
    }
    return 0;
}

static int describe(const convert_source *reference, join_variable *variable,
                    byte_buffer *coordinates, error_report *error)
{
    const source_dataset *dataset = variable->dataset;
    hid_t id = H5Dopen2(reference->file, dataset->path, H5P_DEFAULT), type = 0;
    int status = -1;
    if (id < 0 || (type = H5Dget_type(id)) < 0 || (variable->type = H5Tcopy(type)) < 0) {
        report_take(error, "cannot open it");
        goto done;
    }
    if (cf_encoding_read(id, NULL, &variable->own, error) < 0 ||
        cf_attribute_add_words(id, "coordinates", coordinates, error) < 0)
        goto done;
    variable->is_left_out = variable->own.is_placeholder;
    status = describe_axes(reference, id, variable, error);
done:
    id_close(type);
    id_close(id);
    return status < 0 ? error_wrap(error, "%s: %s", reference->name, dataset->path) : 0;
}

static bool is_bounds_of(const join_variable *bounds, const join_variable *parent)
{
    if (!parent->own.bounds || bounds->own.bounds)
        return false;
    const char *path = bounds->dataset->path, *name = strrchr(path, '/') + 1;
    size_t group = (size_t)(name - path);
    return cf_is_bounded_by(&parent->own, path) ||
           (cf_is_bounded_by(&parent->own, name) &&
            strncmp(parent->dataset->path, path, group) == 0 &&
            !strchr(parent->dataset->path + group, '/'));
}

/* What only the other variables can tell of it. */
static int relate(const convert_source *reference, join_variable *variable,
                  const byte_buffer *coordinates, error_report *error)
{
    const source_dataset *dataset = variable->dataset;
    join_variable *dimension = variable->string_length;
    variable->is_coordinate |= cf_words_include(coordinates, strrchr(dataset->path, '/') + 1);
    if (dimension && dimension->own.is_placeholder && !dimension->has_other_use &&
        dataset->whole.shape[dataset->whole.rank - 1] > 0)
        dimension->width = MAX(dimension->width, dataset->whole.shape[dataset->whole.rank - 1]);
    else
        variable->string_length = NULL;
    for (size_t i = 0; i < reference->count && !variable->parent; i++)
        if (is_bounds_of(variable, reference->datasets[i].variable))
            variable->parent = reference->datasets[i].variable;
    hid_t id = variable->parent ? H5Dopen2(reference->file, dataset->path, H5P_DEFAULT) : 0;
    int status = id ? cf_encoding_read(id, &variable->parent->own, &variable->own, error) : 0;
    id_close(id);
    variable->encoding = variable->own;
    return status < 0 ? error_wrap(error, "%s: %s", reference->name, dataset->path) : 0;
}

int variables_describe(convert_source *reference, join_variable *variables, error_report *error)
{
    byte_buffer coordinates = {0};
    for (size_t i = 0; i < reference->count; i++) {
        variables[i].dataset = &reference->datasets[i];
        reference->datasets[i].variable = &variables[i];
    }
    int status = cf_attribute_add_words(reference->file, "coordinates", &coordinates, error);
    for (size_t i = 0; i < reference->count && status == 0; i++)
        status = describe(reference, &variables[i], &coordinates, error);
    for (size_t i = 0; i < reference->count && status == 0; i++)
        status = relate(reference, &variables[i], &coordinates, error);
    buffer_free(&coordinates);
    return status;
}

void variable_free(join_variable *variable)
{
    id_close(variable->type);
    for (unsigned axis = 0; axis < MAX_RANK; axis++)
        free(variable->axes[axis]);
}

void variable_update_type(join_variable *variable)
{
    hid_t type = cf_new_type(&variable->own, &variable->encoding);
    if (type <= 0)
        return;
    id_close(variable->type);
    variable->type = type;
    variable->is_recoded = true;
    variable->dataset->element_size = H5Tget_size(type);
}

int variable_buffer_init(const join_variable *variable, block_buffer *buffer, error_report *error)
{
    *buffer = (block_buffer){.type_id = H5Tcopy(variable->type)};
    buffer->type = type_from_hdf5(buffer->type_id, error);
    return buffer->type ? 0 : -1;
}

/* Keeps an array's "fill_value" at its _FillValue, since GDAL masks by it, as xarray does in
 * Zarr 2.
 *
 * A missing chunk reads as "fill_value" in every reader. So that changes only where no element
 * changes with it: in a new dataset that HDF5 would not fill, or while no chunk is missing. In the
 * second case the dataset's own fill value comes back before it is resized. */
#include "storage/model/format/fill.h"
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/edit/edit.h"
#include "storage/model/format/layout.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"

#include <string.h>

/* One element, and whether Zarr 2's null stands for it. */
typedef struct fill_choice {
    byte_buffer element;
    bool is_null;
} fill_choice;

static bool can_follow(const model_object *dataset)
{
    const zarr_array *array = dataset_metadata(dataset);
    return array && !array->unsupported && dataset->form == FORM_NODE && !dataset->is_newer &&
           !dataset->dataset->is_foreign && dataset->dataset->element_axes == 0;
}

static byte_view own_fill(const dataset_state *state)
{
    return buffer_view(state->own_fill.size ? &state->own_fill : &state->metadata->fill);
}

/* A number of any type counts as the array's nearest, as in netCDF4-python and xarray. */
static int convert_number(const model_attribute *attribute, const zarr_array *array,
                          byte_buffer *element, error_report *error)
{
    json *value = NULL;
    if (attribute_to_json(attribute, &value, NULL, error) < 0)
        return -1;
    if (json_kind_of(value) == JSON_OBJECT && type_complex_part(attribute->type)) {
        json *parts = json_with_item(json_new_array(), json_detach(value, "r"));
        parts = json_with_item(parts, json_detach(value, "i"));
        json_free(value);
        if (!(value = parts))
            return error_no_memory(error);
    }
    int status = zarr_fill_parse(&array->type, array->format, value, element, error);
    json_free(value);
    if (status < 0)
        buffer_free(element);
    return status < 0 && error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

/* Leaves the element with no data unless the dataset has a _FillValue that it can hold. */
static int read_attribute(const model_object *dataset, byte_buffer *element, error_report *error)
{
    const zarr_array *array = dataset->dataset->metadata;
    const model_attribute *attribute = attribute_set_get(&dataset->attributes, FILL_VALUE);
    if (!attribute || attribute->is_synthetic || attribute_element_count(attribute) != 1)
        return 0;
    const model_type *type = attribute->type;
    if (type_equal(type, dataset->type))
        return buffer_append(element, attribute->values.bytes.data, attribute->values.bytes.size,
                             error);
    bool is_number =
        type->kind <= TYPE_COMPLEX || type->kind == TYPE_ENUM || type_complex_part(type);
    return is_number && array->type.kind <= ZARR_COMPLEX
               ? convert_number(attribute, array, element, error)
               : 0;
}

/* With no _FillValue, netCDF's default gives way to null in Zarr 2, or xarray would turn every
 * integer into a float. Zarr 3 has no null, so there it is given to no-fill variables too, such as
 * nccopy's, or GDAL would mask their zeros. */
static int choose(const model_object *dataset, fill_choice *choice, error_report *error)
{
    const zarr_array *array = dataset->dataset->metadata;
    byte_view own = own_fill(dataset->dataset);
    uint8_t usual[sizeof(uint64_t)];
    if (read_attribute(dataset, &choice->element, error) < 0)
        return -1;
    if (choice->element.data)
        return 0;
    byte_view netcdf_fill = fill_of_netcdf(&array->type, usual);
    if (netcdf_fill.size > 0 && layout_is_netcdf_without_fill(&dataset->properties) &&
        array->format == 3)
        own = netcdf_fill;
    bool is_usual = own.size > 0 && views_equal(own, netcdf_fill);
    choice->is_null = (array->format == 2 && is_usual) ||
                      layout_fill_is_null(array->format, &array->type, &dataset->properties, own);
    return choice->is_null ? value_append_zeros(&choice->element, own.size, error)
                           : buffer_append(&choice->element, own.data, own.size, error);
}

/* The dataset has no waiting writes, unless the element stays the same. */
static void set_fill(model_object *dataset, byte_view element, bool is_null)
{
    dataset_state *state = dataset->dataset;
    if (!views_equal(element, buffer_view(&state->metadata->fill))) {
        if (state->chunks)
            gather_drain(state->chunks);
        memcpy(state->metadata->fill.data, element.data, element.size);
        if (state->chunks)
            gather_adopt_fill(state->chunks);
    }
    state->metadata->fill_is_null = is_null;
    state->revision++;
    object_mark(dataset, CHANGED_FILL);
}

static int count_chunk(void *count, const uint64_t *position, uint64_t size, error_report *error)
{
    (void)position, (void)size, (void)error;
    ++*(uint64_t *)count;
    return 0;
}

static int check_complete(model_object *dataset, bool *is_complete, error_report *error)
{
    const dataset_state *state = dataset->dataset;
    uint64_t wanted = 1, stored = 0;
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        uint64_t length = state->shape[axis], chunk = state->metadata->chunk_shape[axis];
        wanted *= length / chunk + (length % chunk != 0);
    }
    /* A new dataset's place may hold what a crash left. */
    if (dataset->life != LIFE_NEW &&
        (dataset_open_chunks(dataset, error) < 0 ||
         gather_visit_chunks(state->chunks, count_chunk, &stored, error) < 0))
        return -1;
    *is_complete = stored == wanted;
    return 0;
}

/* Padding must go on reading as the fill value, and ranks could not agree on what is missing. */
static int displace(model_object *dataset, const fill_choice *choice, error_report *error)
{
    dataset_state *state = dataset->dataset;
    byte_view own = own_fill(state);
    bool is_complete = false;
    if (dataset->file->communicator ||
        memcmp(state->space.extent, state->shape, state->space.rank * sizeof(uint64_t)) != 0)
        return 0;
    if (check_complete(dataset, &is_complete, error) < 0 ||
        (is_complete && state->own_fill.size == 0 &&
         buffer_append(&state->own_fill, own.data, own.size, error) < 0))
        return -1;
    if (is_complete)
        set_fill(dataset, buffer_view(&choice->element), choice->is_null);
    return 0;
}

static int follow(model_object *dataset, bool is_finished, error_report *error)
{
    const zarr_array *array = dataset->dataset->metadata;
    byte_view current = buffer_view(&array->fill);
    fill_choice choice = {0};
    bool is_same = false;
    int status = -1;
    if (choose(dataset, &choice, error) < 0 ||
        fill_compare(array, buffer_view(&choice.element), current, &is_same, error) < 0)
        goto done;
    status = 0;
    if (is_same && choice.is_null != array->fill_is_null)
        set_fill(dataset, current, choice.is_null);
    if (is_same || array->type.size == 0)
        goto done;
    if (is_finished)
        status = displace(dataset, &choice, error);
    else if (dataset->life == LIFE_NEW && layout_never_fills(&dataset->properties))
        set_fill(dataset, buffer_view(&choice.element), choice.is_null);
done:
    buffer_free(&choice.element);
    return status;
}

int fill_note_attribute(model_object *object, error_report *error)
{
    if (!can_follow(object))
        return 0;
    object->dataset->fill_is_due = true;
    return follow(object, false, error);
}

static bool may_differ(const model_object *dataset)
{
    const attribute_set *set = &dataset->attributes;
    return dataset->file->format == 2 || dataset->dataset->own_fill.size > 0 ||
           layout_is_netcdf_without_fill(&dataset->properties) ||
           (set->is_loaded ? attribute_set_get(set, FILL_VALUE) != NULL
                           : json_get(object_stored_json(dataset).attributes, FILL_VALUE) != NULL);
}

int fill_settle(model_object *object, error_report *error)
{
    if (!object->dataset || !object->dataset->fill_is_due || object->life == LIFE_COMMITTING ||
        object->life == LIFE_FAILED)
        return 0;
    object->dataset->fill_is_due = false;
    if (!can_follow(object) || !may_differ(object) || !object_is_attached(object))
        return 0;
    return attributes_load(object, error) < 0 ? -1 : follow(object, true, error);
}

int fill_restore(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    const zarr_array *array = state->metadata;
    byte_view own = own_fill(state);
    bool is_complete = false;
    state->fill_is_due = true;
    if (state->own_fill.size == 0)
        return 0;
    if (check_complete(dataset, &is_complete, error) < 0)
        return -1;
    /* Other libraries remove a chunk that they have filled with "fill_value", which must then stay.
     */
    if (is_complete)
        set_fill(dataset, own,
                 layout_fill_is_null(array->format, &array->type, &dataset->properties, own));
    object_mark(dataset, CHANGED_FILL);
    buffer_free(&state->own_fill);
    return 0;
}

#include "convert/variable.h"

#include "codecs/box.h"
#include "convert/axes.h"
#include "convert/inflate.h"
#include "convert/survey.h"
#include "source/source.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

enum {
    SCAN_SIZE = 16 << 20,
    VARIABLE_SCAN_ELEMENTS = 1 << 14
};

static int describe(const convert_source *reference, join_variable *variable, error_report *error)
{
    const source_dataset *dataset = variable->dataset;
    axis_name names[MAX_RANK];
    hid_t id = H5Dopen2(reference->file, dataset->path, H5P_DEFAULT), type = 0;
    int status = -1;
    if (id < 0 || (type = H5Dget_type(id)) < 0 || (variable->type = H5Tcopy(type)) < 0) {
        report_take(error, "cannot open it");
        goto done;
    }
    if (cf_encoding_read(id, variable->parent ? &variable->parent->own : NULL, &variable->own,
                         error) < 0)
        goto done;
    variable->encoding = variable->own;
    variable->is_left_out = variable->own.is_placeholder;
    unsigned rank = dataset->whole.rank > 1 ? source_axis_names(reference, id, names) : 0;
    for (unsigned axis = 0; axis < rank; axis++)
        if (!names[axis].is_invented &&
            !(variable->axes[axis] = text_format(error, "%s", names[axis].text)))
            goto done;
    status = 0;
done:
    id_close(type);
    id_close(id);
    return status < 0 ? error_wrap(error, "%s: %s", reference->name, dataset->path) : 0;
}

static bool is_bounds_of(const join_variable *bounds, const join_variable *parent)
{
    const char *path = bounds->dataset->path, *name = strrchr(path, '/') + 1;
    size_t group = (size_t)(name - path);
    return bounds != parent && !bounds->own.bounds &&
           (cf_is_bounded_by(&parent->own, path) ||
            (cf_is_bounded_by(&parent->own, name) &&
             strncmp(parent->dataset->path, path, group) == 0 &&
             !strchr(parent->dataset->path + group, '/')));
}

int variables_describe(convert_source *reference, join_variable *variables, error_report *error)
{
    join_variable *end = variables + reference->count;
    for (size_t i = 0; i < reference->count; i++) {
        variables[i].dataset = &reference->datasets[i];
        reference->datasets[i].variable = &variables[i];
        if (describe(reference, &variables[i], error) < 0)
            return -1;
    }
    for (join_variable *parent = variables; parent < end; parent++)
        for (join_variable *bounds = variables; parent->own.bounds && bounds < end; bounds++) {
            if (!is_bounds_of(bounds, parent))
                continue;
            source_dataset *dataset = bounds->dataset;
            variable_free(bounds);
            *bounds = (join_variable){.dataset = dataset, .parent = parent};
            if (describe(reference, bounds, error) < 0)
                return -1;
        }
    return 0;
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

static int read_encoding(hid_t file, source_variable *opened, error_report *error)
{
    const join_variable *parent = opened->variable->parent;
    cf_encoding inherited;
    bool inherits = parent && H5Lexists(file, parent->dataset->path, H5P_DEFAULT) > 0;
    hid_t id = inherits ? H5Dopen2(file, parent->dataset->path, H5P_DEFAULT) : 0;
    int status = inherits ? cf_encoding_read(id, NULL, &inherited, error) : 0;
    id_close(id);
    return status < 0 ? -1
                      : cf_encoding_read(opened->id, inherits ? &inherited : NULL,
                                         &opened->encoding, error);
}

/* A store adds a suffix to a name that has two lengths in a group. */
static bool is_suffixed(const char *name, const char *base)
{
    size_t length = strlen(base);
    return strncmp(name, base, length) == 0 && name[length] == '_' &&
           !name[length + strspn(name + length, "_0123456789")];
}

static int match_axes(const convert_source *source, source_variable *opened, error_report *error)
{
    const join_variable *variable = opened->variable;
    unsigned rank = variable->dataset->whole.rank;
    axis_name names[MAX_RANK];
    bool is_taken[MAX_RANK] = {0};
    source_axis_names(source, opened->id, names);
    for (unsigned axis = 0; axis < rank; axis++) {
        const char *name = variable->axes[axis], *here = names[axis].text;
        unsigned found = 0;
        while (name && found < rank && strcmp(names[found].text, name) != 0)
            found++;
        /* xarray names the axis of a string's characters after its length. */
        bool is_characters = axis + 1 == rank && opened->encoding.text.size == 1;
        if (!name || (found == rank && (names[axis].is_invented || is_characters ||
                                        is_suffixed(name, here) || is_suffixed(here, name))))
            found = axis;
        if (found == rank)
            return error_set(error, ERROR_INVALID, "it lacks the dimension %s", name);
        if (is_taken[found])
            return error_set(error, ERROR_INVALID, "it has other dimensions");
        is_taken[found] = true;
        opened->axis_of[axis] = found;
        opened->is_transposed |= found != axis;
    }
    return 0;
}

static int match_shape(const dataset_block *stored, source_variable *opened, error_report *error)
{
    const source_dataset *reference = opened->variable->dataset;
    opened->whole.rank = reference->whole.rank;
    for (unsigned axis = 0; axis < reference->whole.rank; axis++) {
        unsigned long long length = stored->shape[opened->axis_of[axis]];
        unsigned long long expected = reference->whole.shape[axis];
        const char *name = opened->variable->axes[axis];
        opened->whole.shape[axis] = length;
        if ((int)axis == reference->join_axis || length == expected)
            continue;
        return name ? error_set(error, ERROR_INVALID, "%s has length %llu, not %llu", name, length,
                                expected)
                    : error_set(error, ERROR_INVALID, "axis %u has length %llu, not %llu", axis,
                                length, expected);
    }
    return 0;
}

int variable_open(const convert_job *job, const join_variable *variable,
                  const convert_source *source, bool matches_axes, source_variable *opened,
                  error_report *error)
{
    unsigned rank = variable->dataset->whole.rank;
    dataset_block stored;
    *opened = (source_variable){.job = job, .variable = variable, .source_name = source->name};
    if ((opened->id = H5Dopen2(source->file, variable->dataset->path, H5P_DEFAULT)) < 0)
        return error_from_hdf5(error, "cannot open it");
    if (block_of_dataset(opened->id, &stored, error) < 0 ||
        read_encoding(source->file, opened, error) < 0 ||
        cf_check_convertible(&opened->encoding, &variable->own, error) < 0)
        return -1;
    hid_t type = H5Dget_type(opened->id);
    opened->has_same_type = H5Tequal(type, variable->type) > 0;
    id_close(type);
    /* xarray and --plain store an enum as its integers. A join would lose its names. */
    bool loses_names = opened->encoding.is_enum && job->join->purpose == JOIN_CREATES;
    if (!opened->has_same_type &&
        (variable->own.kind == CF_OTHER || variable->own.is_enum || loses_names))
        return error_set(error, ERROR_INVALID, "it has another type");
    opened->is_spelt =
        opened->encoding.text.size == 1 && stored.rank == rank + 1 && stored.shape[rank] > 0;
    if (opened->is_spelt)
        opened->encoding.text.size = stored.shape[rank];
    else if (stored.rank != rank)
        return error_set(error, ERROR_INVALID, "it has other dimensions");
    for (unsigned axis = 0; axis < rank; axis++)
        opened->axis_of[axis] = axis;
    if (matches_axes && rank > 1 && match_axes(source, opened, error) < 0)
        return -1;
    return match_shape(&stored, opened, error);
}

bool variable_is_plain(const source_variable *opened)
{
    return opened->has_same_type && !opened->is_transposed && !opened->is_spelt &&
           cf_needs_no_recoding(&opened->encoding, &opened->variable->encoding);
}

static int read_stored(const source_variable *opened, bool may_inflate, const block_buffer *stored,
                       error_report *error)
{
    const placed_dataset from = {.id = opened->id};
    if (!may_inflate || type_is_variable(stored->type))
        return source_read(&from, &stored->block, stored, error);
    inflate_queue queue = {.into = stored};
    int status = inflate_read(&queue, opened->source_name, &from, &stored->block, error);
    if (status == 0)
        status = inflate_finish(&queue, error);
    inflate_free(&queue);
    return status;
}

/* Moves elements, which are in the source's order, to their places. The buffer then owns what they
 * point to. */
static void deliver(const source_variable *opened, const block_buffer *from,
                    const dataset_block *part, const block_buffer *into)
{
    chunk_form box = {.rank = part->rank, .element_size = into->type->size};
    size_t stored[MAX_RANK], from_strides[MAX_RANK], to_strides[MAX_RANK], offset = 0;
    size_t from_stride = box.element_size, to_stride = box.element_size;
    for (unsigned axis = box.rank; axis-- > 0;) {
        stored[axis] = from_stride;
        to_strides[axis] = to_stride;
        offset += (part->start[axis] - into->block.start[axis]) * to_stride;
        from_stride *= from->block.shape[axis];
        to_stride *= into->block.shape[axis];
    }
    for (unsigned axis = 0; axis < box.rank; axis++) {
        box.shape[axis] = part->shape[axis];
        from_strides[axis] = stored[opened->axis_of[axis]];
    }
    box_copy(&box, (uint8_t *)into->elements + offset, to_strides, from->elements, from_strides);
    if (type_is_variable(into->type))
        memset(from->elements, 0, from_stride);
}

int variable_read(source_variable *opened, const hsize_t *origin, const dataset_block *part,
                  bool may_inflate, const block_buffer *into, error_report *error)
{
    const cf_encoding *to = &opened->variable->encoding;
    dataset_block block = {.rank = part->rank};
    for (unsigned axis = 0; axis < part->rank; axis++) {
        block.start[opened->axis_of[axis]] = part->start[axis] - origin[axis];
        block.shape[opened->axis_of[axis]] = part->shape[axis];
    }
    dataset_block spelt = block;
    if (opened->is_spelt)
        spelt.shape[spelt.rank++] = opened->encoding.text.size;
    bool recodes =
        !opened->has_same_type || opened->is_spelt || !cf_needs_no_recoding(&opened->encoding, to);
    block_buffer stored, recoded = {0};
    int status = -1;
    opened->misfit = CF_FITS;
    if (block_buffer_init(&stored, opened->id, error) < 0 ||
        block_buffer_reset(&stored, &spelt, error) < 0 ||
        read_stored(opened, may_inflate, &stored, error) < 0)
        goto done;
    if (recodes && (variable_buffer_init(opened->variable, &recoded, error) < 0 ||
                    block_buffer_reset(&recoded, &block, error) < 0 ||
                    cf_recode(&opened->encoding, stored.elements, block_elements(&block), to,
                              recoded.elements, &opened->misfit, error) < 0))
        goto done;
    deliver(opened, recodes ? &recoded : &stored, part, into);
    status = 0;
done:
    block_buffer_free(&stored);
    block_buffer_free(&recoded);
    return status;
}

typedef struct variable_walk {
    source_variable *opened;
    placed_dataset expected;
    block_buffer expected_values;
} variable_walk;

static int scan_block(void *context, const block_buffer *buffer, error_report *error)
{
    variable_walk *walk = context;
    return variable_read(walk->opened, walk->expected.origin, &buffer->block, !walk->expected.id,
                         buffer, error);
}

static int compare_block(void *context, const block_buffer *buffer, error_report *error)
{
    variable_walk *walk = context;
    block_buffer *expected = &walk->expected_values;
    if (walk->expected.id && (block_buffer_reset(expected, &buffer->block, error) < 0 ||
                              source_read(&walk->expected, &buffer->block, expected, error) < 0 ||
                              blocks_compare(walk->opened->variable, buffer, expected, error) < 0))
        return -1;
    return convert_check_interrupt(error);
}

int variable_scan(source_variable *opened, hid_t expected, error_report *error)
{
    variable_walk walk = {opened, .expected.id = expected};
    block_buffer values = {0};
    int status = -1;
    if (block_elements(&opened->whole) == 0)
        return 0;
    if (variable_buffer_init(opened->variable, &values, error) < 0 ||
        variable_buffer_init(opened->variable, &walk.expected_values, error) < 0)
        goto done;
    dataset_block chunk = block_of_chunk(opened->id, &opened->whole), block = chunk;
    for (unsigned axis = 0; axis < block.rank; axis++)
        block.shape[axis] = chunk.shape[opened->axis_of[axis]];
    block_widen(&block, opened->whole.shape,
                type_is_variable(values.type) ? VARIABLE_SCAN_ELEMENTS
                                              : SCAN_SIZE / values.type->size);
    status = block_walk_run(&(block_walk){.region = opened->whole,
                                          .shape = block.shape,
                                          .buffer = &values,
                                          .read = scan_block,
                                          .use = compare_block,
                                          .context = &walk},
                            error);
done:
    block_buffer_free(&values);
    block_buffer_free(&walk.expected_values);
    return status;
}

/* Matching a source's variable with the reference's: its encoding, type and axes. */
#include "job/axes.h"
#include "variable/parts.h"

#include <string.h>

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

static int refuse_dimensions(error_report *error)
{
    return error_set(error, ERROR_INVALID, "it has other dimensions");
}

unsigned variable_matched_rank(const source_variable *opened)
{
    return opened->whole.rank - opened->is_repeated - opened->to_characters;
}

/* Decides whether strings change their form, and matches the other axes by their places. */
static int match_places(const dataset_block *stored, source_variable *opened, error_report *error)
{
    const join_variable *variable = opened->variable;
    const dataset_block *whole = &variable->dataset->whole;
    unsigned rank = whole->rank - opened->is_repeated;
    hsize_t width = stored->rank > 0 ? stored->shape[stored->rank - 1] : 0;
    opened->whole.rank = whole->rank;
    opened->to_characters = variable->string_length && opened->encoding.kind == CF_TEXT &&
                            (stored->rank != rank || width != whole->shape[whole->rank - 1]);
    rank = variable_matched_rank(opened);
    opened->from_characters =
        opened->encoding.text.size == 1 && stored->rank == rank + 1 && width > 0;
    if (opened->from_characters)
        opened->encoding.text.size = width;
    else if (stored->rank != rank)
        return refuse_dimensions(error);
    for (int axis = 0, next = 0; axis < (int)whole->rank; axis++) {
        bool is_lacking = opened->is_repeated && axis == variable->dataset->join_axis;
        opened->axis_of[axis] = is_lacking || next == (int)rank ? NO_AXIS : next++;
    }
    return 0;
}

static int match_names(const convert_source *source, source_variable *opened, error_report *error)
{
    const join_variable *variable = opened->variable;
    int rank = (int)variable_matched_rank(opened);
    axis_name names[MAX_RANK];
    bool is_taken[MAX_RANK] = {0};
    source_axis_names(source, opened->id, names);
    for (unsigned axis = 0; axis < opened->whole.rank; axis++) {
        int place = opened->axis_of[axis], found = 0;
        if (place == NO_AXIS)
            continue;
        const char *name = variable->axes[axis], *here = names[place].text;
        while (name && found < rank && strcmp(names[found].text, name) != 0)
            found++;
        /* xarray names the axis of a string's characters after its length. */
        bool is_characters = place + 1 == rank && opened->encoding.text.size == 1;
        if (!name || (found == rank && (names[place].is_invented || is_characters ||
                                        is_suffixed(name, here) || is_suffixed(here, name))))
            found = place;
        if (found == rank)
            return error_set(error, ERROR_INVALID, "it lacks the dimension %s", name);
        if (is_taken[found])
            return refuse_dimensions(error);
        is_taken[found] = true;
        opened->axis_of[axis] = found;
        opened->is_transposed |= found != place;
    }
    return 0;
}

static int match_shape(const dataset_block *stored, source_variable *opened, error_report *error)
{
    const source_dataset *reference = opened->variable->dataset;
    for (int axis = 0; axis < (int)reference->whole.rank; axis++) {
        bool is_joined = axis == reference->join_axis;
        unsigned long long expected = reference->whole.shape[axis];
        unsigned long long length = is_joined ? 1 : expected;
        const char *name = opened->variable->axes[axis];
        if (opened->axis_of[axis] != NO_AXIS)
            length = stored->shape[opened->axis_of[axis]];
        opened->whole.shape[axis] = length;
        if (is_joined || length == expected)
            continue;
        return name ? error_set(error, ERROR_INVALID, "%s has length %llu, not %llu", name, length,
                                expected)
                    : error_set(error, ERROR_INVALID, "axis %d has length %llu, not %llu", axis,
                                length, expected);
    }
    return 0;
}

static int match_type(source_variable *opened, error_report *error)
{
    const cf_encoding *own = &opened->variable->own;
    hid_t type = H5Dget_type(opened->id);
    opened->has_same_type = H5Tequal(type, opened->variable->type) > 0;
    id_close(type);
    /* xarray and --plain store an enum as its integers. A join would lose its names. */
    bool loses_names = opened->encoding.is_enum && opened->job->join->purpose == JOIN_CREATES;
    if (!opened->has_same_type && (own->kind == CF_OTHER || own->is_enum || loses_names))
        return error_set(error, ERROR_INVALID, "it has another type");
    return 0;
}

int variable_open(const convert_job *job, const join_variable *variable,
                  const convert_source *source, bool matches_axes, source_variable *opened,
                  error_report *error)
{
    const source_dataset *reference = variable->dataset;
    dataset_block stored;
    *opened = (source_variable){.job = job, .variable = variable, .source_name = source->name};
    if ((opened->id = H5Dopen2(source->file, reference->path, H5P_DEFAULT)) < 0)
        return error_from_hdf5(error, "cannot open it");
    if (block_of_dataset(opened->id, &stored, error) < 0 ||
        read_encoding(source->file, opened, error) < 0 ||
        cf_check_convertible(&opened->encoding, &variable->own, error) < 0 ||
        match_type(opened, error) < 0)
        return -1;
    const source_dataset *listed = matches_axes ? source_find(source, opened->id) : NULL;
    opened->is_repeated =
        reference->join_axis != NO_AXIS &&
        (listed ? listed->join_axis == NO_AXIS : stored.rank < reference->whole.rank);
    if (match_places(&stored, opened, error) < 0 ||
        (matches_axes && reference->whole.rank > 1 && match_names(source, opened, error) < 0))
        return -1;
    return match_shape(&stored, opened, error);
}

bool variable_needs_recoding(const source_variable *opened)
{
    return !opened->has_same_type || variable_changes_strings(opened) ||
           !cf_needs_no_recoding(&opened->encoding, &opened->variable->encoding);
}

bool variable_is_plain(const source_variable *opened)
{
    return !opened->is_transposed && !opened->is_repeated && !variable_needs_recoding(opened);
}

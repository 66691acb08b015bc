/* Finding the dimension along which sources lie in a store, where the user has not named it. */
#include "job/axes.h"
#include "join/target.h"

#include <hdf5_hl.h>
#include <stdlib.h>
#include <string.h>

typedef struct candidate {
    char *name;
    bool grows;   /* it is unlimited, or its coordinate is a time */
    bool differs; /* between the source and the store */
} candidate;

typedef struct dimension_search {
    convert_source source;
    hid_t store; /* 0 until the source alone has not decided */
    candidate *candidates;
    size_t count;
    size_t capacity;
    bool has_other_shape;
} dimension_search;

static candidate *candidate_named(dimension_search *search, const char *name, error_report *error)
{
    for (size_t i = 0; i < search->count; i++)
        if (strcmp(search->candidates[i].name, name) == 0)
            return &search->candidates[i];
    if (array_reserve(&search->candidates, &search->capacity, search->count + 1,
                      sizeof *search->candidates, error) < 0)
        return NULL;
    candidate *added = &search->candidates[search->count];
    *added = (candidate){.name = text_format(error, "%s", name)};
    search->count += added->name != NULL;
    return added->name ? added : NULL;
}

static void examine_coordinate(const dimension_search *search, const char *path, candidate *found)
{
    key_reader ours, theirs = {0};
    long double a = 0, b = 0;
    error_report ignored;
    if (key_open(search->source.file, path, true, 1, &ours, &ignored) == 0) {
        found->grows |= ours.encoding.time.step ? !ours.encoding.time.is_duration
                                                : strstr(ours.encoding.units, " since ") != NULL;
        if (search->store && !ours.encoding.is_placeholder &&
            key_open(search->store, path, true, 1, &theirs, &ignored) == 0 &&
            key_read(&ours, 0, &a, &ignored) == 0 && key_read(&theirs, 0, &b, &ignored) == 0)
            found->differs |= a < b || a > b;
    }
    key_close(&ours);
    key_close(&theirs);
}

/* The store's variable has an axis that the source's lacks. For a scalar that has become a
 * coordinate there, that is the dimension. */
static int examine_gained_axis(dimension_search *search, const source_dataset *dataset, hid_t copy,
                               error_report *error)
{
    search->has_other_shape = true;
    if (dataset->whole.rank > 0 || H5DSis_scale(copy) <= 0)
        return 0;
    candidate *found = candidate_named(search, strrchr(dataset->path, '/') + 1, error);
    if (!found)
        return -1;
    found->grows = found->differs = true;
    return 0;
}

static bool holds_characters(hid_t dataset)
{
    hid_t type = H5Dget_type(dataset);
    bool holds = H5Tget_class(type) == H5T_STRING && H5Tget_size(type) == 1;
    id_close(type);
    return holds;
}

static int examine(dimension_search *search, const source_dataset *dataset, error_report *error)
{
    axis_name names[MAX_RANK];
    hsize_t maximum[MAX_RANK];
    dataset_block stored = dataset->whole;
    hid_t id = H5Dopen2(search->source.file, dataset->path, H5P_DEFAULT), space = H5Dget_space(id);
    hid_t copy = search->store ? H5Dopen2(search->store, dataset->path, H5P_DEFAULT) : 0;
    unsigned rank = source_axis_names(&search->source, id, names);
    int status = H5Sget_simple_extent_dims(space, NULL, maximum) < 0
                     ? error_from_hdf5(error, "cannot describe %s", dataset->path)
                 : copy > 0 ? block_of_dataset(copy, &stored, error)
                            : 0;
    if (status == 0 && stored.rank > rank)
        status = examine_gained_axis(search, dataset, copy, error);
    /* Strings may be longer in the store, and do not grow along their characters. */
    rank -= rank > 1 && holds_characters(id);
    for (unsigned axis = 0; axis < rank && status == 0; axis++) {
        candidate *found = candidate_named(search, names[axis].text, error);
        if (!found) {
            status = -1;
            break;
        }
        bool is_longer = axis < stored.rank && stored.rank <= dataset->whole.rank &&
                         stored.shape[axis] != dataset->whole.shape[axis];
        search->has_other_shape |= is_longer;
        found->differs |= is_longer;
        found->grows |= maximum[axis] == H5S_UNLIMITED;
        if (dataset->whole.rank == 1 && strcmp(strrchr(dataset->path, '/') + 1, found->name) == 0)
            examine_coordinate(search, dataset->path, found);
    }
    id_close(copy);
    id_close(space);
    id_close(id);
    return status;
}

static int examine_all(dimension_search *search, error_report *error)
{
    for (size_t i = 0; i < search->source.count; i++)
        if (examine(search, &search->source.datasets[i], error) < 0)
            return -1;
    return 0;
}

/* Gives how many there are, and the last in `found`. */
static size_t count_candidates(const dimension_search *search, bool must_grow, bool must_differ,
                               candidate **found)
{
    size_t count = 0;
    for (candidate *at = search->candidates; at && at < search->candidates + search->count; at++)
        if ((at->grows || !must_grow) && (at->differs || !must_differ)) {
            *found = at;
            count++;
        }
    return count;
}

static int refuse_to_guess(const dimension_search *search, bool must_grow, error_report *error)
{
    const char *separator = ", from ";
    error_format(error, ERROR_INVALID, "--append-dim must name the dimension");
    for (size_t i = 0; i < search->count; i++)
        if (search->candidates[i].grows || !must_grow) {
            error_format(error, ERROR_INVALID, "%s%s%s", error->message, separator,
                         search->candidates[i].name);
            separator = ", ";
        }
    return -1;
}

static int choose(const convert_job *job, const char *store, bool may_be_whole,
                  dimension_search *search, candidate **found, error_report *error)
{
    size_t growing = count_candidates(search, true, false, found);
    if (growing == 1 && !may_be_whole)
        return 0;
    if ((search->store = H5Fopen(store, H5F_ACC_RDONLY, job->access_list)) < 0)
        return convert_cannot("open", store, error);
    if (examine_all(search, error) < 0)
        return -1;
    growing = count_candidates(search, true, false, found);
    if (may_be_whole && !search->has_other_shape &&
        count_candidates(search, true, true, found) != 1) {
        *found = NULL;
        return 0;
    }
    if (count_candidates(search, growing > 0, false, found) == 1 ||
        count_candidates(search, growing > 0, true, found) == 1)
        return 0;
    return refuse_to_guess(search, growing > 0, error);
}

int target_find_dimension(const convert_job *job, const char *store, bool may_be_whole,
                          char **dimension, error_report *error)
{
    dimension_search search = {0};
    candidate *found = NULL;
    int status = -1;
    if (source_open(job, job->source_names[0], &search.source, error) < 0 ||
        examine_all(&search, error) < 0 ||
        choose(job, store, may_be_whole && job->source_count == 1, &search, &found, error) < 0)
        goto done;
    *dimension = found ? text_format(error, "%s", found->name) : NULL;
    status = found && !*dimension ? -1 : 0;
done:
    for (size_t i = 0; i < search.count; i++)
        free(search.candidates[i].name);
    free(search.candidates);
    id_close(search.store);
    source_close(&search.source);
    return status;
}

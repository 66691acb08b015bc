/* What an open virtual or external dataset knows of its sources, which are opened when they are
 * first needed. They have no IDs, so no program can count or close them.
 *
 * External storage is one mapping, onto a native dataset in memory that has the same raw files. So
 * HDF5 itself reads and writes those. */
#ifndef VOL_DATASET_SOURCES_H
#define VOL_DATASET_SOURCES_H

#include "common/map.h"
#include "vol/dataset/mapping.h"
#include "vol/dataset/origin.h"

typedef struct dataset_sources {
    vol_handle *dataset;
    struct native_sources *of_native; /* NULL in a store */
    const json *list;
    bool is_external;
    bool is_unlimited;     /* some mapping is */
    const json **mappings; /* that of external storage is NULL */
    size_t count;
    char *missing_file; /* the first of external storage that did not exist, or NULL */
    model_space space;  /* as it was last measured */
    uint64_t revision;  /* of a store's dataset, when all this was read */
    file_origin origin;
    char *prefix;
    H5D_vds_view_t view;
    hsize_t gap;
    unsigned depth; /* of the virtual datasets that have led here */
    /* For each mapping: on each axis its first position and one past its last, which may be
     * H5S_UNLIMITED. Then how many of its numbered sources there are, or that until it is known. */
    hsize_t *bounds;
    hash_map open; /* by the two names */
    /* During a call: the URLs that it will need, and then their stores. */
    char **expected;
    size_t expected_count;
    size_t expected_capacity;
    model_file **ahead;
    size_t ahead_count;
} dataset_sources;

/* NULL for an ordinary dataset, and for one in an ordinary file that is left to HDF5. */
MUST_CHECK int sources_of(vol_handle *dataset, dataset_sources **sources, error_report *error);
/* Before its handle closes. */
void sources_release(vol_handle *dataset);

/* False where sources_of would surely give NULL. */
static inline bool sources_are_possible(const vol_handle *dataset)
{
    return dataset->tag == HANDLE_STORE ? model_object_properties(dataset->object)->sources != NULL
                                        : !dataset->is_ordinary;
}

static inline hsize_t *sources_bounds(const dataset_sources *sources, size_t index)
{
    return sources->bounds + index * (2 * sources->space.rank + 1);
}

/* HDF5 serves a virtual dataset of an ordinary file, until one of its sources proves to be a store,
 * which HDF5 would take for missing, or to be virtual, and so may lead to one. */
bool sources_are_left_to_hdf5(const dataset_sources *sources);
/* A mapping's source, with `number` for each "%b". It is borrowed until sources_close. A missing
 * one is NULL, but an error for h5zarr convert if it `is_needed`. */
MUST_CHECK int sources_open(dataset_sources *sources, const json *mapping, hsize_t number,
                            bool is_needed, vol_handle **source, error_report *error);
/* Whether so many are open that the process could run out of descriptors. */
bool sources_are_many(const dataset_sources *sources);
void sources_close(dataset_sources *sources);
/* Stores at URLs that a call will need are named first, and then opened side by side. What fails
 * here is left for sources_open to report. */
void sources_expect(dataset_sources *sources, const json *mapping, hsize_t number);
void sources_open_expected(dataset_sources *sources);
/* Lets go of those. Closes the sources too, if those of all datasets together are many. */
void sources_end_call(dataset_sources *sources);
/* Refreshes those in stores. A native one shows its changes when it is opened again. */
MUST_CHECK int sources_refresh(const dataset_sources *sources, error_report *error);

/* Of a dataset of either kind. */
MUST_CHECK int sources_get_space(vol_handle *dataset, model_space *space, error_report *error);

#endif

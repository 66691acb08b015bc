/* How a new dataset is stored: its chunks, shards and codecs, from what the program asked for. */
#ifndef STORAGE_MODEL_FORMAT_LAYOUT_H
#define STORAGE_MODEL_FORMAT_LAYOUT_H

#include "codecs/filters.h"
#include "storage/model/format/properties.h"
#include "storage/model/options/options.h"
#include "storage/model/type/type.h"

/* What a dataset's first write shows. All zeros before that. */
typedef struct layout_forecast {
    bool comes_filtered;    /* the program gives chunks that it has compressed itself */
    uint64_t element_count; /* of a variable type, in that write */
    uint64_t element_size;  /* their mean, in bytes */
} layout_forecast;

typedef struct layout_request {
    int format;
    bool spares_directories; /* a local store is a directory tree, or may be unzipped into one */
    bool is_local;
    bool is_one_file;
    layout_forecast forecast;
    const model_options *options;
    const model_type *type;
    const model_space *space;
    const model_properties *properties;
} layout_request;

/* The array's document, with no hints but those of its fill value. */
MUST_CHECK int layout_document(const layout_request *request, json **document, error_report *error);
/* Describes the filters that a mask does not skip, in a pipeline that has only its two sizes. False
 * where it cannot. */
bool layout_describe_filters(const model_properties *properties, uint32_t mask,
                             filter_pipeline *pipeline);
/* Whether unwritten elements read as a fill value that the program gave. */
bool layout_applies_fill(const model_properties *properties);
/* Whether the program has told HDF5 to leave them undefined. */
bool layout_never_fills(const model_properties *properties);
bool layout_is_netcdf_without_fill(const model_properties *properties);
/* Zarr 2 has null for zeros that the program did not ask for, and for empty text, since xarray
 * takes any other "fill_value" for a missing value. */
bool layout_fill_is_null(int format, const zarr_type *type, const model_properties *properties,
                         byte_view fill);

#endif

/* Creation properties, kept as the program gave them. */
#ifndef STORAGE_MODEL_FORMAT_PROPERTIES_H
#define STORAGE_MODEL_FORMAT_PROPERTIES_H

#include "common/json.h"
#include "storage/model/value/space.h"

#define MODEL_UNLIMITED UINT64_MAX

typedef enum model_layout {
    LAYOUT_CONTIGUOUS,
    LAYOUT_COMPACT,
    LAYOUT_CHUNKED,
    LAYOUT_VIRTUAL,
    LAYOUT_EXTERNAL /* contiguous, in raw files */
} model_layout;
typedef enum model_fill_state {
    FILL_DEFAULT,
    FILL_GIVEN,
    FILL_UNDEFINED
} model_fill_state;

/* HDF5's values for creation-order flags. */
enum {
    ORDER_TRACKED = 1,
    ORDER_INDEXED = 2
};

typedef struct model_filter {
    unsigned id;
    unsigned flags;
    size_t value_count;
    unsigned *values;
} model_filter;

/* A property that storage only remembers. One at HDF5's default is left out. */
typedef struct model_setting {
    char name[32];
    uint64_t value;
} model_setting;

/* Owns its lists, from malloc. All zeros is the default. The root group's hold the file's. */
typedef struct model_properties {
    unsigned link_order;
    unsigned attribute_order;
    bool track_times;
    model_layout layout;
    uint64_t chunk[MAX_RANK];
    /* With the last two layouts, the list of where the elements are, as it is stored. Else NULL. */
    json *sources;
    model_fill_state fill_state;
    byte_buffer fill; /* one stored element, with FILL_GIVEN */
    model_filter *filters;
    size_t filter_count;
    model_setting *settings;
    size_t setting_count;
} model_properties;

void properties_clear(model_properties *properties);

#endif

#include "vol/translate/properties/properties.h"

#include "vol/translate/properties/filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FAMILY_SIZE = 3,
    USUAL_PAGE_SIZE = 4096,
    OF_FILES = 1 << PROPERTIES_OF_FILE,
    OF_GROUPS = OF_FILES | 1 << PROPERTIES_OF_GROUP,
    OF_DATASETS = 1 << PROPERTIES_OF_DATASET,
    OF_OBJECTS = OF_GROUPS | OF_DATASETS | 1 << PROPERTIES_OF_TYPE,
};

/* Settings that HDF5 gets and sets in one call. Their names are part of the stored format. */
typedef struct family {
    unsigned kinds;
    herr_t (*get)(hid_t list, uint64_t *values);
    herr_t (*set)(hid_t list, const uint64_t *values);
    struct {
        const char *name;
        uint64_t usual;
    } members[FAMILY_SIZE];
} family;

/* Defines get_X and set_X over H5Pget_X and H5Pset_X. */
#define ONE_VALUE(property, value_type)                                                            \
    static herr_t get_##property(hid_t list, uint64_t *values)                                     \
    {                                                                                              \
        value_type value = 0;                                                                      \
        herr_t status = H5Pget_##property(list, &value);                                           \
        values[0] = (uint64_t)value;                                                               \
        return status;                                                                             \
    }                                                                                              \
    static herr_t set_##property(hid_t list, const uint64_t *values)                               \
    {                                                                                              \
        return H5Pset_##property(list, (value_type)values[0]);                                     \
    }

#define TWO_VALUES(property, value_type)                                                           \
    static herr_t get_##property(hid_t list, uint64_t *values)                                     \
    {                                                                                              \
        value_type pair[2] = {0};                                                                  \
        herr_t status = H5Pget_##property(list, &pair[0], &pair[1]);                               \
        values[0] = pair[0];                                                                       \
        values[1] = pair[1];                                                                       \
        return status;                                                                             \
    }                                                                                              \
    static herr_t set_##property(hid_t list, const uint64_t *values)                               \
    {                                                                                              \
        return H5Pset_##property(list, (value_type)values[0], (value_type)values[1]);              \
    }

TWO_VALUES(attr_phase_change, unsigned)
TWO_VALUES(link_phase_change, unsigned)
TWO_VALUES(est_link_info, unsigned)
ONE_VALUE(local_heap_size_hint, size_t)
TWO_VALUES(sizes, size_t)
TWO_VALUES(sym_k, unsigned)
ONE_VALUE(istore_k, unsigned)
ONE_VALUE(file_space_page_size, hsize_t)
TWO_VALUES(shared_mesg_phase_change, unsigned)
ONE_VALUE(shared_mesg_nindexes, unsigned)
ONE_VALUE(fill_time, H5D_fill_time_t)
ONE_VALUE(dset_no_attrs_hint, hbool_t)

static herr_t get_file_space(hid_t list, uint64_t *values)
{
    H5F_fspace_strategy_t strategy = 0;
    hbool_t persist = false;
    hsize_t threshold = 0;
    herr_t status = H5Pget_file_space_strategy(list, &strategy, &persist, &threshold);
    values[0] = strategy;
    values[1] = persist;
    values[2] = threshold;
    return status;
}

static herr_t set_file_space(hid_t list, const uint64_t *values)
{
    return H5Pset_file_space_strategy(list, (H5F_fspace_strategy_t)values[0], values[1], values[2]);
}

#define CALLS(property) get_##property, set_##property

static const family FAMILIES[] = {
    {OF_OBJECTS,
     CALLS(attr_phase_change),
     {{"max_compact_attributes", 8}, {"min_dense_attributes", 6}}},
    {OF_GROUPS, CALLS(link_phase_change), {{"max_compact_links", 8}, {"min_dense_links", 6}}},
    {OF_GROUPS, CALLS(est_link_info), {{"expected_links", 4}, {"expected_name_length", 8}}},
    {OF_GROUPS, CALLS(local_heap_size_hint), {{"local_heap_size", 0}}},
    {OF_FILES, CALLS(sizes), {{"offset_size", 8}, {"length_size", 8}}},
    {OF_FILES, CALLS(sym_k), {{"symbol_tree_rank", 16}, {"symbol_leaf_rank", 4}}},
    {OF_FILES, CALLS(istore_k), {{"chunk_tree_rank", 32}}},
    {OF_FILES,
     CALLS(file_space),
     {{"space_strategy", H5F_FSPACE_STRATEGY_FSM_AGGR},
      {"space_persists", 0},
      {"space_threshold", 1}}},
    {OF_FILES, CALLS(file_space_page_size), {{"page_size", USUAL_PAGE_SIZE}}},
    {OF_FILES, CALLS(shared_mesg_phase_change), {{"shared_max_list", 50}, {"shared_min_tree", 40}}},
    {OF_FILES, CALLS(shared_mesg_nindexes), {{"shared_indexes", 0}}},
    {OF_DATASETS, CALLS(fill_time), {{"fill_time", H5D_FILL_TIME_IFSET}}},
    {OF_DATASETS, CALLS(dset_no_attrs_hint), {{"no_attributes", 0}}},
};

int settings_add(model_properties *properties, const char *name, uint64_t value,
                 error_report *error)
{
    model_setting *settings =
        realloc(properties->settings, (properties->setting_count + 1) * sizeof *settings);
    if (!settings)
        return error_no_memory(error);
    properties->settings = settings;
    model_setting *added = &settings[properties->setting_count++];
    *added = (model_setting){.value = value};
    snprintf(added->name, sizeof added->name, "%s", name);
    return 0;
}

uint64_t settings_find(const model_properties *properties, const char *name, uint64_t absent)
{
    for (size_t i = 0; i < properties->setting_count; i++)
        if (strcmp(properties->settings[i].name, name) == 0)
            return properties->settings[i].value;
    return absent;
}

uint64_t settings_page_size(const model_properties *properties)
{
    uint64_t strategy = settings_find(properties, "space_strategy", H5F_FSPACE_STRATEGY_FSM_AGGR);
    return strategy == H5F_FSPACE_STRATEGY_PAGE
               ? settings_find(properties, "page_size", USUAL_PAGE_SIZE)
               : 0;
}

static int family_from_hdf5(const family *row, hid_t list, model_properties *properties,
                            error_report *error)
{
    uint64_t values[FAMILY_SIZE];
    if (row->get(list, values) < 0)
        return error_set(error, ERROR_INVALID, "cannot get the property %s", row->members[0].name);
    for (size_t i = 0; i < FAMILY_SIZE && row->members[i].name; i++)
        if (values[i] != row->members[i].usual &&
            settings_add(properties, row->members[i].name, values[i], error) < 0)
            return -1;
    return 0;
}

static int family_to_hdf5(const family *row, const model_properties *properties, hid_t list,
                          error_report *error)
{
    uint64_t values[FAMILY_SIZE];
    bool differs = false;
    for (size_t i = 0; i < FAMILY_SIZE && row->members[i].name; i++) {
        values[i] = settings_find(properties, row->members[i].name, row->members[i].usual);
        differs |= values[i] != row->members[i].usual;
    }
    if (differs && row->set(list, values) < 0)
        return error_set(error, ERROR_CORRUPT, "HDF5 does not accept the stored property %s",
                         row->members[0].name);
    return 0;
}

/* A file has as many of these pairs as "shared_indexes" says. */
typedef struct shared_index_names {
    char types[32];
    char size[32];
} shared_index_names;

static shared_index_names name_shared_index(unsigned index)
{
    shared_index_names names;
    snprintf(names.types, sizeof names.types, "shared_types_%u", index);
    snprintf(names.size, sizeof names.size, "shared_min_size_%u", index);
    return names;
}

static int shared_indexes_from_hdf5(hid_t list, model_properties *properties, error_report *error)
{
    for (unsigned index = 0; index < settings_find(properties, "shared_indexes", 0); index++) {
        shared_index_names names = name_shared_index(index);
        unsigned types, size;
        if (H5Pget_shared_mesg_index(list, index, &types, &size) < 0)
            return error_set(error, ERROR_INVALID, "cannot get the property %s", names.types);
        if (settings_add(properties, names.types, types, error) < 0 ||
            settings_add(properties, names.size, size, error) < 0)
            return -1;
    }
    return 0;
}

static int shared_indexes_to_hdf5(const model_properties *properties, hid_t list,
                                  error_report *error)
{
    for (unsigned index = 0; index < settings_find(properties, "shared_indexes", 0); index++) {
        shared_index_names names = name_shared_index(index);
        if (H5Pset_shared_mesg_index(list, index,
                                     (unsigned)settings_find(properties, names.types, 0),
                                     (unsigned)settings_find(properties, names.size, 0)) < 0)
            return error_set(error, ERROR_CORRUPT, "HDF5 does not accept the stored property %s",
                             names.types);
    }
    return 0;
}

static bool has_links(properties_kind kind)
{
    return kind == PROPERTIES_OF_FILE || kind == PROPERTIES_OF_GROUP;
}

static int read_list(properties_kind kind, hid_t list, model_properties *properties,
                     error_report *error)
{
    hbool_t track_times;
    if (H5Pget_obj_track_times(list, &track_times) < 0 ||
        H5Pget_attr_creation_order(list, &properties->attribute_order) < 0 ||
        (has_links(kind) && H5Pget_link_creation_order(list, &properties->link_order) < 0))
        return error_set(error, ERROR_INVALID, "cannot read the creation property list");
    properties->track_times = track_times;
    if (filters_from_hdf5(list, properties, error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (FAMILIES[i].kinds & 1U << kind &&
            family_from_hdf5(&FAMILIES[i], list, properties, error) < 0)
            return -1;
    return kind == PROPERTIES_OF_FILE ? shared_indexes_from_hdf5(list, properties, error) : 0;
}

int properties_from_hdf5(properties_kind kind, hid_t list, model_properties *properties,
                         error_report *error)
{
    *properties = (model_properties){0};
    if (read_list(kind, list, properties, error) < 0) {
        properties_clear(properties);
        return -1;
    }
    return 0;
}

static int write_list(properties_kind kind, const model_properties *properties, hid_t list,
                      error_report *error)
{
    unsigned link_order = has_links(kind) ? properties->link_order : 0;
    unsigned attribute_order = properties->attribute_order;
    if (H5Pset_obj_track_times(list, properties->track_times) < 0 ||
        (attribute_order && H5Pset_attr_creation_order(list, attribute_order) < 0) ||
        (link_order && H5Pset_link_creation_order(list, link_order) < 0))
        return error_set(error, ERROR_CORRUPT, "HDF5 does not accept the stored creation order");
    if (filters_to_hdf5(properties, list, error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (FAMILIES[i].kinds & 1U << kind &&
            family_to_hdf5(&FAMILIES[i], properties, list, error) < 0)
            return -1;
    return kind == PROPERTIES_OF_FILE ? shared_indexes_to_hdf5(properties, list, error) : 0;
}

int properties_to_hdf5(properties_kind kind, const model_properties *properties, hid_t *list,
                       error_report *error)
{
    static const hid_t *const classes[] = {[PROPERTIES_OF_FILE] = &H5P_CLS_FILE_CREATE_ID_g,
                                           [PROPERTIES_OF_GROUP] = &H5P_CLS_GROUP_CREATE_ID_g,
                                           [PROPERTIES_OF_TYPE] = &H5P_CLS_DATATYPE_CREATE_ID_g,
                                           [PROPERTIES_OF_DATASET] = &H5P_CLS_DATASET_CREATE_ID_g};
    hid_t made = H5Pcreate(*classes[kind]);
    if (made < 0)
        return error_no_memory(error);
    if (write_list(kind, properties, made, error) < 0) {
        H5Pclose(made);
        return -1;
    }
    *list = made;
    return 0;
}

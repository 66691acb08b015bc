/* The attributes of one object in memory, shared by the attribute and dimension files. */
#ifndef STORAGE_MODEL_ATTRIBUTE_SET_H
#define STORAGE_MODEL_ATTRIBUTE_SET_H

#include "common/map.h"
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/hooks.h"
#include "storage/model/object/object.h"
#include "storage/model/value/value.h"

struct model_attribute {
    model_object *owner;
    size_t users;
    char *name;
    char *key; /* in the node's JSON */
    bool utf8;
    int64_t order;
    model_type *type;
    byte_buffer committed; /* a stored reference to the type, or empty */
    model_space space;
    value_list values;
    byte_buffer image;  /* see model_attribute_image */
    bool is_only_image; /* `values` is out of date until attribute_develop */
    json *spelling;     /* an inferred value's JSON, once it has to be written again */
    bool changed;       /* since the last flush */
    bool inferred;      /* its value is still another program's JSON */
    bool made_up;       /* derived from the standard fields, and not stored */
};

typedef struct attribute_list {
    model_attribute **items;
    size_t count;
    size_t capacity;
} attribute_list;

/* What dimension.h keeps for an object. */
typedef struct dimension_state {
    bool completed;
    bool made_up;       /* a placeholder that exists only in memory */
    bool in_use;        /* a scale that some axis was found to fit */
    bool adopted;       /* another program's array, whose scales are now stored as ours are */
    json *bound;        /* a hash of the name that each made-up attachment had at first */
    json *waiting;      /* the "dimensions" hint that the next flush stores */
    uint64_t length;    /* of an unlimited dimension, when a flush last measured it */
    hash_map taken_ids; /* in the root: netCDF's dimension IDs */
    int32_t next_id;
    bool has_made_up_ids;
} dimension_state;

struct attribute_set {
    bool loaded;
    hash_map by_name;
    attribute_list in_order;
    attribute_list sorted; /* by name; empty when out of date */
    attribute_list kept;   /* open or made up when the object was refreshed */
    int64_t next_order;
    /* What the next flush stores, by key. A null hint is a removal, and a key with no value is
     * taken out of the node's attributes. */
    json *waiting_hints;
    json *waiting_values;
    dimension_state dimensions;
};

/* Both borrow. Only the second parses the attributes, and neither makes up scales. */
MUST_CHECK int attribute_set_of(model_object *object, attribute_set **set, error_report *error);
MUST_CHECK int attribute_set_load(model_object *object, attribute_set **set, error_report *error);
model_attribute *attribute_set_get(const attribute_set *set, const char *name);
/* Puts it last in order. Takes over the reference, even when it fails. */
MUST_CHECK int attribute_set_add(attribute_set *set, model_attribute *attribute,
                                 error_report *error);
void attribute_set_remove(attribute_set *set, model_attribute *attribute);
MUST_CHECK int attribute_set_sort(attribute_set *set, error_report *error);
/* Shows a value that is not stored, in place of any attribute of that name. Owns `type` even when
 * it fails, and takes NULL as a failure already reported. A `count` of 0 gives a scalar. */
MUST_CHECK int attribute_set_make_up(model_object *object, const char *name, model_type *type,
                                     size_t count, const void *elements, error_report *error);
MUST_CHECK int attribute_list_append(attribute_list *list, model_attribute *attribute,
                                     error_report *error);

/* With no type or value yet, by its HDF5 name or by its key. NULL with the report filled in. */
MUST_CHECK model_attribute *attribute_new(model_object *owner, const char *name,
                                          error_report *error);
MUST_CHECK model_attribute *attribute_new_for_key(model_object *owner, const char *key,
                                                  error_report *error);
/* From malloc. */
MUST_CHECK char *attribute_key_for_name(const char *name, error_report *error);
/* A key that belongs to a Zarr convention or to us, and is no HDF5 attribute. */
bool attribute_key_is_reserved(const char *key);
/* Before one of that name changes. */
MUST_CHECK int attribute_note_change(model_object *object, const char *name, error_report *error);
/* Brings the stored form up to date with the image. Takes NULL. It may replace the set's attribute.
 */
MUST_CHECK int attribute_develop(model_attribute *attribute, error_report *error);
size_t attribute_element_count(const model_attribute *attribute);
/* Adds `change` to the users of its committed type, if it has one. */
MUST_CHECK int attribute_count_type_use(model_attribute *attribute, int change,
                                        error_report *error);

/* Parses the object's stored attributes into its empty set. */
MUST_CHECK int attribute_set_parse(model_object *object, attribute_set *set, error_report *error);
/* Turns changed attributes into waiting JSON. */
MUST_CHECK int attribute_set_encode(attribute_set *set, error_report *error);
/* Has the next flush take a key out of the node. */
MUST_CHECK int attribute_set_forget_key(attribute_set *set, const char *key, error_report *error);
/* The value as natural JSON. `exact` may be NULL. */
MUST_CHECK int attribute_to_json(const model_attribute *attribute, json **value, bool *exact,
                                 error_report *error);

#endif

/* The attributes of one object, in memory. The folder attribute/ fills the set on first use. */
#ifndef STORAGE_MODEL_OBJECT_ATTRIBUTE_SET_H
#define STORAGE_MODEL_OBJECT_ATTRIBUTE_SET_H

#include "common/map.h"
#include "storage/model/object/kinds.h"

struct model_attribute {
    model_object *owner;
    size_t users;
    char *name;
    char *key; /* in the node's JSON */
    bool utf8;
    int64_t order;
    model_type *type;
    byte_buffer committed_type; /* a stored reference, or empty */
    model_space space;
    value_list values;
    byte_buffer raw;        /* see model_attribute_raw */
    bool is_only_raw;       /* `values` is out of date */
    bool is_changed;        /* since it was last encoded */
    bool is_inferred;       /* it has no hint, and its value is still another program's JSON */
    bool is_synthetic;      /* derived from the standard fields, and not stored */
    json *original_json;    /* of an inferred attribute that must be written again */
    uint64_t reserved_size; /* its part of its owner's size bound */
};

typedef struct attribute_list {
    model_attribute **items;
    size_t count;
    size_t capacity;
} attribute_list;

/* Encoded changes, which a flush applies to the node's document. Any member may be NULL. */
typedef struct attribute_changes {
    json *hints;      /* by key; null removes the attribute */
    json *values;     /* by key; a changed key with no value leaves the node's attributes */
    json *dimensions; /* a new "dimensions" hint */
} attribute_changes;

/* All zeros is a set that has not been loaded. */
typedef struct attribute_set {
    bool is_loaded;
    bool is_as_loaded; /* the folder dimension/ has yet to add its own */
    hash_map by_name;
    attribute_list in_order;
    attribute_list sorted; /* by name; empty when out of date */
    attribute_list kept;   /* those that were open or synthetic when the set was unloaded */
    int64_t next_order;
    attribute_changes changes;
} attribute_set;

/* With no type or value yet. It owns both strings, and takes NULL as a failure already reported. */
MUST_CHECK model_attribute *attribute_new(model_object *owner, char *name, char *key,
                                          error_report *error);
MUST_CHECK model_attribute *attribute_new_named(model_object *owner, const char *name,
                                                error_report *error);
/* Takes NULL. */
void attribute_release(model_attribute *attribute);
/* Takes away its type, space and values. */
void attribute_clear_value(model_attribute *attribute);
size_t attribute_element_count(const model_attribute *attribute);

model_attribute *attribute_set_get(const attribute_set *set, const char *name);
/* Each puts the attribute last in order, and takes over the reference even when it fails. */
MUST_CHECK int attribute_set_add(attribute_set *set, model_attribute *attribute,
                                 error_report *error);
MUST_CHECK int attribute_set_replace(attribute_set *set, model_attribute *attribute,
                                     error_report *error);
/* The name must be free. The attribute keeps its key. */
MUST_CHECK int attribute_set_rename(attribute_set *set, model_attribute *attribute,
                                    const char *name, error_report *error);
void attribute_set_remove(attribute_set *set, model_attribute *attribute);
MUST_CHECK int attribute_set_sort(attribute_set *set, error_report *error);

/* Empties the set for another load, but keeps open and synthetic attributes aside. */
void attribute_set_unload(attribute_set *set);
/* Ends a load: each attribute that was kept returns to the set, with its newly parsed value. */
MUST_CHECK int attribute_set_restore(attribute_set *set, error_report *error);
/* Undoes a load that failed. */
void attribute_set_empty(attribute_set *set);
void attribute_set_clear(attribute_set *set);
void attribute_changes_clear(attribute_changes *changes);

#endif

/* Where the hierarchy meets attributes and dimensions: what it calls, then what it provides.
 *
 * Attributes are parsed on first use, so opening an object needs no call. Their hints are the
 * members "attributes" and "dimensions" of the object's hints. */
#ifndef STORAGE_MODEL_ATTRIBUTE_HOOKS_H
#define STORAGE_MODEL_ATTRIBUTE_HOOKS_H

#include "storage/model/dataset/dataset.h"

typedef struct attribute_set attribute_set;

/* A flush calls this first, with every changed, new, resized or moved object, and then looks again
 * at what has changed: it may open and change other objects. It settles dimension names, stored
 * shapes and placeholders. Objects that it changes need no second call. */
MUST_CHECK int attributes_prepare(model_object *const *changed, size_t count, error_report *error);
/* Puts this process's changes into a node's current JSON, and leaves the rest alone. `attributes`
 * and `hints` are objects. `array` is an array's zarr.json, for its dimension names; it is NULL for
 * other nodes and in v2. Calls nothing else in the model, and may be repeated, from any thread. */
MUST_CHECK int attributes_apply(const attribute_set *set, json *array, json *attributes,
                                json *hints, error_report *error);
/* The changes are stored. This and attributes_apply and attributes_free take a NULL set. */
void attributes_saved(attribute_set *set);
/* Whether any records scales or labels. Takes a NULL set. */
bool attributes_concern_dimensions(const attribute_set *set);
/* After a refresh has replaced the object's JSON. */
void attributes_reload(model_object *object);
/* The object is being removed for good, so it stops using committed types. */
MUST_CHECK int attributes_discard(model_object *object, error_report *error);
/* Calls nothing else in the model. */
void attributes_free(attribute_set *set);

/* Makes up the scales and placeholders that the group's arrays lack. Call it before links are
 * counted or listed, and when a name is missing from a stored group that has no hints. Only the
 * first call does work: it lists the group and its ancestors and opens their children, so it is
 * re-entered, and then returns at once. */
MUST_CHECK int dimensions_complete_group(model_object *group, error_report *error);
/* For an array with no hinted maximum: lifts the maximum of the axes that the `unlimited` option or
 * NCZarr names. The array's JSON and parent are set by then. */
void dimensions_foreign_maximum(model_object *dataset, model_space *space);
/* Whether all that lies between a hinted extent and the stored shape is still fill. */
MUST_CHECK int dimensions_padding_is_blank(gather_array *chunks, const zarr_array *metadata,
                                           const model_space *space, bool *blank,
                                           error_report *error);

/* The hierarchy provides the rest. What they borrow lasts until a link is deleted or
 * a dataset is created. */

/* Borrows its objects. Free `items`. */
typedef struct object_list {
    model_object **items;
    size_t count;
    size_t capacity;
} object_list;

MUST_CHECK int object_list_append(object_list *list, model_object *object, error_report *error);

/* As last read or written. Borrowed until the next flush or refresh. Any part may be NULL. */
typedef struct object_json {
    int format;
    const json *array;      /* an array's zarr.json or .zarray */
    const json *attributes; /* a member "_nc_hdf5" is passed over */
    const json *hints;      /* NULL unless they are of a version that we know */
} object_json;

object_json object_stored_json(const model_object *object);
/* NULL at first. */
attribute_set **object_attribute_slot(model_object *object);
/* Has the next flush write the object. Fails on a read-only file. A made-up one is never written.
 */
MUST_CHECK int object_touch(model_object *object, error_report *error);
/* The group that the object is stored in, and its link's name there. Borrowed. NULL for the root
 * and for an object with no link. */
model_object *object_parent(const model_object *object);
const char *object_link_name(const model_object *object);
const model_options *object_options(const model_object *object);

/* Stores the dataset with a larger shape than its extent, which goes in the hint. It lasts until
 * the next call, and grows as the extent outgrows it. Touches the dataset if that is a change. */
MUST_CHECK int dataset_pad_shape(model_object *dataset, const uint64_t *shape, error_report *error);
/* Asks for the dataset's whole document to be kept in its parent's hints, with no key of its own.
 * That is declined, or undone, when elements have been or are written to it. */
MUST_CHECK int dataset_set_placeholder(model_object *dataset, bool placeholder,
                                       error_report *error);
/* Whether it is kept so, or is made up. */
bool dataset_is_placeholder(const model_object *dataset);
/* Adds, even to a read-only file, a link and a chunked float32 dataset that exist only in memory.
 * Its token and target follow from its path. It can be resized and deleted. Where the name
 * is a placeholder's already, that one takes the space and is given instead. Borrowed. */
MUST_CHECK int dataset_make_up(model_object *group, const char *name, const model_space *space,
                               model_object **dataset, error_report *error);

#endif

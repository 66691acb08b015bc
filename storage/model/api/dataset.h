/* Datasets. Their elements move through the gather core, in the stored form of their type. */
#ifndef STORAGE_MODEL_API_DATASET_H
#define STORAGE_MODEL_API_DATASET_H

#include "storage/gather/gather.h"
#include "storage/model/object/kinds.h"
#include "storage/model/options/options.h"

/* `options` are those of the open through which it is created. */
MUST_CHECK int model_dataset_create(const model_options *options, model_file *file,
                                    const model_place *place, const model_type_use *type,
                                    const model_space *space, const model_properties *properties,
                                    model_object **dataset, error_report *error);

const model_space *model_dataset_space(const model_object *dataset);
/* A counter that changes with each write, resize or refresh, for caches of which chunks exist. */
uint64_t model_dataset_revision(const model_object *dataset);
/* No hint gives its creation properties. Any axis of such an array may be resized. */
bool model_dataset_is_foreign(const model_object *dataset);
bool model_dataset_can_list_chunks(const model_object *dataset);
/* Gives NULL when the dataset's type is not a committed one. */
MUST_CHECK int model_dataset_committed_type(model_object *dataset, model_object **committed,
                                            error_report *error);
MUST_CHECK int model_dataset_resize(model_object *dataset, const uint64_t *extent,
                                    error_report *error);

/* The chunks, for the transfers of one call. Borrowed, and cheap enough to ask for every time.
 * Fails, naming the cause, for an array that cannot be decoded. Not for a null space. */
MUST_CHECK int model_dataset_chunks(model_object *dataset, bool for_writing, gather_array **chunks,
                                    error_report *error);
/* For a dataset of a draft, which has been flushed and never written. From now on its chunks are in
 * `store`, which may have some already and must outlive the file. It may not be moved, resized or
 * deleted any more. False, with nothing changed, for a dataset that is no array yet. */
bool model_dataset_divert(model_object *dataset, kv_store *store);
/* How the chunks are stored, which may differ from what the program asked for. NULL for a null
 * space, and for a node whose document cannot be understood. Its shape may be out of date. */
const zarr_array *model_dataset_metadata(const model_object *dataset);

#endif

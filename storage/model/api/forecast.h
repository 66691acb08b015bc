/* A new dataset's layout can still follow what its first writes show. */
#ifndef STORAGE_MODEL_API_FORECAST_H
#define STORAGE_MODEL_API_FORECAST_H

#include "storage/model/format/layout.h"
#include "storage/model/object/kinds.h"

/* Whether nothing of the dataset has been written or stored yet. */
bool model_dataset_is_untouched(const model_object *dataset);
/* Chooses such a dataset's chunks and codecs again. It does nothing to any other, nor where
 * `options` are not those by which it was created. Borrowed chunks and metadata end with it. */
MUST_CHECK int model_dataset_expect(model_object *dataset, const model_options *options,
                                    const layout_forecast *forecast, error_report *error);
/* Whether a dataset of a variable type has only a few elements so far, and none is stored. */
bool model_dataset_may_recut(const model_object *dataset);
/* Gives that kind smaller chunks, if its elements, or those of the next write, would make them far
 * too large. Borrowed chunks and metadata end with it. */
MUST_CHECK int model_dataset_recut(model_object *dataset, const model_options *options,
                                   const layout_forecast *forecast, error_report *error);
/* Gives each untouched dataset the codecs that take compressed chunks as they are. */
MUST_CHECK int model_file_expect_filtered(model_file *file, const model_options *options,
                                          error_report *error);

#endif

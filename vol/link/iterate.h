/* Iterating and visiting in a store. An operator may change the groups that it is shown.
 *
 * `op_result` is set to what the operator last returned. A negative one is no failure of these. */
#ifndef VOL_LINK_ITERATE_H
#define VOL_LINK_ITERATE_H

#include "vol/core/handle.h"

/* H5Literate, or H5Lvisit when `recursive` is set. */
MUST_CHECK int iterate_links(const vol_handle *group, const H5VL_link_iterate_args_t *arguments,
                             herr_t *op_result, error_report *error);
/* H5Ovisit. */
MUST_CHECK int iterate_objects(const vol_handle *start, const H5VL_object_visit_args_t *arguments,
                               herr_t *op_result, error_report *error);

#endif

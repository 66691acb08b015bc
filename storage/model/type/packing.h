/* The stored layout of compounds: no gaps, and one byte order. */
#ifndef STORAGE_MODEL_TYPE_PACKING_H
#define STORAGE_MODEL_TYPE_PACKING_H

#include "storage/model/type/type.h"

/* Sets `packed` where the stored layout differs from the type's own. Part of sealing; it seals
 * the packed type in turn. */
MUST_CHECK int type_pack(model_type *type, error_report *error);
/* Big when the type has numbers that Zarr can name, and all of them are big-endian. */
type_order type_packed_order(const model_type *type);

#endif

/* The H5O callbacks, which serve groups, datasets and committed types alike, and those of tokens
 * and blobs. */
#ifndef VOL_OBJECT_OBJECT_H
#define VOL_OBJECT_OBJECT_H

#include <hdf5.h>

extern const H5VL_object_class_t object_callbacks;
extern const H5VL_token_class_t token_callbacks;
extern const H5VL_blob_class_t blob_callbacks;

#endif

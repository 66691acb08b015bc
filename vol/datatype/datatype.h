/* The callbacks of committed datatypes. */
#ifndef VOL_DATATYPE_DATATYPE_H
#define VOL_DATATYPE_DATATYPE_H

#include <hdf5.h>

extern const H5VL_datatype_class_t datatype_callbacks;

#endif

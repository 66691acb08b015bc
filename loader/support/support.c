/* A library that links all that the connector does, but needs no HDF5. The loader opens it before a
 * connector, and the Python package checks options with it before any HDF5 is loaded. */
#include "storage/model/options/options.h"

#include <stdio.h>

/* Gives -1 and a message for bad options. */
__attribute__((visibility("default"))) int vol_zarr_check_options(const char *options,
                                                                  char *message, size_t size);

int vol_zarr_check_options(const char *options, char *message, size_t size)
{
    error_report error;
    if (options_parse(options, &(model_options){0}, &error) == 0)
        return 0;
    snprintf(message, size, "%s", error.message);
    return -1;
}

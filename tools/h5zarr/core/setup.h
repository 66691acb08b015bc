/* The environment variables that switch the connector on. */
#ifndef TOOLS_H5ZARR_CORE_SETUP_H
#define TOOLS_H5ZARR_CORE_SETUP_H

#include "common/error.h"

#include <stdbool.h>

/* Whether HDF5_VOL_CONNECTOR names this connector. */
bool setup_is_chosen(void);
/* The options in HDF5_VOL_CONNECTOR when it names this connector, else "". */
const char *setup_options(void);
/* The directory that holds the plugin, found from this program's own place. From malloc. */
MUST_CHECK char *setup_plugin_directory(error_report *error);
/* Sets both variables, for the programs that this process starts. Each option follows a space. */
MUST_CHECK int setup_export(const char *options, error_report *error);

#endif

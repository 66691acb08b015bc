/* All that a run's result depends on: the flags, the connector's options, and each source's name,
 * size and version. It is an object of texts, by what they describe. */
#ifndef TOOLS_H5ZARR_CONVERT_FINGERPRINT_H
#define TOOLS_H5ZARR_CONVERT_FINGERPRINT_H

#include "common/json.h"
#include "core/command.h"
#include "storage/kv/kv.h"

/* Starts one, which the caller frees after a failure too. A flag or option counts unless it is
 * known to change nothing in the result. */
MUST_CHECK int fingerprint_of_choices(const command_flag *flags, const char *options,
                                      json **fingerprint, error_report *error);
/* For a source that has been opened. Looks at every file or object of a store. */
MUST_CHECK int fingerprint_add_source(json *fingerprint, size_t number, const char *name,
                                      const kv_settings *settings, error_report *error);

#endif

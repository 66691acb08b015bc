/* What a store makes of a file access list. */
#ifndef VOL_FILE_ACCESS_H
#define VOL_FILE_ACCESS_H

#include "vol/core/handle.h"

/* Refuses a page buffer that native HDF5 would refuse for a new file with these properties. */
MUST_CHECK int access_check_for_creation(hid_t list, const model_properties *properties,
                                         error_report *error);
/* Gives a file that has its model the close degree, and a list that reads back as a native file's.
 */
MUST_CHECK int access_keep(vol_file *file, hid_t list, error_report *error);
/* Makes `list` open files as `file` was opened: through this connector, with the same options. */
MUST_CHECK int access_use_connector(hid_t list, const vol_file *file, error_report *error);

#endif

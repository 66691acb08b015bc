/* The program that loaded the plugin, and its HDF5 library. */
#ifndef VOL_CORE_HOST_H
#define VOL_CORE_HOST_H

#include "common/error.h"

#include <stdbool.h>

/* `address` lies in the code that loads the plugin. */
void host_note_loader(const void *address);
/* Gives -1, having said why, unless the program's HDF5 is the one that the plugin was built for.
 * Call it before any HDF5 function. */
int host_check(void);
/* Whether HDF5 has failed to open a file natively, and is asking every plugin on its path. Call it
 * before any HDF5 function. */
bool host_is_probing(void);
/* One line on stderr, for what a user would otherwise never see. A line that repeats the last is
 * left out. */
void host_print(const char *format, ...) PRINTF_LIKE(1, 2);

#endif

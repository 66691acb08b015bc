/* Whether the HDF5 library that loaded the plugin is the one that it was built for. */
#ifndef VOL_HOST_H
#define VOL_HOST_H

#include <stdbool.h>

/* `address` lies in the code that loads the plugin. */
void host_note_loader(const void *address);
/* Gives -1, having said why, when no file can be served. Call it before any HDF5 function. */
int host_check(void);
/* HDF5 has failed to open a file natively, and is asking every plugin on its path. Call it before
 * any HDF5 function. */
bool host_is_probing(void);

#endif

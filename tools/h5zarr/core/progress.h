/* A progress bar with rate and time left, on standard error when that is a terminal. One at a
 * time; safe from any thread. */
#ifndef TOOLS_H5ZARR_CORE_PROGRESS_H
#define TOOLS_H5ZARR_CORE_PROGRESS_H

#include <stdint.h>

/* Amounts are bytes. The label is borrowed. */
void progress_start(const char *label, uint64_t total);
void progress_add(uint64_t amount);
/* Wipes the bar, before other output or at the end. The next progress_add draws it again. */
void progress_clear(void);

enum {
    SIZE_TEXT_SIZE = 24
};

/* Such as "1.5 MiB". Gives `text`. */
const char *size_text(double bytes, char text[SIZE_TEXT_SIZE]);

#endif

/* Large blocks of memory, where the first touch of each page costs more than the copy into it. */
#ifndef STORAGE_GATHER_MEMORY_PAGES_H
#define STORAGE_GATHER_MEMORY_PAGES_H

#include <stddef.h>

/* As malloc, in huge pages where the system has them. Safe from any thread. */
void *pages_allocate(size_t size);

/* The same, but a few blocks that were given back are used again. One thread at a time. */
void *pages_take(size_t size);
void pages_give_back(void *block, size_t size);

/* Maps, in parallel, the pages of a buffer that is about to be overwritten. Changes no content, but
 * asks for huge pages there, as NumPy does. */
void pages_prepare(void *buffer, size_t size);

#endif

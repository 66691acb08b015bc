/* Large blocks of memory, where the first touch of each page costs more than the copy into it. */
#ifndef STORAGE_GATHER_MEMORY_PAGES_H
#define STORAGE_GATHER_MEMORY_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/* As malloc, in huge pages where the system has them. A large block starts a cache line, so a file
 * is read straight into it. Safe from any thread. */
void *pages_allocate(size_t size);

/* The same, but a few blocks that were given back are used again. One thread at a time. */
void *pages_take(size_t size);
void pages_give_back(void *block, size_t size);

/* Asks for huge pages in a buffer that is about to be overwritten, as NumPy does. Changes no
 * content. Where threads will share pages it also maps them, in parallel, or each would clear all.
 * True when it has left new pages to be mapped as they are touched. */
bool pages_prepare(void *buffer, size_t size, bool is_shared);

#endif

#include "storage/gather/memory/pages.h"

#include "common/executor.h"
#include "common/runtime.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20,
    PREPARED_AT_ONCE = 2 * HUGE_PAGE,
    SPARE_COUNT = 32,
    SPARE_BYTES = 32 << 20,
    SPARE_MINIMUM = 32 << 10, /* malloc keeps smaller blocks itself */
};

static struct spare_block {
    void *data;
    size_t size;
} spares[SPARE_COUNT];
static size_t spare_count;
static size_t spare_bytes;

void *pages_allocate(size_t size)
{
    if (size < HUGE_PAGE)
        return size < SPARE_MINIMUM ? malloc(size)
                                    : aligned_alloc(CACHE_LINE, size + -size % CACHE_LINE);
    void *block = NULL;
    size_t rounded = (size + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE;
    if (posix_memalign(&block, HUGE_PAGE, rounded > size ? rounded : size) != 0)
        return NULL;
    /* Advice is only for speed, so its failure does not matter. */
    (void)madvise(block, rounded, MADV_HUGEPAGE);
    return block;
}

static void *remove_spare(size_t index)
{
    void *block = spares[index].data;
    spare_bytes -= spares[index].size;
    memmove(&spares[index], &spares[index + 1], (--spare_count - index) * sizeof spares[0]);
    return block;
}

void *pages_take(size_t size)
{
    for (size_t i = spare_count; i-- > 0;)
        if (spares[i].size == size)
            return remove_spare(i);
    return pages_allocate(size);
}

void pages_give_back(void *block, size_t size)
{
    if (!block || size < SPARE_MINIMUM || size > SPARE_BYTES) {
        free(block);
        return;
    }
    while (spare_count == SPARE_COUNT || spare_bytes + size > SPARE_BYTES)
        free(remove_spare(0));
    spares[spare_count++] = (struct spare_block){block, size};
    spare_bytes += size;
}

static void free_spares(void)
{
    while (spare_count > 0)
        free(remove_spare(spare_count - 1));
}

RUNTIME_PART(.level = RUNTIME_CACHE, .shutdown = free_spares)

#ifdef MADV_POPULATE_WRITE

typedef struct page_range {
    uint8_t *start;
    size_t size;
} page_range;

static bool is_mapped(uint8_t *page)
{
    unsigned char resident = 0;
    return mincore(page, 1, &resident) != 0 || (resident & 1);
}

static int populate_some(void *context, size_t index, error_report *error)
{
    (void)error;
    const page_range *range = context;
    uint8_t *start = range->start + index * PREPARED_AT_ONCE;
    size_t left = range->size - index * PREPARED_AT_ONCE;
    (void)madvise(start, left < PREPARED_AT_ONCE ? left : PREPARED_AT_ONCE, MADV_POPULATE_WRITE);
    return 0;
}

bool pages_prepare(void *buffer, size_t size, bool is_shared)
{
    if (size < 2 * PREPARED_AT_ONCE)
        return false;
    size_t skipped = -(uintptr_t)buffer % HUGE_PAGE;
    page_range range = {(uint8_t *)buffer + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE};
    if (is_mapped(range.start) && is_mapped(range.start + range.size - HUGE_PAGE))
        return false;
    /* Every page is about to be used, so huge ones waste nothing. */
    (void)madvise(range.start, range.size, MADV_HUGEPAGE);
    size_t count = is_shared ? (range.size + PREPARED_AT_ONCE - 1) / PREPARED_AT_ONCE : 0;
    (void)!executor_for_each(count, populate_some, &range, ERROR_IGNORED);
    return !is_shared;
}

#else

bool pages_prepare(void *buffer, size_t size, bool is_shared)
{
    (void)buffer, (void)size, (void)is_shared;
    return false;
}

#endif

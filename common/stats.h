/* The process's counters, which H5zarr_get_stats shows. Safe from any thread. */
#ifndef COMMON_STATS_H
#define COMMON_STATS_H

#include <stdint.h>

typedef enum stats_counter {
    STATS_REQUESTS,
    STATS_RETRIES,
    STATS_BYTES_READ,
    STATS_BYTES_WRITTEN,
    STATS_CACHE_HITS,
    STATS_CACHE_MISSES,
    STATS_COUNTER_COUNT
} stats_counter;

void stats_add(stats_counter counter, uint64_t amount);
uint64_t stats_get(stats_counter counter);

#endif

/* The parts of h5zarr check. A function here fails only when checking cannot go on; what is wrong
 * with the store is a finding. */
#ifndef TOOLS_H5ZARR_CHECK_H
#define TOOLS_H5ZARR_CHECK_H

#include "core/command.h"
#include "core/store.h"

typedef enum finding {
    FINDING_DAMAGED,
    FINDING_STALE,
    FINDING_LEFTOVER,
    FINDING_UNCHECKED,
    FINDING_KINDS
} finding;

typedef struct checker {
    named_store *store;
    bool clean;
    json *listed; /* has a member for each prefix that consolidated metadata lists */
    uint64_t findings[FINDING_KINDS];
    uint64_t chunks; /* decoded */
} checker;

/* report.c: prints a line, and counts it. */
void check_report(checker *check, finding kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* consolidated.c: compares each group's consolidated metadata with the nodes, and fills `listed`.
 */
MUST_CHECK int check_consolidated(checker *check, error_report *error);
/* objects.c: decodes an array's chunks or shards. Their names are relative to its prefix. */
MUST_CHECK int check_objects(checker *check, const zarr_array *array, const char *prefix,
                             const kv_listing *objects, error_report *error);

#endif

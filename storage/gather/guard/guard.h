/* Keeps an array's reads and writes from going by a document that another program has changed.
 *
 * A store checks the document first, and a read that fetched anything checks it afterwards, once in
 * each call of the gather core. Programs remove or change a document before its chunks, so what was
 * read under an unchanged document belongs to this array.
 *
 * Growth is the part of the shape that the document does not have yet. The store may hold values
 * there: a live writer's, who then has a claim on the array, or else leftovers of a crash or of
 * another library's shrink. Leftovers are cleared, and no write replaces another writer's values.
 */
#ifndef STORAGE_GATHER_GUARD_GUARD_H
#define STORAGE_GATHER_GUARD_GUARD_H

#include "storage/gather/cache/cache.h"

/* check.c */

/* Checks those that this call has not checked yet, as one batch. */
void guard_check_all(gather_array *const *arrays, size_t count);
MUST_CHECK int guard_check(gather_array *array, error_report *error);
/* Even if this call has checked already. */
MUST_CHECK int guard_check_again(gather_array *array, error_report *error);
/* The same after a read that found each chunk, whose requests may have shown already that nothing
 * in the store has changed. */
MUST_CHECK int guard_check_fetched(gather_array *array, error_report *error);

/* growth.c */

/* Whether the object has elements in the growth that this process has not stored to yet. */
bool growth_is_new_ground(const gather_array *array, const uint64_t *position);
bool growth_is_own(const gather_array *array, const uint64_t *position);
/* Readies the arrays to be stored to: claims those that have grown, and checks all. */
void growth_prepare_all(gather_array *const *arrays, size_t count);
/* All of an array that has no document is growth, which its owner claims. */
MUST_CHECK int growth_reserve(const gather_array *array, error_report *error);
/* Readies one object to be stored, of new ground or any other. */
MUST_CHECK int growth_prepare(gather_array *array, const uint64_t *position, error_report *error);
void growth_note_stored(gather_array *array, const uint64_t *position);
/* Sets `is_alone` unless another live writer is growing the array. If so, none can start until
 * growth_end_clearing, and all that lies outside the `stored` shape, but our own, is leftovers. */
MUST_CHECK int growth_begin_clearing(gather_array *array, bool *is_alone, error_report *error);
MUST_CHECK int growth_end_clearing(gather_array *array, error_report *error);
/* For MPI ranks, which cannot tell another program's values from each other's. It keeps all other
 * writers out of the growth until growth_end. */
MUST_CHECK int growth_claim_alone(gather_array *array, error_report *error);
/* Before the array takes another prefix, for which it will claim anew. */
void growth_move(gather_array *array);
/* The document has the whole shape now, or the growth is given up. */
void growth_end(gather_array *array);

#endif

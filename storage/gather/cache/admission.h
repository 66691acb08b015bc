/* Which chunks a read leaves in the cache. Only on the calling thread.
 *
 * A chunk that had to be decoded for a part of it is kept at once. One that can be read more
 * cheaply without the cache is kept when doing without has wasted as much as loading it would cost.
 */
#ifndef STORAGE_GATHER_CACHE_ADMISSION_H
#define STORAGE_GATHER_CACHE_ADMISSION_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/plan/plan.h"

bool admission_wanted(const transfer_plan *plan, const cached_object *object,
                      const chunk_task *task);
/* Records a read that went past the cache. `waste` is a cost, as executor.h defines it. */
void admission_note(const cached_object *object, size_t slot, uint64_t waste);

#endif

/* Small puts that run as one job, for a store that takes many at about the cost of one.
 *
 * A bundle is queued with its first put, and takes more until it is full or a thread starts on it.
 * So no put ever waits for others to come. */
#ifndef STORAGE_GATHER_WRITE_BUNDLE_H
#define STORAGE_GATHER_WRITE_BUNDLE_H

#include "storage/gather/write/job.h"

/* Queues the job in a bundle, if it suits one. */
bool bundle_offer(write_job *job);

#endif

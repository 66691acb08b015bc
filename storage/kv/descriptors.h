/* Sharing the process's file descriptors when they run short. Safe from any thread.
 *
 * A thread holds a claim for as long as it may have descriptors open. A step that finds none left
 * closes its own, waits until no other thread has a claim, and runs again alone:
 *
 *     descriptors_claim();
 *     do
 *         status = step(error);
 *     while (status < 0 && descriptors_retry(error));
 *     descriptors_release();
 *
 * A step whose descriptor has gone stale, because another host of NFS replaced the file, runs again
 * too.
 *
 * Claims nest. A thread that has one must not wait for a step that needs one on another thread. */
#ifndef STORAGE_KV_DESCRIPTORS_H
#define STORAGE_KV_DESCRIPTORS_H

#include "common/error.h"

#include <stdbool.h>

void descriptors_claim(void);
void descriptors_release(void);
bool descriptors_ran_out(const error_report *error);
/* False for any other failure, or when the step has already run alone, or often. */
MUST_CHECK bool descriptors_retry(const error_report *error);

/* The rest is for a thread that keeps its claim between steps, with idle connections. */

/* Returns when no other thread has a claim. None gets one until this thread's is released, or it
 * admits others. */
void descriptors_wait_until_alone(void);
void descriptors_admit_others(void);
/* Whether a thread is waiting to run alone. Each such thread first calls `alert`. */
bool descriptors_are_awaited(void);
void descriptors_set_alert(void (*alert)(void));
/* Lets the waiting threads run. Close what can be closed first. */
void descriptors_yield(void);
/* Whether the process has too few to spare for a new connection. */
bool descriptors_are_short(void);

#endif

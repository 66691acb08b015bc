/* Lets one thread wait for work that ends on others. */
#ifndef STORAGE_KV_COUNTDOWN_H
#define STORAGE_KV_COUNTDOWN_H

#include "common/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct countdown {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t unfinished;
    size_t awaited;
    bool failed;
    error_report error;
} countdown;

#define COUNTDOWN_INITIALIZER                                                                      \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER                     \
    }

void countdown_add(countdown *count);
/* `failure` is NULL after a success. */
void countdown_finish(countdown *count, const error_report *failure);
/* Waits until at most `unfinished` are left. Gives the first failure so far. */
MUST_CHECK int countdown_wait(countdown *count, size_t unfinished, error_report *error);

#endif

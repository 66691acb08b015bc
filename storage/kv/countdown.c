#include "storage/kv/countdown.h"

void countdown_add(countdown *count)
{
    pthread_mutex_lock(&count->lock);
    count->unfinished++;
    pthread_mutex_unlock(&count->lock);
}

void countdown_finish(countdown *count, const error_report *failure)
{
    pthread_mutex_lock(&count->lock);
    if (failure && !count->failed) {
        count->failed = true;
        count->error = *failure;
    }
    if (--count->unfinished <= count->awaited)
        pthread_cond_signal(&count->changed);
    pthread_mutex_unlock(&count->lock);
}

int countdown_wait(countdown *count, size_t unfinished, error_report *error)
{
    pthread_mutex_lock(&count->lock);
    count->awaited = unfinished;
    while (count->unfinished > unfinished)
        pthread_cond_wait(&count->changed, &count->lock);
    bool failed = count->failed;
    if (failed)
        *error = count->error;
    pthread_mutex_unlock(&count->lock);
    return failed ? -1 : 0;
}

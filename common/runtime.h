/* The state of the process: its settings, its open stores, forks and the shutdown. Safe from any
 * thread.
 *
 * A file that keeps state for the whole process describes it in a runtime_part. The runtime is the
 * only caller of pthread_atfork. While no store is open, the library keeps no descriptor, and no
 * thread but one that is finishing a job of executor_detach_blocking. */
#ifndef COMMON_RUNTIME_H
#define COMMON_RUNTIME_H

#include "common/error.h"

#include <pthread.h>
#include <stdint.h>

/* The order of locks: a thread that holds one part's lock may take only those of later levels.
 * Parts are locked for a fork, made idle and shut down in this order. */
typedef enum runtime_level {
    RUNTIME_CACHE,
    RUNTIME_NETWORK,
    RUNTIME_FILES,
    RUNTIME_EXECUTOR,
    RUNTIME_LEAF, /* takes no other part's lock while it holds its own */
} runtime_level;

/* All but the level is optional. */
typedef struct runtime_part {
    runtime_level level;
    /* Held across a fork, so that the child gets the state whole. The next three run under it. */
    pthread_mutex_t *lock;
    void (*before_fork)(void);
    void (*in_parent)(void);
    void (*in_child)(void); /* only the thread that forked exists here */
    /* Ends threads and closes descriptors. Runs when the last store closes, and before `shutdown`.
     * Neither may open or close a store, and the part must be able to start again after each. */
    void (*idle)(void);
    void (*shutdown)(void); /* frees the rest */
    struct runtime_part *next;
} runtime_part;

/* Registers a part when the library is loaded. Once in a file:
 *
 *     RUNTIME_PART(.level = RUNTIME_EXECUTOR, .lock = &lock, .idle = stop_workers)
 */
#define RUNTIME_PART(...)                                                                          \
    __attribute__((constructor)) static void register_part(void)                                   \
    {                                                                                              \
        static runtime_part part = {__VA_ARGS__};                                                  \
        runtime_register(&part);                                                                   \
    }
void runtime_register(runtime_part *part);

/* One more in a forked child than in its parent. State that was made under another generation is
 * inherited. Cheaper than getpid. */
unsigned runtime_generation(void);

typedef struct runtime_settings {
    unsigned threads;   /* 0 for this process's share of the usable cores, at most 16 */
    unsigned processes; /* that share the machine's cores; 0 counts as 1 */
    uint64_t cache_size;
} runtime_settings;

/* Call the first before opening a store, and the second once the open has succeeded. The first has
 * no effect while a store is open, so a failed open disturbs no other. */
void runtime_configure_if_idle(const runtime_settings *settings);
void runtime_configure(const runtime_settings *settings);
/* How many threads work at once, the caller's included. */
unsigned runtime_threads(void);
uint64_t runtime_cache_size(void);

/* Each store is counted from before its first request until after its last. A thread of the
 * library's own may call these only for a request to another store, which keeps the count up. */
void runtime_store_opened(void);
void runtime_store_closed(void);
/* Ends and frees what every part holds, so that the library can be unloaded. */
void runtime_shutdown(void);

/* Starts a thread that blocks every signal. Gives 0 or an errno code. */
MUST_CHECK int runtime_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

#endif

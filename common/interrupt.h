/* Ends a long wait for a server after Ctrl-C, in a host that catches the signal and can tell us so.
 * That is Python, on its main thread, while Ctrl-C would raise KeyboardInterrupt. The signal stays
 * Python's to handle once the call has returned. */
#ifndef COMMON_INTERRUPT_H
#define COMMON_INTERRUPT_H

#include <stdbool.h>

/* Around work that only reads, and so may fail at any point. They nest. */
void interrupt_watch(void);
void interrupt_unwatch(void);
/* For any thread: the watched work was interrupted and has not yet ended, so its requests fail. */
bool interrupt_is_pending(void);

/* The rest is for the executor. */

/* Whether this thread must call interrupt_poll as it works, and sleep only in interrupt_sleep. */
bool interrupt_is_watched(void);
void interrupt_poll(void);
/* Returns after interrupt_wake, or when it is time to poll. */
void interrupt_sleep(void);
void interrupt_wake(void);

#endif

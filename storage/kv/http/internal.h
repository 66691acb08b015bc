/* What the transport's files share, lowest first. */
#ifndef STORAGE_KV_HTTP_INTERNAL_H
#define STORAGE_KV_HTTP_INTERNAL_H

#include "storage/kv/http/easy.h"
#include "storage/kv/http/http.h"

/* crowding.c: how much a server bears at once. */

/* Milliseconds on a clock that only goes forward. */
uint64_t http_now(void);
void crowding_note_socket(http_call *call, int socket);
void crowding_note_connected(http_call *call);
/* Whether the server seems to have dropped the attempt's new connection. */
bool crowding_finds_drop(const http_call *call);
/* The caller of these two holds the queue's lock. How many calls may be in flight now. */
unsigned crowding_window(const http_store *store);
/* Learns from an attempt that has ended. True when its call is now one too many. */
bool crowding_adapt(const http_call *call, http_outcome outcome);

/* transfer.c: the bytes of one attempt. */

/* Whether Ctrl-C has ended the read that it is part of. If so, the call's error says it. */
bool transfer_is_interrupted(http_call *call);
/* Whether a running attempt is to end now: it is interrupted, or its connection was dropped. */
bool transfer_is_given_up(http_call *call);
MUST_CHECK http_readiness transfer_configure(http_call *call);
/* After a whole 2xx reply. Fails when the body is not what was asked for. */
MUST_CHECK int transfer_complete(http_call *call);

/* reply.c */

/* Fills in the call's results. */
http_outcome reply_classify(http_call *call, CURLcode result);
/* Whether the attempt sent nothing for want of a file descriptor. If so, the call's error says it.
 */
bool reply_lacked_descriptors(http_call *call, CURLcode result);

/* attempt.c: when to try again. */

/* Before a call's first attempt. */
void attempt_schedule(http_call *call);
/* After HTTP_READY, `call->attempt->easy` is to be run. */
MUST_CHECK http_readiness attempt_begin(http_call *call);
/* True when there is to be another, at `progress.due`. */
MUST_CHECK bool attempt_end(http_call *call, http_outcome outcome, bool was_one_too_many);
/* Ends an attempt without counting it. */
void attempt_discard(http_call *call);
/* After the last attempt, calls `done` and frees what the call holds. */
void attempt_no_more(http_call *call);

#endif

/* How much a server bears at once.
 *
 * A store starts with all its connections. Each sign of crowding narrows its window, and answers
 * widen that again. The signs are a request to slow down, a connection that fails, and one that is
 * dropped: a server with a full backlog just ignores it, and TCP takes seconds to try again. */
#include "storage/kv/http/internal.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <time.h>

enum {
    DEFAULT_CONNECTIONS = 64,
    ANSWERS_TO_WIDEN = 8,
    /* A connection gets so many times the fastest one's time, plus the slack. Each drop doubles
     * that. */
    CONNECTION_PATIENCE = 4,
    CONNECTION_SLACK_MS = 8,
    MAX_DROPS = 7,
};

uint64_t http_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void crowding_note_socket(http_call *call, int socket)
{
    call->attempt->socket = socket;
    if (!call->attempt->opened)
        call->attempt->opened = http_now();
}

void crowding_note_connected(http_call *call)
{
    if (!call->attempt->opened)
        return;
    unsigned took = (unsigned)(http_now() - call->attempt->opened) + 1;
    unsigned fastest = call->store->fastest_connection;
    if (fastest == 0 || took < fastest)
        call->store->fastest_connection = took;
}

/* A server may also finish the handshake, and then ignore the request. Only a get is given up then,
 * since the request may have arrived after all. */
bool crowding_finds_drop(const http_call *call)
{
    const http_attempt *attempt = call->attempt;
    uint64_t fastest = call->store->fastest_connection;
    uint64_t patience = (fastest * CONNECTION_PATIENCE + CONNECTION_SLACK_MS)
                        << call->progress.drops;
    if (!attempt->opened || fastest == 0 || call->progress.drops >= MAX_DROPS ||
        attempt->received > 0 || (attempt->is_connected && !call->get) ||
        http_now() - attempt->opened < patience)
        return false;
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(attempt->socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           (info.tcpi_state == TCP_SYN_SENT || info.tcpi_retransmits > 0);
}

unsigned http_connections(const http_store *store)
{
    return store->base.settings.connections ? store->base.settings.connections
                                            : DEFAULT_CONNECTIONS;
}

unsigned crowding_window(const http_store *store)
{
    return store->queue.window ? store->queue.window : http_connections(store);
}

bool crowding_adapt(const http_call *call, http_outcome outcome)
{
    struct call_queue *queue = &call->store->queue;
    unsigned window = crowding_window(call->store), others = queue->in_flight - 1;
    if (outcome != HTTP_RETRY) {
        if (queue->first_waiting && window < http_connections(call->store) &&
            ++queue->answered % ANSWERS_TO_WIDEN == 0)
            queue->window++;
        return false;
    }
    if (others == 0 || (call->status != 0 && call->status != 429 && call->status != 503))
        return false;
    /* Halfway, so that one chance failure among a few calls does not leave only a few. */
    queue->window = others < window ? (window + others) / 2 : window;
    queue->answered = 0;
    return others >= queue->window;
}

/* Building a call, and sending it. */
#include "storage/kv/http/internal.h"

#include <stdlib.h>

http_call *call_new(http_store *store, const char *method, const char *key,
                    void (*done)(http_call *), void *context, error_report *error)
{
    http_call *call = malloc(sizeof *call);
    if (call)
        *call = (http_call){store, method, key, .done = done, .context = context};
    else
        error_no_memory(error);
    return call;
}

int call_add_query(http_call *call, const char *name, const char *value)
{
    if (buffer_printf(&call->query, &call->error, "%s%s=", call->query.size ? "&" : "", name) < 0)
        return -1;
    return url_escape(&call->query, value, false, &call->error);
}

void call_send(http_call *call, int status)
{
    call->failed = true;
    if (status < 0 || network_submit(call) < 0)
        attempt_no_more(call);
}

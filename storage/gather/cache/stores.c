#include "storage/gather/cache/stores.h"

#include <errno.h>
#include <stdlib.h>

static store_state *states; /* newest first */

store_state *stores_hold(kv_store *store)
{
    store_state *state = states;
    while (state && state->store != store)
        state = state->next;
    if (!state) {
        state = calloc(1, sizeof *state);
        if (!state)
            return NULL;
        state->store = store;
        state->has_latency = kv_capabilities_of(store).has_latency;
        list_init(&state->waiting);
        state->next = states;
        states = state;
    }
    state->arrays++;
    return state;
}

void stores_release(store_state *state)
{
    if (!state || --state->arrays > 0)
        return;
    store_state **link = &states;
    while (*link != state)
        link = &(*link)->next;
    *link = state->next;
    free(state);
}

store_state *stores_first(void)
{
    return states;
}

void stores_note_write(store_state *state, const error_report *failure)
{
    /* An object that is damaged, forbidden or cannot be encoded is no sign of an outage. */
    if (!failure || failure->kind != ERROR_IO || failure->system_code == EACCES) {
        state->outages = 0;
    } else if (state->has_latency) {
        state->outages++;
        state->failure = *failure;
    }
}

#include "vol/core/state.h"

#include "common/runtime.h"

connector_state vol_state;

static void empty_type_cache(void)
{
    type_cache *cache = &vol_state.types;
    for (size_t i = 0; i < PREDEFINED_TYPE_COUNT; i++)
        type_release(cache->predefined[i]);
    for (size_t i = 0; i < RECENT_TYPE_COUNT; i++) {
        type_release(cache->recent[i].type);
        buffer_free(&cache->recent[i].encoding);
        type_release(cache->unregistered[i].from);
        type_release(cache->unregistered[i].to);
    }
    *cache = (type_cache){0};
}

RUNTIME_PART(.level = RUNTIME_LEAF, .shutdown = empty_type_cache)

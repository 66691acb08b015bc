/* Short ways to use a key-value store in a test. Each fails the test when the store does. */
#ifndef TESTS_UNIT_KV_HELPERS_H
#define TESTS_UNIT_KV_HELPERS_H

#include "storage/kv/resolver/resolver.h"
#include "testing.h"

byte_view text_view(const char *text);
kv_store *open_writable(const char *name);
void assert_closes(kv_store *store);
int count_open_descriptors(void);
void put_text(kv_store *store, const char *key, const char *text);
/* Each of the NULL-terminated keys gets itself as content. */
void put_each(kv_store *store, const char *const *keys);
/* `expected` is NULL for an absent key. */
void assert_object(kv_store *store, const char *key, const char *expected);
/* A space follows each entry of `expected`: "name", "prefix/", or "key:size" for KV_LIST_ALL. */
void assert_listing(kv_store *store, kv_operation operation, const char *prefix,
                    const char *expected);

/* A change that puts 'x' at the size_t index in `context`, and pads with '.' to reach it. */
kv_decision set_mark(void *context, const byte_view *current, byte_buffer *replacement,
                     error_report *error);

#endif

/* A store's keys by the store's name, whatever it is. Each fails the test when the store does. */
#ifndef TESTS_SUPPORT_KEYS_H
#define TESTS_SUPPORT_KEYS_H

#include "testing.h"

bool store_has_key(const char *store, const char *key);
/* From malloc, with a NUL after the content. `size` may be NULL. */
char *store_read_key(const char *store, const char *key, size_t *size);
/* Makes the store if there is none. */
void store_write_key(const char *store, const char *key, const char *text);
void store_remove_key(const char *store, const char *key);

#endif

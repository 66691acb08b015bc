/* OLD names, until their callers have moved to resolver/resolver.h. */
#define directory_is_shared(a, b) kv_identity_equal(kv_identity_of(a), kv_identity_of(b))
#define directory_replace(path, error) location_make_directory(path, false, error)
_Bool directory_is_link(const char *path);

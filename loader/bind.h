/* Loads a library whose undefined symbols are to come from another one, which is known only now. */
#ifndef LOADER_BIND_H
#define LOADER_BIND_H

#include <stdbool.h>

typedef struct bind_request {
    const char *path;
    const char *provider; /* the path of a loaded library, or empty for the program */
    bool is_copy;         /* a file is loaded only once, so a second binding needs a copy */
    int flags;            /* for dlopen */
} bind_request;

/* Gives a handle for dlsym, or NULL and the cause, which lasts until the next call of dlfcn.h. */
void *bind_library(const bind_request *request, const char **cause);

#endif

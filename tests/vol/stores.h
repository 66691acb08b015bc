/* Stores and native files for tests through the HDF5 API, which run with the connector set. */
#ifndef TESTS_VOL_STORES_H
#define TESTS_VOL_STORES_H

#include "common/buffer.h"
#include "keys.h"

#include <hdf5.h>
#include <stdlib.h>

/* Each fails the test, with HDF5's error stack, on a negative result. must_id gives the result. */
#define must(call) (void)check_result(call, #call, __FILE__, __LINE__)
#define must_id(call) check_result(call, #call, __FILE__, __LINE__)
hid_t check_result(hid_t result, const char *call, const char *file, int line);

/* The call must fail, with `part` somewhere in the error stack. */
#define must_fail(call, part)                                                                      \
    do {                                                                                           \
        must(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));                                               \
        check_failure(call, part, #call, __FILE__, __LINE__);                                      \
    } while (0)
void check_failure(hid_t result, const char *part, const char *call, const char *file, int line);

/* Where a scratch_test keeps a store: as local_name says or, when the suite runs against
 * object storage, under the URL in VOL_ZARR_TEST_URL. The last eight results stay valid. A test
 * that is about directories uses a plain name instead. */
const char *store_name(const char *name);

/* These take what store_name gave, or a plain name. `options` may be NULL. create_store checks
 * that a Zarr store resulted. */
hid_t create_store(const char *store, const char *options);
hid_t open_store(const char *store, unsigned flags, const char *options);
/* It is Zarr, and a name that ends in .zarr or .zip has given that container. */
void assert_is_store(const char *store);

/* Starts HDF5 again, with HDF5_VOL_CONNECTOR naming the connector or unset. */
void restart_library(bool with_variable);

/* With NULL options, the environment chooses the connector. */
hid_t store_access(const char *options);

/* The oracle: a file that the connector never sees. */
hid_t native_access(void);
hid_t create_native(const char *name);
hid_t open_native(const char *name, unsigned flags);

#endif

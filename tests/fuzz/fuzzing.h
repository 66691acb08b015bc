/* What the fuzz targets share. A broken property aborts, which libFuzzer reports with the input. */
#ifndef TESTS_FUZZ_FUZZING_H
#define TESTS_FUZZ_FUZZING_H

#include "storage/kv/backend.h"
#include "storage/zarr/array.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The report of the last call that failed. */
extern error_report report;

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Takes a line off the front. */
byte_view fuzz_line(byte_view *input);
/* NULL when the text is no JSON. */
json *fuzz_json(byte_view text);
/* Reads every byte, so that the sanitizer sees a view that points astray. */
void fuzz_touch(byte_view bytes);

/* Replaces a file in a directory that is removed at exit, and gives that directory. */
const char *fuzz_put_file(const char *key, byte_view content);

/* A read-only store, whose object for a key is what `serve` gives, or absent if that has no data.
 */
kv_store *fuzz_open_server(byte_view (*serve)(const char *key));
/* For a store of references: knows no URL. */
kv_opener fuzz_no_opener(const char *url);
/* Lists such a store, and reads its keys together. */
void fuzz_read_references(kv_store *store);

/* Encodes a sample chunk, if the array's are small, and checks that it decodes. Then decodes it
 * again as `damage` changes it, in groups of three bytes: a place and a new value. Last it decodes
 * `damage` itself. */
void fuzz_chunks(const zarr_array *array, byte_view damage);
/* The same for a 6 x 8 array of a type, whose codecs the input's first byte picks from a list of
 * JSON written with single quotes. */
void fuzz_codecs(const char *type, const char *const *choices, size_t count, byte_view input);

#endif

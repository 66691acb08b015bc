/* Short ways to use the model in a test. Each fails the test when the model does. */
#ifndef TESTS_UNIT_MODEL_HELPERS_H
#define TESTS_UNIT_MODEL_HELPERS_H

#include "keys.h"
#include "storage/model/model.h"
#include "storage/model/object/object.h"

#define STORE local_name("a.zarr")

extern error_report model_error;

model_file *create_model(const char *name);
model_file *open_model(const char *name, bool writable);
void flush_model(model_file *file);
void close_model(model_file *file);

/* These give borrowed objects, which have no user. */
model_object *add_group(model_object *parent, const char *name);
/* Of `length` bytes, in chunks of 8,192, with no maximum. */
model_object *add_dataset(model_object *parent, const char *name, uint64_t length);
model_object *member(model_object *group, const char *name);

/* Sets the first `count` elements. */
void fill_dataset(model_object *dataset, uint64_t count, uint8_t value);
uint8_t first_element(model_object *dataset);
void add_attribute(model_object *object, const char *name, uint8_t value);
/* The links' names in order, each followed by a space. */
void assert_links(model_object *group, const char *expected);

#endif

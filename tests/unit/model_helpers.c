#include "model_helpers.h"

#include <stdlib.h>
#include <string.h>

error_report model_error;

static void check(int status)
{
    if (status < 0)
        fail_msg("%s", model_error.message);
}

static model_options default_options(void)
{
    model_options options;
    check(options_parse(NULL, &options, &model_error));
    return options;
}

model_file *create_model(const char *name)
{
    model_options options = default_options();
    model_file *file = NULL;
    check(model_file_create(name, true, &options, NULL, &file, &model_error));
    return file;
}

model_file *open_model(const char *name, bool writable)
{
    model_options options = default_options();
    model_file *file = NULL;
    check(model_file_open(name, writable, &options, &file, &model_error));
    return file;
}

void flush_model(model_file *file)
{
    check(model_file_flush(file, &model_error));
}

void close_model(model_file *file)
{
    check(model_file_release(file, &model_error));
}

static model_object *borrow(model_object *object)
{
    model_object_release(object);
    return object;
}

model_object *add_group(model_object *parent, const char *name)
{
    model_object *group = NULL;
    check(model_group_create(parent->file, &(model_place){parent, name, false}, NULL, &group,
                             &model_error));
    return borrow(group);
}

model_object *add_dataset(model_object *parent, const char *name, uint64_t length)
{
    model_type_use type = {type_new_integer(1, false, ENDIAN_LITTLE, &model_error), NULL};
    model_space space = {.rank = 1, .extent = {length}, .maximum = {MODEL_UNLIMITED}};
    model_properties properties = {.layout = LAYOUT_CHUNKED, .chunk = {8192}};
    model_options options = default_options();
    model_object *dataset = NULL;
    check(model_dataset_create(&options, parent->file, &(model_place){parent, name, false}, &type,
                               &space, &properties, &dataset, &model_error));
    type_release(type.type);
    return borrow(dataset);
}

model_object *member(model_object *group, const char *name)
{
    model_object *object = NULL;
    check(model_link_open(group, name, &object, &model_error));
    return borrow(object);
}

static void transfer(model_object *dataset, bool writing, uint64_t count, uint8_t *elements)
{
    selection first;
    element_map map = {.memory_size = 1};
    gather_transfer whole = {.file = &first, .map = &map, .buffer = elements};
    selection_set_all(&first, 1, &count);
    check(model_dataset_chunks(dataset, writing, &whole.array, &model_error));
    check((writing ? gather_write : gather_read)(&whole, 1, &model_error));
}

void fill_dataset(model_object *dataset, uint64_t count, uint8_t value)
{
    uint8_t *elements = malloc(count);
    assert_non_null(elements);
    memset(elements, value, count);
    transfer(dataset, true, count, elements);
    free(elements);
}

uint8_t first_element(model_object *dataset)
{
    uint8_t element = 0;
    transfer(dataset, false, 1, &element);
    return element;
}

void add_attribute(model_object *object, const char *name, uint8_t value)
{
    model_type_use type = {type_new_integer(1, false, ENDIAN_LITTLE, &model_error), NULL};
    model_attribute *attribute = NULL;
    check(model_attribute_create(object, name, false, &type, &(model_space){0}, &attribute,
                                 &model_error));
    check(model_attribute_write(attribute, &value, &model_error));
    model_attribute_release(attribute);
    type_release(type.type);
}

void assert_links(model_object *group, const char *expected)
{
    byte_buffer names = {0};
    size_t count = 0;
    check(buffer_append(&names, "", 0, &model_error));
    check(model_link_count(group, &count, &model_error));
    for (size_t i = 0; i < count; i++) {
        model_link link;
        check(model_link_at(group, INDEX_BY_NAME, i, &link, &model_error));
        check(buffer_printf(&names, &model_error, "%s ", link.name));
    }
    assert_string_equal(names.data, expected);
    buffer_free(&names);
}

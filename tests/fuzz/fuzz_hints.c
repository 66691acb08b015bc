/* A store with one document on each line, opened and walked as h5dump would. */
#include "fuzzing.h"
#include "storage/model/model.h"

enum {
    DEEPEST = 3
};

static model_file *file;

static void read_attributes(model_object *object)
{
    size_t count;
    if (model_attribute_count(object, &count, &report) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        model_attribute *attribute;
        model_object *committed;
        const void *elements;
        if (model_attribute_at(object, i % 2 ? INDEX_BY_NAME : INDEX_BY_CREATION, i, &attribute,
                               &report) < 0)
            continue;
        if (model_attribute_read(attribute, &elements, &report) == 0)
            require(elements);
        if (model_attribute_committed_type(attribute, &committed, &report) == 0 && committed)
            model_object_release(committed);
        model_attribute_release(attribute);
    }
}

static void read_object(model_object *object)
{
    model_object *other;
    unsigned links;
    char *path;
    if (model_object_link_count(object, &links, &report) == 0 &&
        model_object_path(object, &path, &report) == 0)
        free(path);
    if (model_object_open_token(file, model_object_token(object), &other, &report) == 0)
        model_object_release(other);
    if (model_object_kind(object) == OBJECT_DATASET) {
        require(model_dataset_space(object)->rank <= MAX_RANK);
        if (model_dataset_committed_type(object, &other, &report) == 0 && other)
            model_object_release(other);
    }
    fuzz_touch(buffer_view(&model_object_properties(object)->fill));
    read_attributes(object);
}

static void walk(model_object *object, int depth)
{
    size_t count;
    read_object(object);
    if (model_object_kind(object) != OBJECT_GROUP || depth == DEEPEST ||
        model_link_count(object, &count, &report) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        model_link link;
        model_object *member;
        if (model_link_at(object, depth % 2 ? INDEX_BY_NAME : INDEX_BY_CREATION, i, &link,
                          &report) < 0)
            continue;
        fuzz_touch(link.value);
        if (link.link_class == LINK_HARD &&
            model_link_open(object, link.name, &member, &report) == 0) {
            walk(member, depth + 1);
            model_object_release(member);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {"zarr.json", "a/zarr.json", "x/zarr.json", "g/zarr.json",
                                       "_hdf5/zarr.json"};
    byte_view input = {data, size};
    const char *directory = NULL;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        directory = fuzz_put_file(keys[i], fuzz_line(&input));

    model_options options;
    require(options_parse("threads=1 mark=off unlimited=x", &options, &report) == 0);
    if (model_file_open(directory, false, &options, &file, &report) == 0) {
        walk(model_file_root(file), 0);
        require(model_file_release(file, &report) == 0);
    }
    return 0;
}

/* Recently translated types, and types as datasets and attributes use them. */
#include "vol/translate/type/type.h"

#include "common/map.h"
#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/core/state.h"
#include "vol/translate/netcdf.h"

#include <string.h>

enum {
    SHORT_KEY = 256, /* enough for a record of a few fields */
    LARGEST_KEY = 8192
};

/* These types cannot change, so the cache knows them by their IDs. The floats come first, and the
 * integers of exact width last, widest first. */
static const hid_t *const PREDEFINED[] = {
    &H5T_NATIVE_DOUBLE_g, &H5T_NATIVE_FLOAT_g,  &H5T_NATIVE_INT_g,   &H5T_NATIVE_UINT_g,
    &H5T_NATIVE_LONG_g,   &H5T_NATIVE_ULONG_g,  &H5T_NATIVE_LLONG_g, &H5T_NATIVE_ULLONG_g,
    &H5T_NATIVE_SHORT_g,  &H5T_NATIVE_USHORT_g, &H5T_NATIVE_SCHAR_g, &H5T_NATIVE_UCHAR_g,
    &H5T_NATIVE_INT64_g,  &H5T_NATIVE_UINT64_g, &H5T_NATIVE_INT32_g, &H5T_NATIVE_UINT32_g,
    &H5T_NATIVE_INT16_g,  &H5T_NATIVE_UINT16_g, &H5T_NATIVE_INT8_g,  &H5T_NATIVE_UINT8_g,
};
_Static_assert(COUNT_OF(PREDEFINED) == PREDEFINED_TYPE_COUNT, "the cache has a place for each");

static model_type *kept_or_inspected(model_type **kept, hid_t type_id, error_report *error)
{
    if (!*kept)
        *kept = type_inspect(type_id, error);
    return *kept ? type_retain(*kept) : NULL;
}

/* Starts at the last one found, since a program mostly uses one type again. */
static model_type **find_predefined(hid_t type_id)
{
    type_cache *cache = &vol_state.types;
    if (*PREDEFINED[cache->last_predefined] == type_id)
        return &cache->predefined[cache->last_predefined];
    for (size_t index = 0; index < PREDEFINED_TYPE_COUNT; index++)
        if (*PREDEFINED[index] == type_id)
            return &cache->predefined[cache->last_predefined = index];
    return NULL;
}

/* The only one that a number of this description can be. */
static size_t likely_predefined(bool is_float, size_t size, bool is_signed)
{
    if (is_float)
        return size == sizeof(double) ? 0 : 1;
    return PREDEFINED_TYPE_COUNT - 2 * (size_t)__builtin_ffs((int)size | 8) + !is_signed;
}

/* h5py passes copies of them, and comparing costs a tenth of encoding. */
static model_type **find_copy_of_predefined(hid_t type_id)
{
    H5T_class_t class = H5Tget_class(type_id);
    if (class != H5T_INTEGER && class != H5T_FLOAT)
        return NULL;
    size_t index = likely_predefined(class == H5T_FLOAT, H5Tget_size(type_id),
                                     class == H5T_FLOAT || H5Tget_sign(type_id) != H5T_SGN_NONE);
    return H5Tequal(type_id, *PREDEFINED[index]) > 0 ? &vol_state.types.predefined[index] : NULL;
}

bool type_is_native_number(hid_t type_id, const model_type *type)
{
    if (type->kind != TYPE_INTEGER && type->kind != TYPE_FLOAT)
        return false;
    type_cache *cache = &vol_state.types;
    size_t index = likely_predefined(type->kind == TYPE_FLOAT, type->size, type->is_signed);
    model_type **kept = find_predefined(type_id);
    if (kept)
        return *kept && type_equal(*kept, type);
    return cache->predefined[index] && type_equal(cache->predefined[index], type) &&
           H5Tequal(type_id, *PREDEFINED[index]) > 0;
}

model_type *type_from_hdf5(hid_t type_id, error_report *error)
{
    model_type **kept = find_predefined(type_id);
    if (kept || (kept = find_copy_of_predefined(type_id)))
        return kept_or_inspected(kept, type_id, error);

    /* Any other type is known by its encoding, which takes one call where its parts take dozens.
     * HDF5 gives the size only when it has no room, so a short encoding is padded with zeros. */
    uint8_t key[LARGEST_KEY];
    size_t size = SHORT_KEY;
    herr_t status = H5Tencode(type_id, memset(key, 0, size), &size);
    if (status >= 0 && size > SHORT_KEY && size <= sizeof key)
        status = H5Tencode(type_id, memset(key, 0, size), &size);
    if (status < 0) {
        report_take(error, "cannot use the datatype");
        return NULL;
    }
    if (size > sizeof key)
        return type_inspect(type_id, error);
    struct recent_type *recent = &vol_state.types.recent[hash_bytes(key, size) % RECENT_TYPE_COUNT];
    if (recent->encoding.size != size || memcmp(recent->encoding.data, key, size) != 0) {
        type_release(recent->type);
        recent->type = NULL;
        recent->encoding.size = 0;
        if (buffer_append(&recent->encoding, key, size, error) < 0)
            return NULL;
    }
    return kept_or_inspected(&recent->type, type_id, error);
}

uint64_t type_size_in_file(const model_type *type)
{
    enum {
        HEAP_POINTER_SIZE = 16,
        REFERENCE_HEADER_SIZE = 2
    };
    uint64_t size = type->size;
    switch (type->kind) {
    case TYPE_STRING:
    case TYPE_SEQUENCE:
        return HEAP_POINTER_SIZE;
    case TYPE_REFERENCE:
        return REFERENCE_HEADER_SIZE + HEAP_POINTER_SIZE;
    case TYPE_ARRAY:
        return type_array_length(type) * type_size_in_file(type->base);
    case TYPE_COMPOUND:
        for (size_t i = 0; i < type->member_count; i++)
            size = size - type->members[i].type->size + type_size_in_file(type->members[i].type);
        return size;
    default:
        return size;
    }
}

int type_use_from_hdf5(const vol_handle *parent, hid_t type_id, model_type_use *use,
                       error_report *error)
{
    *use = (model_type_use){.type = type_from_hdf5(type_id, error)};
    if (!use->type)
        return -1;
    if (use->type->kind == TYPE_ENUM && use->type->member_count == 0) {
        type_use_release(use);
        return error_set(error, ERROR_INVALID, "an enumeration has no members");
    }
    const vol_handle *committed = handle_of_id(type_id);
    if (committed && handle_shares_store(committed, parent))
        use->committed = model_object_retain(committed->object);
    return 0;
}

int type_use_to_hdf5(const vol_handle *user, const model_type *type, model_object *committed,
                     hid_t *type_id, error_report *error)
{
    if (!committed && netcdf_needs_float32(user->object, type))
        return (*type_id = H5Tcopy(H5T_NATIVE_FLOAT)) < 0
                   ? error_from_hdf5(error, "cannot make a datatype")
                   : 0;
    if (!committed)
        return (*type_id = type_to_hdf5(type, error)) < 0 ? -1 : 0;
    vol_handle *handle;
    int status = handle_for_object(user->file, committed, &handle, error);
    model_object_release(committed);
    return status < 0 ? -1 : handle_register(handle, type_id, error);
}

void type_use_release(model_type_use *use)
{
    type_release(use->type);
    model_object_release(use->committed);
    *use = (model_type_use){0};
}

/* Noticing the conversions that a program has put in place of HDF5's own, with H5Tregister. */
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"
#include "vol/translate/conversion/plan.h"
#include "vol/translate/type/type.h"

#include <dlfcn.h>
#include <sys/param.h>

/* Building a type costs several times the search for its conversion. 0 where there is none. */
static hid_t predefined(const model_type *type)
{
    /* By size, and then by byte order. */
    static const hid_t *const TYPES[][3][2] = {
        {{&H5T_STD_U16LE_g, &H5T_STD_U16BE_g},
         {&H5T_STD_U32LE_g, &H5T_STD_U32BE_g},
         {&H5T_STD_U64LE_g, &H5T_STD_U64BE_g}},
        {{&H5T_STD_I16LE_g, &H5T_STD_I16BE_g},
         {&H5T_STD_I32LE_g, &H5T_STD_I32BE_g},
         {&H5T_STD_I64LE_g, &H5T_STD_I64BE_g}},
        {{NULL, NULL},
         {&H5T_IEEE_F32LE_g, &H5T_IEEE_F32BE_g},
         {&H5T_IEEE_F64LE_g, &H5T_IEEE_F64BE_g}},
    };
    if (!type_is_plain_number(type) || type->kind == TYPE_BITFIELD || type->size == 1)
        return 0;
    size_t row = type->kind == TYPE_FLOAT ? 2 : type->is_signed;
    const hid_t *found = TYPES[row][type->size / 4][type->order == ENDIAN_BIG];
    return found ? *found : 0;
}

static bool is_in_hdf5(H5T_conv_t function)
{
    static uintptr_t found[31]; /* asking the loader is slow */
    uintptr_t address = (uintptr_t)function;
    uintptr_t *known = &found[address % COUNT_OF(found)];
    if (*known == address)
        return true;
    Dl_info place, hdf5;
    void *code;
    memcpy(&code, &function, sizeof code);
    if (!dladdr(code, &place) || !dladdr(native_vol, &hdf5) || place.dli_fbase != hdf5.dli_fbase)
        return false;
    *known = address;
    return true;
}

static bool is_the_programs(H5T_conv_t function)
{
    return function && !is_in_hdf5(function);
}

static H5T_conv_t find_for_any(const model_type *from, const model_type *to)
{
    hid_t source = type_to_hdf5(from, ERROR_IGNORED), destination = type_to_hdf5(to, ERROR_IGNORED);
    H5T_cdata_t *unused;
    H5T_conv_t function;
    H5E_BEGIN_TRY
    {
        function = H5Tfind(source, destination, &unused);
    }
    H5E_END_TRY
    id_close(source);
    id_close(destination);
    return function;
}

/* When a hard conversion is registered, HDF5 asks every other one to recalculate. One between
 * numbers has nothing to recalculate, so its flag is free to tell us. A soft one leaves no sign. */
static bool has_registered_since_last_call(void)
{
    H5T_cdata_t *data;
    if (!H5Tfind(H5T_NATIVE_UCHAR_g, H5T_NATIVE_LDOUBLE_g, &data))
        return true;
    bool flag = data->recalc;
    data->recalc = false;
    return flag;
}

/* Building two records costs several times a small read, so the usual answer is kept. */
static bool is_registered_for_records(const model_type *from, const model_type *to)
{
    type_cache *cache = &vol_state.types;
    if (has_registered_since_last_call())
        cache->unregistered_count = 0;
    for (size_t i = 0; i < MIN(cache->unregistered_count, RECENT_TYPE_COUNT); i++)
        if (type_equal(cache->unregistered[i].to, to) &&
            type_equal(cache->unregistered[i].from, from))
            return false;
    if (is_the_programs(find_for_any(from, to)))
        return true;
    struct type_pair *pair = &cache->unregistered[cache->unregistered_count++ % RECENT_TYPE_COUNT];
    type_release(pair->from);
    type_release(pair->to);
    *pair = (struct type_pair){type_retain((model_type *)from), type_retain((model_type *)to)};
    return false;
}

bool conversion_is_registered(const model_type *from, const model_type *to)
{
    if (from->kind == TYPE_COMPOUND)
        return is_registered_for_records(from, to);
    hid_t source = predefined(from), destination = predefined(to);
    H5T_cdata_t *unused;
    return is_the_programs(source && destination ? H5Tfind(source, destination, &unused)
                                                 : find_for_any(from, to));
}

#include "vol/translate/netcdf.h"

#include "storage/kv/resolver/programs.h"

static bool needs_netcdf_form(const model_object *object)
{
    return programs_need_netcdf_form(model_object_kind(object) == OBJECT_DATASET &&
                                     model_dataset_is_foreign(object));
}

bool netcdf_needs_float32(const model_object *owner, const model_type *type)
{
    return type->kind == TYPE_FLOAT && type->size < sizeof(float) && needs_netcdf_form(owner);
}

bool netcdf_needs_variable_text(const model_object *dataset)
{
    const model_type *type = model_object_type(dataset);
    return type->kind == TYPE_FIXED_STRING && type->size > 1 && needs_netcdf_form(dataset);
}

void netcdf_flatten(model_space *space)
{
    if (space->rank < 2 || !programs_called_by_netcdf())
        return;
    uint64_t count = value_count(space);
    *space = (model_space){.rank = 1, .extent = {count}, .maximum = {count}};
}

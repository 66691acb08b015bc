#include "vol/translate/info.h"

#include "vol/core/link_class.h"

#include <string.h>

void text_to_hdf5(const char *text, char *buffer, size_t size, size_t *length)
{
    text = text ? text : "";
    size_t whole = strlen(text);
    if (length)
        *length = whole;
    if (!buffer || size == 0)
        return;
    size_t kept = whole < size ? whole : size - 1;
    memcpy(buffer, text, kept);
    buffer[kept] = '\0';
}

H5O_type_t object_type_to_hdf5(const model_object *object)
{
    static const H5O_type_t types[] = {[OBJECT_GROUP] = H5O_TYPE_GROUP,
                                       [OBJECT_DATASET] = H5O_TYPE_DATASET,
                                       [OBJECT_TYPE] = H5O_TYPE_NAMED_DATATYPE};
    return types[model_object_kind(object)];
}

int object_info_to_hdf5(const vol_file *file, model_object *object, unsigned fields,
                        H5O_info2_t *info, error_report *error)
{
    *info = (H5O_info2_t){.type = H5O_TYPE_UNKNOWN, .token = H5O_TOKEN_UNDEF};
    if (fields & H5O_INFO_BASIC) {
        info->fileno = file->number;
        info->token = token_to_hdf5(model_object_token(object));
        info->type = object_type_to_hdf5(object);
        if (model_object_link_count(object, &info->rc, error) < 0)
            return -1;
    }
    if (fields & H5O_INFO_TIME)
        info->atime = info->mtime = info->ctime = info->btime = model_object_change_time(object);
    if (fields & H5O_INFO_NUM_ATTRS) {
        size_t count;
        if (model_attribute_count(object, &count, error) < 0)
            return -1;
        info->num_attrs = count;
    }
    return 0;
}

int link_info_to_hdf5(model_object *group, const model_link *link, H5L_info2_t *info,
                      model_object **object, error_report *error)
{
    bool ordered = model_object_properties(group)->link_order & ORDER_TRACKED;
    *info = (H5L_info2_t){.type = (H5L_type_t)link->link_class,
                          .corder_valid = ordered,
                          .corder = ordered ? link->creation_order : 0,
                          .cset = link->utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII};
    if (link->link_class != LINK_HARD) {
        info->u.val_size = link->value.size;
        return link_class_is_known(link->link_class)
                   ? link_class_value_size(link, &info->u.val_size, error)
                   : 0;
    }
    info->u.token = token_to_hdf5(link->token);
    return object ? model_link_open(group, link->name, object, error) : 0;
}

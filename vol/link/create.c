/* New links, and links that are copied or moved. Only a hard link is tied to its file: the others
 * cross between files of any kind, which h5repack relies on. */
#include "vol/link/link.h"

#include "vol/core/link_class.h"
#include "vol/core/report.h"
#include "vol/path/lookup.h"

#include <stdlib.h>
#include <string.h>

typedef struct link_request {
    const vol_handle *source;
    const H5VL_loc_params_t *from;
    const vol_handle *destination;
    const char *path;
    hid_t creation_list;
    hid_t access_list;
} link_request;

/* One of the two objects is NULL where the program gave H5L_SAME_LOC. */
static link_request describe_request(void *source, const H5VL_loc_params_t *from, void *destination,
                                     const H5VL_loc_params_t *to, hid_t creation_list,
                                     hid_t access_list)
{
    return (link_request){.source = source ? source : destination,
                          .from = from,
                          .destination = destination ? destination : source,
                          .path = to->loc_data.loc_by_name.name,
                          .creation_list = creation_list,
                          .access_list = access_list};
}

static bool is_all_native(const link_request *request)
{
    return request->source->tag == HANDLE_NATIVE && request->destination->tag == HANDLE_NATIVE;
}

static void *native_of(void *object)
{
    return object ? ((vol_handle *)object)->native : NULL;
}

static int locate_new_link(const link_request *request, link_location *location,
                           error_report *error)
{
    return path_locate_new_link(request->destination, request->path, request->creation_list,
                                request->access_list, location, error);
}

static int create_native(const link_location *location, H5VL_link_create_args_t *link,
                         hid_t creation_list, error_report *error)
{
    H5VL_loc_params_t path = handle_location_of(location->group, location->name);
    if (native_vol->link_cls.create(link, location->group->native, &path, creation_list,
                                    H5P_LINK_ACCESS_DEFAULT, H5P_DEFAULT, NULL) < 0)
        return error_from_hdf5(error, "cannot create the link '%s'", location->name);
    return 0;
}

static int put_hard_link(const link_location *location, const vol_handle *object,
                         hid_t creation_list, error_report *error)
{
    if (location->group->tag == HANDLE_NATIVE && object->tag == HANDLE_NATIVE) {
        H5VL_link_create_args_t link = {H5VL_LINK_CREATE_HARD,
                                        {.hard = {object->native, handle_location(object)}}};
        return create_native(location, &link, creation_list, error);
    }
    if (!handle_shares_store(location->group, object))
        return error_set(error, ERROR_INVALID, "interfile hard links are not allowed");
    model_place place = link_location_place(location);
    return model_link_create_hard(&place, object->object, error);
}

static int put_link_value(const link_location *location, H5L_type_t type, byte_view value,
                          hid_t creation_list, error_report *error)
{
    if (location->group->tag == HANDLE_STORE) {
        model_place place = link_location_place(location);
        return model_link_create(&place, type, value, error);
    }
    H5VL_link_create_args_t soft = {H5VL_LINK_CREATE_SOFT, {.soft = {(const char *)value.data}}};
    H5VL_link_create_args_t other = {H5VL_LINK_CREATE_UD, {.ud = {type, value.data, value.size}}};
    return create_native(location, type == H5L_TYPE_SOFT ? &soft : &other, creation_list, error);
}

static int create_hard(const link_request *request, error_report *error)
{
    vol_handle *object;
    link_location location;
    int status = -1;
    if (lookup_open(request->source, request->from, &object, error) < 0)
        return -1;
    if (locate_new_link(request, &location, error) < 0)
        goto done;
    status = put_hard_link(&location, object, request->creation_list, error);
done:
    link_location_clear(&location);
    handle_free(object);
    return status;
}

/* As in native HDF5, the class's callback finds the link in place. */
static int put_user_defined_link(const link_location *location, H5L_type_t type, byte_view value,
                                 error_report *error)
{
    model_link link = {.name = location->name, .link_class = type, .value = value};
    model_place place = link_location_place(location);
    if (!link_class_is_known(type))
        return error_set(error, ERROR_INVALID, "the link class %d is not registered", type);
    if (model_link_create(&place, type, value, error) < 0)
        return -1;
    return link_class_create(location->group, &link, error);
}

static int create_with_value(const link_request *request, H5L_type_t type, byte_view value,
                             error_report *error)
{
    link_location location;
    if (locate_new_link(request, &location, error) < 0)
        return -1;
    int status = location.group->tag == HANDLE_STORE && link_class_is_user_defined(type)
                     ? put_user_defined_link(&location, type, value, error)
                     : put_link_value(&location, type, value, request->creation_list, error);
    link_location_clear(&location);
    return status;
}

/* HDF5 keeps a soft link's path without repeated or trailing slashes. */
static int create_soft(const link_request *request, const char *path, error_report *error)
{
    char *tidy = malloc(strlen(path) + 1);
    if (!tidy)
        return error_no_memory(error);
    size_t length = 0;
    for (; *path; path++)
        if (*path != '/' || length == 0 || tidy[length - 1] != '/')
            tidy[length++] = *path;
    if (length > 1 && tidy[length - 1] == '/')
        length--;
    tidy[length] = '\0';
    int status =
        create_with_value(request, H5L_TYPE_SOFT, (byte_view){(uint8_t *)tidy, length + 1}, error);
    free(tidy);
    return status;
}

static int create_in_store(const link_request *request, const H5VL_link_create_args_t *link,
                           error_report *error)
{
    switch (link->op_type) {
    case H5VL_LINK_CREATE_HARD:
        return create_hard(request, error);
    case H5VL_LINK_CREATE_SOFT:
        return create_soft(request, link->args.soft.target, error);
    default:
        return create_with_value(request, link->args.ud.type,
                                 (byte_view){link->args.ud.buf, link->args.ud.buf_size}, error);
    }
}

herr_t link_create(H5VL_link_create_args_t *link, void *object, const H5VL_loc_params_t *location,
                   hid_t creation_list, hid_t access_list, hid_t transfer_list, void **async)
{
    void *source = link->op_type == H5VL_LINK_CREATE_HARD ? link->args.hard.curr_obj : NULL;
    link_request request = describe_request(source, &link->args.hard.curr_loc_params, object,
                                            location, creation_list, access_list);
    if (is_all_native(&request)) {
        H5VL_link_create_args_t unwrapped = *link;
        if (source)
            unwrapped.args.hard.curr_obj = native_of(source);
        return native_vol->link_cls.create(&unwrapped, native_of(object), location, creation_list,
                                           access_list, transfer_list, async);
    }
    error_report error;
    return create_in_store(&request, link, &error) < 0 ? report_push(&error, H5E_LINK) : 0;
}

/* `plain` becomes the class that the caller must unregister. */
static int register_plain(H5L_type_t type, H5L_type_t *plain, error_report *error)
{
    if (link_class_register_plain(type, error) < 0)
        return -1;
    *plain = type;
    return 0;
}

static int read_native_link(const link_location *location, H5L_type_t *type, H5L_type_t *plain,
                            byte_buffer *value, error_report *error)
{
    H5VL_loc_params_t path = handle_location_of(location->group, location->name);
    H5L_info2_t info = {0};
    H5VL_link_get_args_t query = {H5VL_LINK_GET_INFO, {.get_info = {&info}}};
    if (native_vol->link_cls.get(location->group->native, &path, &query, H5P_DEFAULT, NULL) < 0)
        return error_from_hdf5(error, "cannot find the link '%s'", location->name);
    *type = info.type;
    if (info.type == H5L_TYPE_HARD)
        return 0;
    if (link_class_is_user_defined(info.type) && !*plain) {
        /* The file shows only what the class's callback makes of the value. */
        if (link_class_is_known(info.type))
            return error_set(error, ERROR_UNSUPPORTED,
                             "the user-defined link '%s' can be copied out of an ordinary file "
                             "only while its class is not registered",
                             location->name);
        return register_plain(info.type, plain, error) < 0
                   ? -1
                   : read_native_link(location, type, plain, value, error);
    }
    if (buffer_reserve(value, info.u.val_size, error) < 0)
        return -1;
    value->size = info.u.val_size;
    query = (H5VL_link_get_args_t){H5VL_LINK_GET_VAL, {.get_val = {value->size, value->data}}};
    if (native_vol->link_cls.get(location->group->native, &path, &query, H5P_DEFAULT, NULL) < 0)
        return error_from_hdf5(error, "cannot read the link '%s'", location->name);
    return 0;
}

static int read_link(const link_location *location, H5L_type_t *type, H5L_type_t *plain,
                     byte_buffer *value, error_report *error)
{
    if (location->group->tag == HANDLE_NATIVE)
        return read_native_link(location, type, plain, value, error);
    model_link link;
    if (link_find(location, &link, error) < 0)
        return -1;
    *type = (H5L_type_t)link.link_class;
    return *type == H5L_TYPE_HARD ? 0
                                  : buffer_append(value, link.value.data, link.value.size, error);
}

static int copy_hard_link(const link_location *from, const link_location *to, hid_t creation_list,
                          error_report *error)
{
    vol_handle *object;
    if (path_follow_link(from, H5P_DEFAULT, &object, error) < 0)
        return -1;
    int status = put_hard_link(to, object, creation_list, error);
    handle_free(object);
    return status;
}

static int remove_link(const link_location *location, error_report *error)
{
    if (location->group->tag == HANDLE_STORE)
        return model_link_delete(location->group->object, location->name, error);
    H5VL_loc_params_t path = handle_location_of(location->group, location->name);
    H5VL_link_specific_args_t operation = {.op_type = H5VL_LINK_DELETE};
    if (native_vol->link_cls.specific(location->group->native, &path, &operation, H5P_DEFAULT,
                                      NULL) < 0)
        return error_from_hdf5(error, "cannot remove the link '%s'", location->name);
    return 0;
}

static int ask_class(const link_location *from, const link_location *to, model_link link,
                     bool moving, H5L_type_t *plain, error_report *error)
{
    if (!link_class_is_user_defined(link.link_class) || *plain)
        return 0;
    link.name = from->name;
    if (link_class_is_known(link.link_class))
        return to->group->tag == HANDLE_STORE
                   ? link_class_copy(to->group, to->name, &link, moving, error)
                   : 0;
    return register_plain((H5L_type_t)link.link_class, plain, error);
}

static int copy_or_move_link(const link_request *request, bool moving, error_report *error)
{
    link_location from, to = {0};
    H5L_type_t type, plain = 0;
    byte_buffer value = {0};
    int status = -1;
    if (path_locate_link(request->source, request->from->loc_data.loc_by_name.name,
                         request->access_list, &from, error) < 0 ||
        read_link(&from, &type, &plain, &value, error) < 0 ||
        locate_new_link(request, &to, error) < 0 ||
        ask_class(&from, &to, (model_link){.link_class = type, .value = buffer_view(&value)},
                  moving, &plain, error) < 0)
        goto done;

    if (moving && handle_shares_store(from.group, to.group)) {
        model_place place = link_location_place(&to);
        status = model_link_move(from.group->object, from.name, &place, error);
        goto done;
    }
    if (type == H5L_TYPE_HARD
            ? copy_hard_link(&from, &to, request->creation_list, error) < 0
            : put_link_value(&to, type, buffer_view(&value), request->creation_list, error) < 0)
        goto done;
    status = moving ? remove_link(&from, error) : 0;
    /* A move that fails leaves no copy, as far as that can be helped. */
    if (status < 0)
        (void)remove_link(&to, ERROR_IGNORED);
done:
    if (plain)
        H5Lunregister(plain);
    buffer_free(&value);
    link_location_clear(&to);
    link_location_clear(&from);
    return status;
}

/* The native connector has no use for a transfer list here. */
static herr_t copy_or_move(bool moving, void *source, const H5VL_loc_params_t *from,
                           void *destination, const H5VL_loc_params_t *to, hid_t creation_list,
                           hid_t access_list)
{
    link_request request =
        describe_request(source, from, destination, to, creation_list, access_list);
    const H5VL_link_class_t *native = &native_vol->link_cls;
    if (is_all_native(&request))
        return (moving ? native->move : native->copy)(native_of(source), from,
                                                      native_of(destination), to, creation_list,
                                                      access_list, H5P_DEFAULT, NULL);
    error_report error;
    return copy_or_move_link(&request, moving, &error) < 0 ? report_push(&error, H5E_LINK) : 0;
}

herr_t link_copy(void *source, const H5VL_loc_params_t *from, void *destination,
                 const H5VL_loc_params_t *to, hid_t creation_list, hid_t access_list,
                 hid_t transfer_list, void **async)
{
    (void)transfer_list, (void)async;
    return copy_or_move(false, source, from, destination, to, creation_list, access_list);
}

herr_t link_move(void *source, const H5VL_loc_params_t *from, void *destination,
                 const H5VL_loc_params_t *to, hid_t creation_list, hid_t access_list,
                 hid_t transfer_list, void **async)
{
    (void)transfer_list, (void)async;
    return copy_or_move(true, source, from, destination, to, creation_list, access_list);
}

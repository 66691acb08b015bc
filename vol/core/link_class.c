#include "vol/core/link_class.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_NESTED_CALLBACKS = 16 /* HDF5's default limit of links in a path */
};

typedef struct stand_in {
    void *file;
    void *from;              /* the group that has the link */
    void *to;                /* an empty one */
    char *name;              /* copied, since a callback may change the link's group */
    H5VL_loc_params_t link;  /* in `from` */
    const vol_handle *group; /* what callbacks get; with NULL, they do not run */
    bool expects_group;      /* HDF5 has yet to make a group's ID */
    void *opened;            /* the native group that it opened for that ID */
    vol_handle *last_closed; /* a duplicate */
    H5F_close_degree_t close_degree;
    bool was_closed;
    bool keeps_file; /* the two above are to be restored */
    unsigned depth;
    struct stand_in *outer;
} stand_in;

bool link_class_is_known(unsigned link_class)
{
    return link_class_is_user_defined(link_class) && link_class <= H5L_TYPE_MAX &&
           H5Lis_registered((H5L_type_t)link_class) > 0;
}

/* Closing the file ID of a callback must neither flush the store nor close its objects. */
static int lend_file(stand_in *self, vol_handle **handle, error_report *error)
{
    vol_file *file = self->group->file;
    self->keeps_file = true;
    self->close_degree = file->close_degree;
    self->was_closed = file->was_closed;
    file->close_degree = H5F_CLOSE_WEAK;
    file->was_closed = true;
    return handle_for_file(file, handle, error);
}

bool link_class_substitute(void *native, H5I_type_t type, vol_handle **handle)
{
    stand_in *self = vol_state.stand_in;
    error_report error;
    if (native != self->file && !(type == H5I_GROUP && self->expects_group))
        return false;
    self->expects_group = false;
    *handle = NULL;
    if (!self->group)
        return true;
    if (type == H5I_GROUP ? handle_duplicate(self->group, handle, &error) < 0
                          : lend_file(self, handle, &error) < 0)
        report_push(&error, H5E_LINK);
    else if (type == H5I_GROUP)
        self->opened = native;
    return true;
}

/* HDF5 unwraps the ID that a traversal gives, and then closes it. */
bool link_class_note_close(const vol_handle *handle)
{
    stand_in *self = vol_state.stand_in;
    if (handle != vol_state.last_unwrapped)
        return false;
    handle_free(self->last_closed);
    if (handle_duplicate(handle, &self->last_closed, ERROR_IGNORED) < 0)
        self->last_closed = NULL;
    return true;
}

static void *make_group(void *file, const char *name)
{
    H5VL_loc_params_t root = {.obj_type = H5I_FILE, .type = H5VL_OBJECT_BY_SELF};
    create_request request = {H5I_GROUP, name, .link_list = H5P_LINK_CREATE_DEFAULT,
                              H5P_GROUP_CREATE_DEFAULT, H5P_GROUP_ACCESS_DEFAULT};
    return native_create(file, &root, &request);
}

static H5VL_loc_params_t location_of(const char *name)
{
    return (H5VL_loc_params_t){.obj_type = H5I_GROUP,
                               .type = H5VL_OBJECT_BY_NAME,
                               .loc_data.loc_by_name = {name, H5P_LINK_ACCESS_DEFAULT}};
}

/* Needs `finish` even after a failure. */
static int begin(stand_in *self, const model_link *link, error_report *error)
{
    stand_in *outer = vol_state.stand_in;
    *self = (stand_in){.depth = outer ? outer->depth + 1 : 0, .outer = outer};
    if (!link_class_is_known(link->link_class))
        return error_set(error, ERROR_NOT_FOUND,
                         "the class %u of the user-defined link '%s' is not registered",
                         link->link_class, link->name);
    if (self->depth == MOST_NESTED_CALLBACKS)
        return error_set(error, ERROR_INVALID, "too many links: '%s' is past the limit of %d",
                         link->name, MOST_NESTED_CALLBACKS);
    if (!(self->name = text_format(error, "%s", link->name)) ||
        native_drop_id(native_create_in_memory(self), &self->file, error) < 0)
        return -1;
    if (!(self->from = make_group(self->file, "from")) ||
        !(self->to = make_group(self->file, "to")))
        return error_from_hdf5(error, "cannot make an in-memory HDF5 object");
    self->link = location_of(self->name);
    vol_state.stand_in = self;
    return 0;
}

static int finish(stand_in *self, int status)
{
    vol_state.stand_in = self->outer;
    if (self->keeps_file) {
        self->group->file->close_degree = self->close_degree;
        self->group->file->was_closed = self->was_closed;
    }
    void *groups[] = {self->opened, self->from, self->to};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i])
            native_close(groups[i], H5I_GROUP, H5P_DEFAULT, NULL);
    if (self->file)
        native_close(self->file, H5I_FILE, H5P_DEFAULT, NULL);
    handle_free(self->last_closed);
    free(self->name);
    return status;
}

static herr_t create(stand_in *self, const vol_handle *group, const model_link *link)
{
    H5VL_link_create_args_t arguments = {
        H5VL_LINK_CREATE_UD,
        {.ud = {(H5L_type_t)link->link_class, link->value.data, link->value.size}}};
    self->group = group;
    self->expects_group = true;
    return native_vol->link_cls.create(&arguments, self->from, &self->link, H5P_LINK_CREATE_DEFAULT,
                                       H5P_LINK_ACCESS_DEFAULT, H5P_DEFAULT, NULL);
}

/* HDF5 inserts a link before it makes the ID for the creation callback. So where that ID is
 * refused, the link is there and the callback has not run. */
static int begin_with_link(stand_in *self, const vol_handle *group, const model_link *link,
                           error_report *error)
{
    if (begin(self, link, error) < 0)
        return -1;
    if (create(self, NULL, link) < 0)
        H5Eclear2(H5E_DEFAULT);
    self->group = group;
    self->expects_group = true;
    return 0;
}

static int check(const stand_in *self, herr_t result, const char *verb, error_report *error)
{
    return result < 0
               ? error_from_hdf5(error, "cannot %s the user-defined link '%s'", verb, self->name)
               : 0;
}

int link_class_create(const vol_handle *group, const model_link *link, error_report *error)
{
    stand_in self;
    if (begin(&self, link, error) < 0)
        return finish(&self, -1);
    return finish(&self, check(&self, create(&self, group, link), "create", error));
}

int link_class_delete(const vol_handle *group, const model_link *link, error_report *error)
{
    stand_in self;
    H5VL_link_specific_args_t operation = {.op_type = H5VL_LINK_DELETE};
    if (begin_with_link(&self, group, link, error) < 0)
        return finish(&self, -1);
    herr_t result =
        native_vol->link_cls.specific(self.from, &self.link, &operation, H5P_DEFAULT, NULL);
    return finish(&self, check(&self, result, "delete", error));
}

int link_class_copy(const vol_handle *group, const char *name, const model_link *link, bool moving,
                    error_report *error)
{
    stand_in self;
    H5VL_loc_params_t to = location_of(name);
    if (begin_with_link(&self, group, link, error) < 0)
        return finish(&self, -1);
    herr_t result = (moving ? native_vol->link_cls.move : native_vol->link_cls.copy)(
        self.from, &self.link, self.to, &to, H5P_LINK_CREATE_DEFAULT, H5P_LINK_ACCESS_DEFAULT,
        H5P_DEFAULT, NULL);
    return finish(&self, check(&self, result, moving ? "move" : "copy", error));
}

int link_class_follow(const vol_handle *group, const model_link *link, vol_handle **object,
                      error_report *error)
{
    stand_in self;
    H5O_token_t unused;
    H5VL_object_specific_args_t operation = {H5VL_OBJECT_LOOKUP, {.lookup = {&unused}}};
    if (begin_with_link(&self, group, link, error) < 0)
        return finish(&self, -1);
    vol_state.last_unwrapped = NULL;
    herr_t result =
        native_vol->object_cls.specific(self.from, &self.link, &operation, H5P_DEFAULT, NULL);
    if (check(&self, result, "follow", error) < 0) {
        error->kind = ERROR_NOT_FOUND;
        return finish(&self, -1);
    }
    /* The program may keep the ID open. */
    const vol_handle *found =
        vol_state.last_unwrapped ? vol_state.last_unwrapped : self.last_closed;
    if (!found)
        return finish(&self, error_set(error, ERROR_INVALID,
                                       "the user-defined link '%s' gives an object that was not "
                                       "opened through this connector",
                                       self.name));
    return finish(&self, handle_duplicate(found, object, error));
}

static int query(const model_link *link, H5VL_link_get_args_t arguments, error_report *error)
{
    stand_in self;
    if (begin_with_link(&self, NULL, link, error) < 0)
        return finish(&self, -1);
    self.expects_group = false;
    herr_t result = native_vol->link_cls.get(self.from, &self.link, &arguments, H5P_DEFAULT, NULL);
    return finish(&self, check(&self, result, "read", error));
}

int link_class_value_size(const model_link *link, size_t *size, error_report *error)
{
    H5L_info2_t info = {0};
    int status =
        query(link, (H5VL_link_get_args_t){H5VL_LINK_GET_INFO, {.get_info = {&info}}}, error);
    *size = info.u.val_size;
    return status;
}

int link_class_value(const model_link *link, void *buffer, size_t size, error_report *error)
{
    return query(link, (H5VL_link_get_args_t){H5VL_LINK_GET_VAL, {.get_val = {size, buffer}}},
                 error);
}

static hid_t lead_nowhere(const char *name, hid_t group, const void *value, size_t size,
                          hid_t access_list, hid_t transfer_list)
{
    (void)name, (void)group, (void)value, (void)size, (void)access_list, (void)transfer_list;
    return H5I_INVALID_HID;
}

static ssize_t show_value(const char *name, const void *value, size_t size, void *buffer,
                          size_t room)
{
    (void)name;
    if (buffer && size > 0)
        memcpy(buffer, value, MIN(size, room));
    return (ssize_t)size;
}

int link_class_register_plain(H5L_type_t link_class, error_report *error)
{
    H5L_class_t plain = {H5L_LINK_CLASS_T_VERS, link_class, .trav_func = lead_nowhere,
                         .query_func = show_value};
    return H5Lregister(&plain) < 0 ? error_from_hdf5(error, "cannot register a link class") : 0;
}

/* A group's links, one name at a time. Following paths is the caller's job. */
#ifndef STORAGE_MODEL_API_LINK_H
#define STORAGE_MODEL_API_LINK_H

#include "storage/model/object/kinds.h"

/* Borrowed: valid until the group next changes. */
typedef struct model_link {
    const char *name;
    int link_class;
    bool utf8;
    int64_t creation_order;
    byte_view value; /* what H5Lget_val gives, a soft link's NUL included */
    uint64_t token;  /* of a hard link's object */
} model_link;

/* Looks at no other name, so it costs the same in a group of any size. */
MUST_CHECK int model_link_find(model_object *group, const char *name, model_link *link, bool *found,
                               error_report *error);
MUST_CHECK int model_link_count(model_object *group, size_t *count, error_report *error);
/* The Nth link in increasing order. Constant time while the group is unchanged. */
MUST_CHECK int model_link_at(model_object *group, model_index index, size_t position,
                             model_link *link, error_report *error);
/* The creation order that the next link will get. */
MUST_CHECK int model_link_next_order(model_object *group, int64_t *order, error_report *error);
/* Comes before an open that the program has asked for, which must not go by a stale copy of the
 * object's metadata. */
MUST_CHECK int model_link_confirm(model_object *group, const char *name, error_report *error);
/* The object behind a hard link. */
MUST_CHECK int model_link_open(model_object *group, const char *name, model_object **object,
                               error_report *error);

/* Each fails with ERROR_EXISTS where the name is taken. */
MUST_CHECK int model_link_create_hard(const model_place *place, model_object *target,
                                      error_report *error);
MUST_CHECK int model_link_create(const model_place *place, int link_class, byte_view value,
                                 error_report *error);
/* Within one file. */
MUST_CHECK int model_link_move(model_object *group, const char *name, const model_place *to,
                               error_report *error);
MUST_CHECK int model_link_delete(model_object *group, const char *name, error_report *error);

#endif

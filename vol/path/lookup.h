/* What a callback acts on, once its location is followed as far as stores go.
 *
 * When `handle` is native, the callback passes it on with `location`. When it is a store's, the
 * location is spent. */
#ifndef VOL_TARGET_H
#define VOL_TARGET_H

#include "vol/path/path.h"
#include "vol/core/native.h"
#include "vol/core/report.h"

typedef struct vol_target {
    const vol_handle *handle;
    H5VL_loc_params_t location;
    link_site site; /* what had to be opened; its name is that of a link */
    bool failed;    /* with `error` */
    error_report error;
} vol_target;

/* Each gives whether the target was found, and is followed by target_finish either way. */

/* The object that the location names. */
bool target_find(vol_target *target, void *object, const H5VL_loc_params_t *location);
/* The object whose attributes or links the location counts in. */
bool target_find_owner(vol_target *target, void *object, const H5VL_loc_params_t *location);
/* The group that holds the link that the location names, and in a store the link's name. */
bool target_find_link(vol_target *target, void *object, const H5VL_loc_params_t *location);

static inline bool target_is_native(const vol_target *target)
{
    return !target->failed && target->handle->tag == HANDLE_NATIVE;
}

/* Notes the result of work in a store, which reports to the target's error. */
static inline void target_check(vol_target *target, int status)
{
    target->failed = status < 0;
}

/* Frees what was opened. Gives `result`, or pushes the target's error and gives -1. */
#define target_finish(target, major, result)                                                       \
    (target_release(target) ? (result) : report_push(&(target)->error, major))
bool target_release(vol_target *target);

/* The create and open callbacks of groups, datasets and committed types, in a file of either kind.
 * Each gives NULL with an error pushed. */

/* Gives a reference. `parent` is in a writable store, and `place` is NULL for an anonymous object.
 */
typedef int (*store_creator)(const vol_handle *parent, const model_place *place,
                             const create_request *request, model_object **object,
                             error_report *error);
vol_handle *target_create(const vol_handle *start, const create_request *request,
                          store_creator create);
vol_handle *target_open(const vol_handle *start, const H5VL_loc_params_t *location, H5I_type_t kind,
                        const char *path, hid_t access_list);

#endif

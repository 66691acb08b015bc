/* The objects of a source that its conversion copies. */
#ifndef TOOLS_H5ZARR_JOB_TREE_H
#define TOOLS_H5ZARR_JOB_TREE_H

#include "job/job.h"

/* The object is open during the call. The root's path is "/". */
typedef int (*tree_visitor)(void *context, hid_t object, const char *path, const H5O_info2_t *info,
                            error_report *error);

/* Visits a group before its members, and those by name, less what --variables leaves out. Each
 * object is visited once, or with --plain once for each link that leads to it. That fails for a
 * link that dangles or closes a cycle. */
MUST_CHECK int tree_visit(const convert_job *job, const convert_source *source,
                          tree_visitor visitor, void *context, error_report *error);

/* Opens what a path from `start` leads to. An external link may lead only into the source's
 * folder, or where the option allow= says. */
MUST_CHECK int tree_follow(const convert_job *job, const convert_source *source, hid_t start,
                           const char *path, hid_t *object, error_report *error);

#endif

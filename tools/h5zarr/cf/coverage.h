/* The global attributes that say which times and places a file covers, by the Attribute Convention
 * for Data Discovery. */
#ifndef TOOLS_H5ZARR_CF_COVERAGE_H
#define TOOLS_H5ZARR_CF_COVERAGE_H

#include "cf/attribute.h"

enum {
    COVERAGE_LIMIT_COUNT = 8
};

typedef struct cf_coverage {
    cf_attribute limits[COVERAGE_LIMIT_COUNT];
    bool is_widened[COVERAGE_LIMIT_COUNT];
} cf_coverage;

MUST_CHECK int cf_coverage_read(hid_t file, cf_coverage *coverage, error_report *error);
/* Widens the limits that it has, to those of another file. */
MUST_CHECK int cf_coverage_widen(cf_coverage *coverage, hid_t file, error_report *error);
/* Rewrites the limits that were widened. */
MUST_CHECK int cf_coverage_write(const cf_coverage *coverage, hid_t file, error_report *error);
/* Whether that may rewrite or remove an attribute of this name. */
bool cf_coverage_includes(const char *name);

#endif

/* Units of measure, as UDUNITS spells them. */
#ifndef TOOLS_H5ZARR_CF_UNITS_H
#define TOOLS_H5ZARR_CF_UNITS_H

#include <stdbool.h>

/* Whether two spellings are known to name one unit, as "m/s" and "m s**-1" do. */
bool units_are_same(const char *a, const char *b);

#endif

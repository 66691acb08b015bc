/* Which program is running, where that decides how a store is shown. */
#ifndef STORAGE_KV_RESOLVER_PROGRAMS_H
#define STORAGE_KV_RESOLVER_PROGRAMS_H

#include <stdbool.h>

bool programs_inside_python(void);
/* Whether netCDF's shared library made the call that this thread is serving. It goes by the call,
 * since one process may use h5py too. It walks the stack, so ask only where the answer matters. */
bool programs_called_by_netcdf(void);
/* Whether to show something in a form that netCDF can read, in place of its own. */
bool programs_need_netcdf_form(bool is_foreign);
/* For a program that copies into a netCDF file. What another Zarr program wrote then takes netCDF's
 * forms, while what came from HDF5 goes back as it was. Call it before any store is open. */
void programs_write_for_netcdf(void);
/* The name in Unicode's composed form, by which the netCDF that made this call looks it up. For any
 * other caller it is a plain copy. It is empty if netCDF cannot look it up, and NULL when out of
 * memory. */
char *programs_compose_name(const char *name);
/* Whether the program writes back the NULL that native HDF5 gives for an unwritten string. */
bool programs_copy_unwritten_strings(void);

#endif

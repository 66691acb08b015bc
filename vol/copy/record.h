/* Records whose strings have a variable length, and their fixed form: the same members, with each
 * string as text of a fixed width that is padded with NULs. HDF5 converts neither into the other.
 */
#ifndef VOL_COPY_RECORD_H
#define VOL_COPY_RECORD_H

#include "storage/model/type/type.h"

/* In the two below, `widths` has a number for each string, in the order of the members. */
size_t record_count_strings(const model_type *type);
/* Raises the widths to hold the record's strings. */
void record_measure(const model_type *type, const uint8_t *record, size_t *widths);
/* Gives a type for type_release, or NULL. */
MUST_CHECK model_type *record_fixed_form(model_type *type, const size_t *widths,
                                         error_report *error);
bool record_is_fixed_form(const model_type *type, const model_type *fixed_type);

/* `fixed` starts as zeros. Fails for a string that does not fit. */
MUST_CHECK int record_to_fixed(const model_type *type, const uint8_t *record,
                               const model_type *fixed_type, uint8_t *fixed, error_report *error);
/* `record` starts as zeros, and gets strings from malloc. */
MUST_CHECK int record_from_fixed(const model_type *type, uint8_t *record,
                                 const model_type *fixed_type, const uint8_t *fixed,
                                 error_report *error);

#endif

/* A program's references, hobj_ref_t, hdset_reg_ref_t and H5R_ref_t, as stored ones and back.
 *
 * As in native HDF5, a reference whose target is gone can be read and written, and fails only when
 * it is followed. Reading one into another file opens that file. */
#ifndef VOL_TRANSLATE_REFERENCE_REFERENCE_H
#define VOL_TRANSLATE_REFERENCE_REFERENCE_H

#include "storage/model/value/value.h"
#include "vol/core/handle.h"

/* Starts as zeros but for `file`. */
typedef struct reference_context {
    vol_file *file;
    hid_t root_id; /* opened on first need */
} reference_context;

void reference_context_clear(reference_context *context);

/* `memory` holds one reference of `memory_kind`, and need not be aligned. */
MUST_CHECK int reference_read(reference_context *context, byte_view stored, type_class memory_kind,
                              void *memory, error_report *error);
MUST_CHECK int reference_write(reference_context *context, type_class memory_kind,
                               const void *memory, type_class stored_kind, byte_buffer *stored,
                               error_report *error);

/* The selection of a region reference. */
MUST_CHECK int region_from_space(hid_t space_id, value_reference *reference, error_report *error);
/* Replaces the selection of a space of the reference's rank. */
MUST_CHECK int region_select(const value_reference *reference, hid_t space_id, error_report *error);

#endif

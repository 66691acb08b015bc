/* The stored text of object references that were met lately. Attaching a dimension scale rewrites
 * every reference that the scale holds, so the same ones are parsed and printed over and over.
 *
 * A text depends on its target's token and path alone, so one memo serves all files. */
#ifndef VOL_REFERENCE_MEMO_H
#define VOL_REFERENCE_MEMO_H

#include "storage/model/object/object.h"

/* What these two give is borrowed until the next memo_add. NULL and empty mean "not known". */
const model_target *memo_find_target(byte_view text);
byte_view memo_find_text(const model_target *target);
/* Copies both. It may do nothing. */
void memo_add(const model_target *target, byte_view text);
void memo_clear(void);

#endif

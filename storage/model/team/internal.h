/* Keeping a team in step, for the rest of the model. */
#ifndef STORAGE_MODEL_TEAM_INTERNAL_H
#define STORAGE_MODEL_TEAM_INTERNAL_H

#include "storage/model/hierarchy.h"

/* team.c and write.c */

/* Whether another process changes the store's metadata for this one. */
bool team_follows(const model_file *file);
/* Waits for every member, and fails if the status of any says so. `team` may be NULL. */
MUST_CHECK int team_agree(model_team *team, int status, error_report *error);
/* The same, and then gives every member the leader's bytes. */
MUST_CHECK int team_share(model_team *team, int status, byte_buffer *bytes, error_report *error);
/* The same as team_agree, and late errors count too. */
MUST_CHECK int team_wait(model_file *file, int status, error_report *error);
/* Stores the waiting elements, and waits, so that the leader may move or delete keys. */
MUST_CHECK int team_begin(model_file *file, error_report *error);
/* Each lets later reads see other members' elements. The second also stores this member's. */
void team_forget(model_file *file);
MUST_CHECK int team_show_dataset(model_object *object, error_report *error);
MUST_CHECK int team_write(model_file *file, const team_transfer *call, error_report *error);

#endif

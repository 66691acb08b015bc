/* Who stores each object of a collective write, and when. */
#ifndef STORAGE_MODEL_TEAM_JUDGE_H
#define STORAGE_MODEL_TEAM_JUDGE_H

#include "storage/model/team/team.h"

/* Only the first `size` bytes are used, and sent. */
typedef struct object_name {
    uint64_t size;
    uint64_t token;
    uint64_t object_bytes;
    uint64_t position[MAX_RANK];
} object_name;

enum {
    ALONE = -1
};

typedef struct verdict {
    int32_t owner; /* ALONE when only one member touches the object */
    int32_t round; /* 0 when it is alone */
} verdict;

/* Takes the names that each member sent, and appends to its reply a verdict for each, in order. */
MUST_CHECK int team_judge(const model_team *team, const byte_buffer *names, uint64_t round_bytes,
                          byte_buffer *replies, error_report *error);

#endif

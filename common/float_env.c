#include "common/float_env.h"

static _Thread_local unsigned depth;

void float_env_enter(fenv_t *saved)
{
    if (depth++ > 0)
        return;
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

void float_env_leave(const fenv_t *saved)
{
    if (--depth == 0)
        fesetenv(saved);
}

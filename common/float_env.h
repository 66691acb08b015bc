/* The default floating-point environment, for code that turns numbers into stored text or bytes.
 *
 * The host program may have set another rounding mode, flush-to-zero or traps, as Fortran programs
 * do. None of those may change what a store holds. */
#ifndef COMMON_FLOAT_ENV_H
#define COMMON_FLOAT_ENV_H

#include <fenv.h>

/* Holds until the end of the block, and then puts back the program's settings and flags. Nested
 * uses cost nearly nothing. The compiler may move arithmetic out of the block unless its result is
 * stored through a pointer or passed to a function, so do not return a computed float from it. */
#define USE_DEFAULT_FLOAT_ENV                                                                      \
    __attribute__((cleanup(float_env_leave))) fenv_t program_float_env;                            \
    float_env_enter(&program_float_env)

void float_env_enter(fenv_t *saved);
void float_env_leave(const fenv_t *saved);

#endif

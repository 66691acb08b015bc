/* The CPU quota that a container or a batch system has set through Linux's control groups. */
#ifndef COMMON_CGROUP_H
#define COMMON_CGROUP_H

/* In cores, rounded up, or UINT_MAX for none. `membership` is the process's list of groups, such as
 * /proc/self/cgroup, and `top` is where they are mounted. */
unsigned cgroup_cores(const char *membership, const char *top);

#endif

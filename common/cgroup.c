#include "common/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file's first two numbers. One that is missing, or is "max", is 0. */
static void read_numbers(const char *directory, const char *name, long long numbers[2])
{
    char path[PATH_MAX], line[64], *rest;
    FILE *file = snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path
                     ? fopen(path, "re")
                     : NULL;
    if (!file || !fgets(line, sizeof line, file))
        *line = '\0';
    if (file)
        (void)fclose(file);
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static unsigned cores_of_group(const char *directory, bool is_version_2)
{
    long long numbers[2];
    read_numbers(directory, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    long long quota = numbers[0];
    if (quota > 0 && !is_version_2)
        read_numbers(directory, "cpu.cfs_period_us", numbers);
    long long period = numbers[is_version_2];
    if (quota <= 0 || period <= 0 || quota / period >= UINT_MAX)
        return UINT_MAX;
    return (unsigned)((quota - 1) / period + 1);
}

/* The quota of each group above the process's binds it too. A container may see its own group at
 * the top, and still be told the host's path to it, so missing directories are passed over. */
static unsigned cores_along(const char *top, const char *hierarchy, const char *group)
{
    char directory[PATH_MAX];
    unsigned fewest = UINT_MAX;
    if (snprintf(directory, sizeof directory, "%s%s%s/", top, hierarchy,
                 strcmp(group, "/") == 0 ? "" : group) >= (int)sizeof directory)
        return fewest;
    for (char *slash; (slash = strrchr(directory + strlen(top) + strlen(hierarchy), '/'));) {
        *slash = '\0';
        unsigned cores = cores_of_group(directory, !*hierarchy);
        fewest = cores < fewest ? cores : fewest;
    }
    return fewest;
}

/* A line is "ID:CONTROLLERS:PATH", and version 2 names no controller. */
static unsigned cores_of_line(char *line, const char *top)
{
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
    if (!group)
        return UINT_MAX;
    if (!*controllers)
        return cores_along(top, "", group);
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0) {
            unsigned alone = cores_along(top, "/cpu", group);
            return alone < UINT_MAX ? alone : cores_along(top, "/cpu,cpuacct", group);
        }
    return UINT_MAX;
}

unsigned cgroup_cores(const char *membership, const char *top)
{
    char line[PATH_MAX];
    unsigned fewest = UINT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return fewest;
    while (fgets(line, sizeof line, file)) {
        unsigned cores = cores_of_line(line, top);
        fewest = cores < fewest ? cores : fewest;
    }
    (void)fclose(file);
    return fewest;
}

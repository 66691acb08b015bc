#include "common/cgroup.h"

#include "testing.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static void put(const char *path, const char *text)
{
    char directory[PATH_MAX] = "";
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        (void)mkdir(memcpy(directory, path, (size_t)(slash - path)), 0777);
    write_file(path, text, strlen(text));
}

static void version_2_takes_the_least_quota_above_the_process(void **state)
{
    put("groups", "0::/pod/job\n");
    put("top/pod/job/cpu.max", "max 100000\n");
    put("top/other/cpu.max", "100000 100000\n");
    assert_int_equal(cgroup_cores("groups", "top"), UINT_MAX);
    put("top/pod/job/cpu.max", "800000 100000\n");
    assert_int_equal(cgroup_cores("groups", "top"), 8);
    put("top/pod/cpu.max", "125000 50000\n");
    assert_int_equal(cgroup_cores("groups", "top"), 3);
    put("groups", "0::/\n");
    put("top/cpu.max", "1000 100000\n");
    assert_int_equal(cgroup_cores("groups", "top"), 1);
}

static void version_1_is_found_in_a_container_that_is_told_the_hosts_path(void **state)
{
    put("groups", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/\n");
    put("top/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("top/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_cores("groups", "top"), UINT_MAX);
    put("top/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(cgroup_cores("groups", "top"), 4);
}

static void what_cannot_be_understood_is_no_quota(void **state)
{
    assert_int_equal(cgroup_cores("missing", "top"), UINT_MAX);
    put("groups", "nonsense\n0:\n0::/\n");
    put("top/cpu.max", "100000 0\n");
    assert_int_equal(cgroup_cores("groups", "top"), UINT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(version_2_takes_the_least_quota_above_the_process),
        scratch_test(version_1_is_found_in_a_container_that_is_told_the_hosts_path),
        scratch_test(what_cannot_be_understood_is_no_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

"""Sizes as typed, and limits read from folders laid out like /proc and the cgroups."""

import pytest

from lce_build.governor.budget import Figure, Resources, inspect_machine, resolve_budget
from lce_build.system.units import GIB, MIB, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("4GiB", 4 * GIB),
        ("4 GB", 4 * 10**9),
        ("4g", 4 * GIB),
        ("512Mi", 512 * MIB),
        ("75%", 6 * GIB),
        (" 1.5 gib\r", 1536 * MIB),
        (".5T", 512 * GIB),
        ("4\N{NO-BREAK SPACE}GiB", 4 * GIB),
    ],
)
def test_sizes(text, size):
    assert parse_size(text).bytes_of(8 * GIB) == size


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4096", "has no unit. Write 4096MiB"),
        ("1,5GB", "Use a point"),
        ("4 MB", "Check its unit"),
        ("150%", "up to 100%"),
        ("0%", "more than 0%"),
        ("9" * 400 + "g", "out of range"),
        *((text, "is not a size") for text in ("", "-4g", "4 gigs", "1e9", "4GiB2")),
    ],
)
def test_bad_sizes(text, message):
    with pytest.raises(ValueError, match=message):
        parse_size(text)


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return inspect_machine(root)


def test_version_2_takes_the_tightest_group_above(tmp_path):
    found = machine(
        tmp_path,
        {
            "proc/self/cgroup": "0::/ci/job/step",
            "proc/self/mountinfo": r"30 25 0:26 / /sys/c\040g rw shared:4 - cgroup2 cgroup2 rw",
            "sys/c g/ci/job/step/memory.max": "max",
            "sys/c g/ci/job/step/cpu.max": "max 100000",
            "sys/c g/ci/job/memory.max": 300 * MIB,
            "sys/c g/ci/job/memory.current": 10 * MIB,
            # The larger limit, but other jobs have used most of it.
            "sys/c g/ci/memory.max": 400 * MIB,
            "sys/c g/ci/memory.current": 390 * MIB,
            "sys/c g/ci/memory.stat": f"anon 1\nactive_file {40 * MIB}\ninactive_file {50 * MIB}",
            "sys/c g/ci/cpu.max": "50000 100000",
        },
    )
    assert found.total_memory == Figure(300 * MIB, f"in {tmp_path}/sys/c g/ci/job/memory.max")
    assert found.available_memory.value == 100 * MIB
    assert found.available_memory.source.endswith(
        "400 MiB in " + f"{tmp_path}/sys/c g/ci/memory.max"
    )
    assert found.cpus.value == 1


def test_version_1_in_a_container_that_sees_only_its_own_group(tmp_path):
    found = machine(
        tmp_path,
        {
            "proc/self/cgroup": "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n3:memory:/docker/1",
            "proc/self/mountinfo": "1 0 0:1 /docker/1 /sys/memory ro - cgroup cgroup rw,memory\n"
            "2 0 0:2 /docker/1 /sys/cpu ro - cgroup cgroup rw,cpu,cpuacct",
            "sys/memory/memory.limit_in_bytes": 200 * MIB,
            "sys/memory/memory.usage_in_bytes": 80 * MIB,
            "sys/memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {30 * MIB}",
            "sys/cpu/cpu.cfs_quota_us": 100000,
            "sys/cpu/cpu.cfs_period_us": 100000,
        },
    )
    assert (found.total_memory.value, found.available_memory.value) == (200 * MIB, 150 * MIB)
    assert found.cpus.value == 1


def test_version_1_shows_the_limit_of_a_parent_that_is_out_of_sight(tmp_path):
    found = machine(
        tmp_path,
        {
            "proc/self/cgroup": "3:memory:/pod/1",
            "proc/self/mountinfo": "1 0 0:1 /pod/1 /sys/memory ro - cgroup cgroup rw,memory",
            "sys/memory/memory.limit_in_bytes": 9223372036854771712,
            "sys/memory/memory.usage_in_bytes": 50 * MIB,
            "sys/memory/memory.stat": f"hierarchical_memory_limit {200 * MIB}",
        },
    )
    assert (found.total_memory.value, found.available_memory.value) == (200 * MIB, 150 * MIB)


def test_groups_without_limits_leave_the_machines_own(tmp_path):
    found = machine(
        tmp_path,
        {
            "proc/self/cgroup": "3:memory,cpu:/",
            "proc/self/mountinfo": "1 0 0:1 / /sys/all rw - cgroup cgroup rw,memory,cpu",
            "sys/all/memory.limit_in_bytes": 9223372036854771712,
            "sys/all/cpu.cfs_quota_us": -1,
            "sys/all/cpu.cfs_period_us": 100000,
        },
    )
    assert found.total_memory.source == "in this machine"
    assert found.cpus.source.startswith("CPUs in this")


def test_affinity_limits_the_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {3, 5, 9})
    assert inspect_machine(tmp_path).cpus == Figure(3, "CPUs in this process's affinity")


def test_each_figure_says_where_it_came_from():
    found = Resources(Figure(16 * GIB, "in all"), Figure(9 * GIB, "free"), Figure(8, "cores"))
    assert resolve_budget(found, None, None, held=GIB).describe().splitlines() == [
        "Memory budget: 9.0 GiB (90% of the 10.0 GiB free)",
        "Jobs at once:  8 (cores)",
    ]
    asked = resolve_budget(found, (parse_size("75%"), "--memory"), Figure(3, "--jobs")).describe()
    assert "12.0 GiB (--memory 75% of the 16.0 GiB in all)" in asked
    assert "warning: that is more than the 9.0 GiB free" in asked

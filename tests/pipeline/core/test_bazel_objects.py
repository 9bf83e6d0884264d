import os

import pytest

from lce_build.build.drivers.bazel_objects import trim


@pytest.mark.parametrize(
    ("most_bytes", "used_since", "kept"), [(30, 0, "abc"), (29, 0, "bc"), (30, 250, "c")]
)
def test_trimming_keeps_what_was_used_last(tmp_path, most_bytes, used_since, kept):
    (tmp_path / "cas").mkdir()
    for name, used in {"b": 200, "a": 100, "c": 300}.items():
        (tmp_path / "cas" / name).write_bytes(bytes(10))
        os.utime(tmp_path / "cas" / name, (used, used))
    trim(tmp_path, most_bytes, used_since)
    assert sorted(path.name for path in tmp_path.glob("cas/*")) == list(kept)

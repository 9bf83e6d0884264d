import pytest

from lce_build.explain.log_file import explain_file


@pytest.fixture
def explain(tmp_path):
    def explain_content(content):
        log = tmp_path / "log"
        log.write_bytes(content.encode() if isinstance(content, str) else content)
        return explain_file(log)

    return explain_content

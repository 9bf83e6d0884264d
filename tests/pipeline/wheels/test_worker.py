"""A wheel's process that ends without a result still has a reason."""

from types import SimpleNamespace

from lce_build.cli import main
from lce_build.wheels.matrix import Matrix
from lce_build.wheels.worker import _build_in_a_process


def test_a_process_that_crashes_is_quoted(tmp_path):
    (matrix_file := tmp_path / "matrix").write_bytes(b"")
    matrix = Matrix(None, (), None, scratch=tmp_path, logs=tmp_path, is_staged=False)
    result = _build_in_a_process(matrix, SimpleNamespace(identifier="a"), matrix_file)
    assert "EOFError" in result.failure.splitlines()[0]


def test_an_output_folder_that_loops_is_named(tmp_path, capfd):
    (tmp_path / "dist").symlink_to("dist")
    assert main(["wheel", str(tmp_path)]) == 2
    assert f"{tmp_path / 'dist'} is a symbolic link that loops" in capfd.readouterr().err

"""A corrupt or unwritable compilation cache only causes a recompilation."""

import resource

import pytest

from support import spawn_python, wait_for_process

PROGRAM = """
import numba, dlx

@dlx.cached(numba.njit)
def double_number(number):
    return 2 * number

print(double_number(number=21), sum(double_number.__wrapped__.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(("suffix", "byte_count"), [("nbi", 0), ("nbc", 100)])
def test_truncated_cache_file_is_rebuilt(tmp_path, suffix, byte_count):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run_program():
        env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return wait_for_process(spawn_python(tmp_path / "program.py", env=env))

    run_program()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:byte_count])

    assert [run_program(), run_program()] == [(0, "42 0\n"), (0, "42 1\n")]


def test_function_compiles_without_a_writable_cache_directory(tmp_path):
    # Even the superuser cannot create a directory at the path of a file.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "program.py").write_text(PROGRAM)
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))

    assert wait_for_process(spawn_python(tmp_path / "program.py", env=env)) == (0, "42 0\n")


@pytest.mark.parametrize("max_file_bytes", [0, 2000])
def test_function_runs_if_writing_the_cache_fails(max_file_bytes, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    process = spawn_python(tmp_path / "program.py", env=env, preexec_fn=limit_file_size)

    assert wait_for_process(process) == (0, "42 0\n")

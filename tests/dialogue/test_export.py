"""The copy of a domain directory that a run stores."""

import pytest
from dialogue.factories import TABLE, write_domain_directory

from dlx_dialogue import export_domain_files, read_domain


def export_domain(directory):
    copy = directory / "copy"
    copy.mkdir()
    for name, content in export_domain_files(directory).items():
        (copy / name).write_bytes(content)
    return copy


def read_all_text(directory):
    return "".join(file.read_text(encoding="utf-8") for file in directory.iterdir())


@pytest.mark.parametrize("version", [1, 2])
def test_copy_has_no_trace_of_an_unused_column(tmp_path, version):
    write_domain_directory(
        tmp_path,
        TABLE.replace(",02", ",secret"),
        format=version,
        details=[],
        types={"phone": "text"},
        labels={"phone": "hotline", "colour": "coat"},
        synonyms={"phone": {"secret": ["hidden"]}},
        wording={"fact_phone": "dial {value}", "hello": "Hi"},
    )
    with (tmp_path / "domain.toml").open("a") as file:
        file.write("# The phone is private.\n")

    copy = export_domain(tmp_path)

    assert not [w for w in ("phone", "secret", "hotline", "dial") if w in read_all_text(copy)]
    assert read_domain(copy).compute_hash() == read_domain(tmp_path).compute_hash()
    assert (read_domain(copy).labels["colour"], read_domain(copy).wording) == (
        "coat",
        {"hello": "Hi"},
    )


def test_copy_keeps_the_hash_if_the_unused_column_is_called_name(tmp_path):
    copy = export_domain(write_domain_directory(tmp_path, name=None))

    assert "Ada" not in read_all_text(copy)
    assert read_domain(copy).compute_hash() == read_domain(tmp_path).compute_hash()


@pytest.mark.parametrize(("version", "expected"), [(1, "'=1+1"), (2, "=1+1")])
def test_only_format_2_unescapes_cells_in_the_original_and_the_copy(tmp_path, version, expected):
    write_domain_directory(tmp_path, TABLE.replace(",01", ",'=1+1"), format=version)

    for directory in (tmp_path, export_domain(tmp_path)):
        assert read_domain(directory).columns["phone"][0] == expected

"""Reading one table from each supported file format, dialect and encoding."""

import contextlib
import csv
import io
import json
import random
import sqlite3
import unicodedata

import openpyxl
import pytest
from catalogue.tables import read_columns

ROWS = [
    ["name", "area", "food", "phone"],
    ["Café Noël", "centre", "crêpes", "01632 960001"],
    ["Müller, Sohn", "north", "german", "01632 960002"],
    ["The Ark", "centre", "german", "01632 960003"],
    ["Señor Taco", "south", "tapas", "01632 960004"],
    ["Ida's", "north", "crêpes", "01632 960005"],
    ["Olé", "south", "tapas", "01632 960006"],
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SLOTS = {"area": ["centre", "north", "south"], "food": ["crêpes", "german", "tapas"]}


def format_csv(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def build_workbook(*sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"part{number}")
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


def build_database(*tables):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        for table in tables:
            connection.execute(f'CREATE TABLE "{table}" ({", ".join(ROWS[0])})')
            connection.executemany(f'INSERT INTO "{table}" VALUES (?, ?, ?, ?)', ROWS[1:])
        return connection.serialize()


MIXED_CASE = [
    ["Name", "AREA ", " Food", "Phone"],
    [" Café  Noël", "CENTRE ", *ROWS[1][2:]],
    *ROWS[2:],
]
ROWS_WITH_TITLE = [
    ["Cafés of the town"],
    ["Updated", "2026"],
    [],
    *ROWS[:3],
    [],
    ["", "", "", ""],
    *ROWS[3:],
]
CONTENT_BY_FILE_NAME = {
    "semicolons.csv": format_csv(delimiter=";"),
    "tabs.tsv": format_csv(delimiter="\t"),
    "bom-crlf.csv": format_csv(lineterminator="\r\n").encode("utf-8-sig"),
    "cr.csv": format_csv(lineterminator="\r"),
    "windows.csv": format_csv(delimiter=";").encode("cp1252"),
    "unicode.txt": format_csv(delimiter="\t").encode("utf-16"),
    "unicode-big-endian.txt": ("\ufeff" + format_csv(delimiter="\t")).encode("utf-16-be"),
    "utf-32.csv": format_csv().encode("utf-32"),
    "bom.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-8-sig"),
    "combining-accents.csv": unicodedata.normalize("NFD", format_csv()),
    "quoted.csv": format_csv(quoting=csv.QUOTE_ALL),
    "titled.csv": format_csv(ROWS_WITH_TITLE),
    "padded-title.csv": format_csv([["Cafés", "", "", ""], *ROWS]),
    "separator-hint.csv": "sep=;\n" + format_csv(delimiter=";"),
    "repeated-header.csv": format_csv([*ROWS[:4], ROWS[0], *ROWS[4:]]),
    "with-total.csv": format_csv([*ROWS, ["Total:", "", "", "6"]]),
    "mixed-case.csv": format_csv(MIXED_CASE),
    "columns-swapped.csv": format_csv(row[::-1] for row in ROWS),
    "list.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"count": 6, "result": {"items": RECORDS}}),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "book.xlsx": build_workbook(ROWS),
    "titled.xlsx": build_workbook(ROWS_WITH_TITLE),
    "data.db": build_database("cafes'; --"),
}


@pytest.mark.parametrize("name", CONTENT_BY_FILE_NAME)
def test_every_file_format_gives_the_same_domain(create_domain, name):
    expected, actual = (
        create_domain(format_csv()).domain,
        create_domain(CONTENT_BY_FILE_NAME[name], file_name=name).domain,
    )

    assert (actual["entities"], actual["slots"]) == (6, SLOTS)
    assert actual["hash"] == expected["hash"]


def test_skipped_rows_are_reported(create_domain):
    output = create_domain(format_csv(ROWS_WITH_TITLE)).output

    assert 'row 1 "Cafés of the town", row 2 "Updated 2026"' in output
    assert "3 empty rows" in output


@pytest.mark.parametrize("word", ["Кафе", "咖啡馆", "☕🍰", "ÀÉÎÕÜ¿§¶", "a\u00a0b"])
def test_valid_utf_8_is_decoded_as_utf_8(create_domain, word):
    rows = [["name", "kind"], *([f"n{n}", word if n % 2 else "x"] for n in range(6))]

    assert " ".join(word.split()) in create_domain(format_csv(rows)).domain["slots"]["kind"]


RUSSIAN = format_csv(
    [["имя", "район"], *([f"кафе {n}", "север" if n % 2 else "юг"] for n in range(6))]
)
AMBIGUOUS_INPUTS = {
    "--encoding": (RUSSIAN.encode("cp1251"), "cp1251"),
    "--table": (build_workbook(ROWS, ROWS[:3]), "part0"),
    "--decimal": (
        format_csv([["name", "fee"], *([f"n{n}", f"{n},500"] for n in range(1, 7))]),
        ".",
    ),
}


@pytest.mark.parametrize("flag", AMBIGUOUS_INPUTS)
def test_ambiguous_input_is_rejected_with_the_option_that_resolves_it(create_domain, flag):
    content, value = AMBIGUOUS_INPUTS[flag]

    rejected = create_domain(content)
    assert (rejected.exit_code, flag in rejected.stderr) == (2, True)
    assert not rejected.directory.exists()
    assert create_domain(content, flag, value).domain["entities"] == 6


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("absent.csv", None, "No such file"),
        ("empty.csv", "", "it is empty"),
        ("header.csv", "name,area\n", "0 rows below the header"),
        ("long.csv", format_csv() + "Bob, Ann,north,thai,1\n", "line 8 has 5 cells"),
        ("quote.csv", format_csv() + '"Bob,north,thai,1\nAnn,a,b,c\n', "line 8 has a quote"),
        ("truncated.json", json.dumps(RECORDS)[:-20], "it is not JSON"),
        ("deep.json", "[" * 100_000, "nested too deeply"),
        ("truncated.xlsx", build_workbook(ROWS)[:300], "not a readable xlsx"),
        ("truncated.db", build_database("cafes")[:150], "SQLite cannot read it"),
        ("picture.csv", bytes(range(256)), "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_invalid_file_is_rejected_with_its_name_and_the_cause(
    create_domain, name, content, expected_message
):
    result = create_domain(content, file_name=name)

    assert result.exit_code == 2
    assert name in result.stderr
    assert expected_message in result.stderr


def test_xlsx_number_format_preserves_leading_zeros(create_domain):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["name", "kind", "zip"], *([f"n{n}", "ab"[n % 2], 501 + n] for n in range(6))]:
        workbook.active.append(row)
    for cell in workbook.active["C"]:
        cell.number_format = "00000"
    workbook.save(content)

    table = (
        create_domain(content.getvalue(), file_name="a.xlsx").directory / "table.csv"
    ).read_text()
    assert "n0,a,00501" in table


@pytest.mark.parametrize("name", ["semicolons.csv", "wrapped.json", "book.xlsx", "data.db"])
def test_corrupt_file_is_read_or_rejected_without_a_traceback(create_domain, name):
    rng, original = random.Random(name), CONTENT_BY_FILE_NAME[name]
    exit_codes = set()
    for _ in range(40):
        content = bytearray(original if isinstance(original, bytes) else original.encode())
        for _ in range(rng.randint(1, 4)):
            content[rng.randrange(len(content))] = rng.choice(b'\0\n",;{[a1\xff')
        exit_codes.add(create_domain(bytes(content), file_name=name).exit_code)

    assert exit_codes <= {0, 2}


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("name,price\nAlba,€10\nBell,€20\nCork,€30\n", "utf-8"),
        ("name,price\nAlba,£\nBell,££\nCork,£££\nDale,£££££\n", "cp1252"),
        ("name,price\n" + f"{'a' * 300},1\n" * 1000 + "Olé,2\n", "utf-8"),
        ("name,price\n" + f"{'a' * 300},1\n" * 1000 + "Olé,2\n", "cp1252"),
    ],
    ids=["euro signs", "pound signs", "late utf-8", "late cp1252"],
)
def test_detected_encoding_preserves_the_text(create_domain, content, encoding):
    result = create_domain(content.encode(encoding), "--no-ranges")

    assert (result.directory / "table.csv").read_text(encoding="utf-8") == content
    assert ("Decoded as cp1252" in result.output) == (encoding == "cp1252")


def test_ascii_with_a_control_character_delimiter_is_not_rejected_as_binary(create_domain):
    result = create_domain("name\x1fkind\na\x1fx\nb\x1fx\nc\x1fy\n", "--delimiter", "\x1f")

    assert result.domain["slots"] == {"kind": ["x", "y"]}


def test_byte_order_mark_is_removed_with_an_explicit_encoding(create_domain):
    content = json.dumps(RECORDS).encode("utf-8-sig")

    result = create_domain(content, "--encoding", "utf-8", file_name="cafes.json")

    assert result.domain["slots"] == SLOTS


@pytest.mark.parametrize("encoding", ["ascii", "no-such-codec", "base64"])
def test_wrong_or_unknown_explicit_encoding_is_rejected(create_domain, encoding):
    result = create_domain(format_csv(), "--encoding", encoding)

    assert result.exit_code == 2
    assert f"it is not {encoding} text" in result.stderr


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("юг", "cp1251"),
        ("Łódź", "cp1250"),
        ("Wrocław", "cp1250"),
        ("北京", "gbk"),
        ("서울", "euc-kr"),
        ("Müller", "mac-roman"),
        ("Olé", "mac-roman"),
        ("Café", "cp850"),
    ],
)
def test_other_encoding_is_rejected_instead_of_decoded_as_cp1252(create_domain, word, encoding):
    content = f"name,area\nAlba,{word}\nBell,{word}\nCork,x\n".encode(encoding)

    result = create_domain(content)

    assert (result.exit_code, "--encoding" in result.stderr) == (2, True)
    assert word in create_domain(content, "--encoding", encoding).domain["slots"]["area"]


def test_mixture_of_utf_8_and_cp1252_is_rejected(create_domain):
    content = "name,area\nAlba,Orléans\n".encode() + "Bell,Orléans\n".encode("cp1252")

    assert create_domain(content).exit_code == 2


def test_western_european_text_is_decoded_as_cp1252(create_domain):
    text = (
        "Conceição Þórshöfn Ærø Hämeenlinnaää größer créée L’Haÿ-les-Roses ¿Qué? ¡Él! «Été» "
        "20°C 5m³/h 1½ £5pw €€€ µm n°1 “à” MAÇÃ Mª ±2 Škoda®"
    )

    result = create_domain(f"name,area\nAlba,{text}\nBell,x\n".encode("cp1252"))

    assert read_columns(result)["area"][0] == text
    assert "Decoded as cp1252, as in Conceição" in result.output


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("data.db", ["--encoding", "cp1252"]),
        ("data.db", ["--header-row", "0"]),
        ("book.xlsx", ["--encoding", "cp1252"]),
        ("list.json", ["--delimiter", ";"]),
        ("list.json", ["--header-row", "2"]),
        ("list.json", ["--table", "cafes"]),
        ("tabs.tsv", ["--table", "cafes"]),
    ],
)
def test_option_without_an_effect_on_the_format_is_rejected(create_domain, name, flags):
    result = create_domain(CONTENT_BY_FILE_NAME[name], *flags, file_name=name)

    assert (result.exit_code, flags[0] in result.stderr) == (2, True)

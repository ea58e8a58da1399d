"""From a raw file to deployed code: every plain way of loading it gives the same answers."""

import csv
import json
import random
import sqlite3
import subprocess

import duckdb
import engines
import openpyxl
import pandas as pd
import pytest
from conftest import ROOT
from random_models import kinds_of

import treecomp
from treecomp import TreecompError
from treecomp.audit.running import runners
from treecomp.ir.outputs import Request

RELEASED = ROOT / "tests" / "released"
MARKS = [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", "."), ("\u202f", ",")]


def spelt_table(seed):
    """Clean columns, the text of a file that spells them in some way, and how to read it."""
    rng, size = random.Random(seed), 120
    yes, no = rng.choice([("yes", "no"), ("Yes", "No"), ("T", "F"), ("y", "n")])
    pools = {
        "amount": [round(rng.uniform(-3000, 9000), 2) for _ in range(size)],
        "ratio": [round(rng.random(), 2) for _ in range(9)] + rng.choice([[], [float("inf")]]),
        "count": list(range(9)),
        "shop": [3, 5, 12, 40],
        "town": ["Bern", "Zürich", "it's", "St. Gallen"],
        "member": [yes, no],
        "zip": ["007", "120", "450"],
        "paid": [True, False],
    }
    gap = rng.choice(["", "NA", "?", "NULL", "-999", "no info"])
    gapped = rng.sample(list(pools), rng.randint(0, 6))
    rows = [
        {
            n: None if n in gapped and rng.random() < 0.15 else rng.choice(p)
            for n, p in pools.items()
        }
        for _ in range(size)
    ]
    (thousands, decimal), delimiter = rng.choice(MARKS), rng.choice(",;\t")
    left, right = rng.choice([("", ""), ("", ""), (" ", ""), (" ", " "), ("", "\xa0")])
    minus = rng.choice("---−")

    unit, negative = (
        ["{}%", "${}", "{} €", "{} ft"][seed // 4 % 4],
        [minus + "{}", "({})"][seed // 8 % 2],
    )

    def cell(name, value):
        if isinstance(value, float):
            value = f"{value:,.2f}".translate({44: thousands, 46: decimal, 45: minus})
            if seed % 4 == 1 and name == "amount":
                value = (
                    unit.format(value.lstrip(minus))
                    if not value.startswith(minus)
                    else negative.format(unit.format(value[1:]))
                )
        return left + (gap if value is None else str(value)) + right

    lines = [[left + name for name in [*pools, "y"]]]
    lines += [[*map(cell, row, row.values(), strict=True), rng.choice("abc")] for row in rows]
    options = {"na": [gap]} if gap in ("-999", "no info") else {}
    return rows, lines, delimiter, options


def on_python(model, rows, language="python"):
    request = Request.of(model.tree, "rule")
    answers = runners()[language].run(model.compile(language, output="rule"), request, rows)
    return [answer if isinstance(answer, str) else answer[0] for answer in answers]


def imported(path, delimiter=",", encoding="utf-8"):
    """A database with the table that SQLite's .import makes."""
    with open(path, encoding=encoding, newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ({', '.join(f'[{name}] TEXT' for name in header)})")
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(header))})", rows)
    return database


def last_column(result):
    return [row[-1] for row in result.fetchall()]


@pytest.fixture
def case(request, tmp_path):
    rows, lines, delimiter, options = spelt_table(request.param)
    with open(path := tmp_path / "t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(lines)
    model = treecomp.learn(path, "y", prune="none", categorical="shop", **options)
    model.save(saved := tmp_path / ("m.json", "m.rules")[request.param % 2])
    reopened = treecomp.load(saved)
    assert reopened.fingerprint == model.fingerprint
    expected = model.predict_rule(pd.DataFrame(rows, dtype=object)).tolist()
    counts = {rule.id: rule.rows for rule in model.tree.rules}
    assert pd.Series(expected).value_counts().to_dict() == counts
    return reopened, path, delimiter, rows, expected


@pytest.mark.parametrize("case", range(40), indirect=True)
def test_every_route_gives_the_same_answers(case):
    model, path, delimiter, rows, expected = case
    assert model.predict_rule(path).tolist() == expected
    assert model.predict_rule(pd.read_csv(path, sep=delimiter)).tolist() == expected
    with open(path, encoding="utf-8", newline="") as file:
        cells = list(csv.DictReader(file, delimiter=delimiter))
    assert on_python(model, cells) == on_python(model, rows) == expected

    database, headings = imported(path, delimiter), {name.strip(): name for name in cells[0]}
    del headings["y"]
    for options in ({"dialect": "sqlite", "columns": headings}, {"connection": database}):
        select = model.to_sql(table="t", output="rule", **options)
        assert last_column(database.execute(select)) == expected

    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE t AS FROM read_csv('{path}', header = true)")
        expression = f"SELECT {model.to_sql('duckdb', output='rule')} FROM t"
        for form in ({"dialect": "duckdb"}, {"connection": database}):
            select = model.to_sql(table="t", output="rule", **form)
            assert last_column(database.execute(select)) == expected
        assert last_column(database.execute(expression)) == expected
        assert treecomp.verify(model, database, table="t", output="rule").ok


@pytest.mark.parametrize("case", range(12), indirect=True)
def test_other_languages_and_verify(case):
    model, path, delimiter, _, expected = case
    engines.program("node"), engines.program("cc"), engines.program("Rscript")
    with open(path, encoding="utf-8", newline="") as file:
        cells = list(csv.DictReader(file, delimiter=delimiter))
    assert on_python(model, cells, "javascript") == expected
    for result in (
        treecomp.verify(model, data=path, output="rule"),
        treecomp.verify(
            model, data=path, targets=["javascript", "c", "r", "polars"], output="rule"
        ),
    ):
        assert result.ok, str(result)


@pytest.mark.parametrize("case", range(1, 9), indirect=True)
def test_typed_tables_and_tables_of_text_on_each_engine(case, engine):
    model, path, delimiter, rows, expected = case
    if engine.name == "mysql" and any(row["ratio"] == float("inf") for row in rows):
        with pytest.raises(Exception, match="inf"):
            engine.load(kinds_of(model), rows)
        return
    suited = {"table": "t", "output": "rule", "connection": engine.connection}

    def selected(select):
        return engine.answers("rule", f"({select}) AS scored")

    engine.load(
        kinds_of(model), [row | {"count": row["count"] and float(row["count"])} for row in rows]
    )
    assert engine.answers(model.to_sql(engine.name, output="rule")) == expected
    assert selected(model.to_sql(engine.name, **suited)) == expected

    with open(path, encoding="utf-8", newline="") as file:
        cells = [
            {k.strip(): v for k, v in r.items()} for r in csv.DictReader(file, delimiter=delimiter)
        ]
    engine.load(dict.fromkeys(kinds_of(model), "text"), cells)
    assert selected(model.to_sql(engine.name, **suited)) == expected
    try:
        assert engine.answers(model.to_sql(engine.name, output="rule")) == expected
    except TreecompError:
        assert engine.name != "sqlite"  # Only it loads a clean column with its gaps as text.


@pytest.mark.parametrize(
    ("file", "target", "options"),
    [
        ("adult_head.data", "column_15", {}),
        ("algerian_fires.csv", "Classes", {"ignore": "DC"}),
        ("beer_consumption.csv", "Consumo de cerveja (litros)", {}),
        ("energy_efficiency.xlsx", "Y1", {}),
        ("sao_paulo_traffic.csv", "Slowness in traffic (%)", {}),
        ("telco_churn_head.csv", "Churn", {}),
        ("titanic.csv", "Survived", {}),
        ("watermelon_bom.csv", "好瓜", {}),
        ("watermelon_gbk.csv", "好瓜", {}),
    ],
)
def test_files_as_people_saved_them(reference_data, file, target, options):
    path = reference_data / "wild" / file
    for prune in (None, "none"):
        model = treecomp.learn(path, target, prune=prune, max_depth=8, **options)
        for form in (model, model.to_rules()):
            result = treecomp.verify(form, data=path, output="rule")
            assert result.ok and any(file in where for where in result.checked), str(result)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="new.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


POINTS = "x,y\n1.125,low\n1.25,low\n8.5,high\n9.5,high\n"


def test_a_clean_column_carries_nothing(saved):
    model = treecomp.learn(saved(POINTS), "y")
    assert model.to_rules() == treecomp.learn(pd.read_csv(saved(POINTS)), "y").to_rules()
    assert "format 1" in model.to_rules() and "_cleaned" not in model.to_python()


def test_a_cell_depends_on_no_other(saved):
    model = treecomp.learn(saved(POINTS), "y")
    assert model.predict(saved('x,sizes\n1.125,"38,40"\n')).tolist() == ["low"]
    assert model.predict(saved("x\n1.250\n8.75\n")).tolist() == ["low", "high"]
    assert model.predict(saved("x;n\n1,5;1\n8,75;2\n")).tolist() == ["low", "high"]
    for text in ("x;n\n1.250;1\n8,75;2\n", "x;n\n1,250;1\n"):
        with pytest.raises(
            TreecompError, match=r'line 2, column "x": .* reads two ways.*--decimal'
        ):
            model.predict(saved(text))
    assert model.predict(saved("x;n\n1.250;1\n8,75;2\n"), decimal=",").tolist() == ["high"] * 2


def test_number_cells_of_a_sheet_are_taken_as_they_are(saved, tmp_path):
    model = treecomp.learn(saved(POINTS.replace(",", ";").replace(".", ",")), "y")
    book = openpyxl.Workbook()
    for row in (["x"], [1.125], ["8,5"]):
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    assert model.predict(tmp_path / "new.xlsx").tolist() == ["low", "high"]


def test_a_thousands_point_that_was_loaded_as_a_fraction_is_an_error(saved):
    path = saved("n;t;y\n1.250;0,5;a\n980;0,5;a\n25.461;0,5;b\n30.000;0,5;b\n")
    model = treecomp.learn(path, "y")
    assert (
        model.predict(path).tolist()
        == list("aabb")
        == model.predict({"n": [1, 2, 3e4, 9e4]}).tolist()
    )
    with pytest.raises(TreecompError, match="marked thousands"):
        model.predict(pd.read_csv(path, sep=";"))
    with pytest.raises(duckdb.Error, match="marked thousands"):
        duckdb.sql(f"SELECT {model.to_sql('duckdb')} FROM read_csv('{path}')").fetchall()
    assert "whole number" in on_python(model, [{"n": 25.461}])[0]


def test_words_that_the_user_names_are_in_the_rule_text_and_in_diff(saved):
    path = saved("x,y\n-999,b\n1,a\n2,a\n8,b\n9,b\n")
    model = treecomp.learn(path, "y", na="-999")
    assert treecomp.parse_rules(model.to_rules()).predict(path).tolist() == list("baabb")
    result = treecomp.diff(model, model.to_rules().replace(', missing ("-999")', ""), path)
    assert result and not result.equivalent and result.differing_rows == 1
    assert 'x: missing ("-999") → plain cells' in str(result)


def test_verify_shows_the_rows_whose_spelling_training_never_had(cli, saved):
    treecomp.learn(saved("s,y\nann,a\nbob,b\nbob,b\n"), "y").save("m.json")
    status, out, _ = cli("verify", "m.json", saved("s,n\nbob,1\n ann,2\n"))
    assert status == 1 and 's = " ann"  (line 3)' in out and out.count("1 differ") >= 3


def test_scoring_answers_every_row(saved, caplog):
    headless = "39,a,1,x,no\n50,b,2,x,yes\n20,a,3,y,no\n60,b,4,y,yes\n"
    model = treecomp.parse_rules(treecomp.learn(saved(headless), "5").to_rules())
    for first in ("39,,,,", ",b,,,", "39,,,,\n,,3,,"):
        assert len(model.predict(saved(f"{first}\n{headless}"))) == 5 + first.count("\n")
    single = treecomp.learn({"x": [1, 2, 8, 9, None], "y": list("aabbc")}, "y")
    assert single.predict(saved("x\n\n1\n\n \n9\n")).tolist() == list("caccb")
    assert single.predict(saved("x,n\n1,1\n,\n9,2\n")).tolist() == list("ab")
    assert "Skipped 1 blank row" in caplog.text


@pytest.mark.parametrize("options", [{}, {"ignore": "x"}], ids=str)
def test_a_column_never_stands_in_for_its_namesake(options):
    model = treecomp.learn({"x": [5] * 4, "X": [1.5, 2, 8, 9], "y": list("aabb")}, "y", **options)
    for form in (model, treecomp.parse_rules(model.to_rules())):
        with pytest.raises(TreecompError, match='no column "X"'):
            form.predict({"x": [1]})
        with pytest.raises(TreecompError, match="are one name"):
            form.to_sql("duckdb")


def test_codes_past_2_to_the_53_are_unseen(engine, saved):
    text = f"target y: 0, 1 feature c: code rule 1: if c = {2**53} then 1 otherwise 0"
    model, codes = treecomp.parse_rules(text), [2**53, 2**53 + 1]
    engine.load({"c": "code"}, [{"c": code} for code in codes])
    assert (
        engine.answers(model.to_sql(engine.name)) == [1, 0] == model.predict({"c": codes}).tolist()
    )
    assert model.predict(saved(f"c\n{codes[0]}\n{codes[1]}\n")).tolist() == [1, 0]
    assert on_python(model, [{"c": form(c)} for form in (int, str) for c in codes]) == [1, 0] * 2
    script = f"{model.compile('javascript')}\nconsole.log(predict({{c: {codes[1]}n}}))"
    assert subprocess.check_output([engines.program("node"), "-e", script]) == b"0\n"


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1,5"])
def test_sqlite_does_not_take_a_number_that_it_cannot_read_for_missing(saved, cell):
    model = treecomp.learn(saved(POINTS), "y")
    with pytest.raises(sqlite3.OperationalError, match="Not a number"):
        imported(saved(f'x\n"{cell}"\n')).execute(model.to_sql("sqlite", table="t")).fetchall()


@pytest.mark.parametrize("file", json.loads((RELEASED / "answers.json").read_text()))
def test_released_models_keep_their_answers_and_fingerprints(file, examples, tmp_path):
    expected = json.loads((RELEASED / "answers.json").read_text())[file]
    data = RELEASED / "houses.csv" if file.startswith("houses") else examples / "penguins.csv"
    options = {"decimal": ","} if file == "houses.rules" else {}  # Its text lacks the mark.
    treecomp.load(RELEASED / file).save(tmp_path / file)
    for model in (treecomp.load(RELEASED / file), treecomp.load(tmp_path / file)):
        assert model.fingerprint == expected["fingerprint"]
        assert " ".join(map(str, model.predict_rule(data, **options))) == expected["rules"]


def test_a_released_model_tells_what_its_rule_text_lacks(tmp_path, caplog):
    assert not treecomp.diff(RELEASED / "houses.json", RELEASED / "houses.rules").equivalent
    treecomp.load(RELEASED / "houses.json").save(tmp_path / "m.rules")
    assert "--decimal" in caplog.text


def a_class_each(tmp_path, values, delimiter=",", **options):
    path = tmp_path / "each.csv"
    lines = [f"{value}{delimiter}c{number}" for number, value in enumerate(values)]
    path.write_text("\n".join([f"x{delimiter}y", *lines * 4, ""]))
    return path, treecomp.learn(path, "y", prune="none", **options)


def test_verify_gives_loaders_the_file_itself(tmp_path):
    path, model = a_class_each(tmp_path, [' "a"', ' "b"', "c"])
    assert not treecomp.verify(model, data=path).ok
    path, model = a_class_each(tmp_path, ["a", "b", "c"])
    assert not treecomp.verify(model, data=path).notices
    path.write_text("A title\n\n" + path.read_text())
    assert "copied to a plain file" in str(treecomp.verify(model, data=path))


def test_points_for_thousands_load_as_text(tmp_path):
    path, model = a_class_each(tmp_path, ["1.250", "2.500", "900", "5"], ";", decimal=",")
    found = imported(path, ";").execute(model.to_sql("sqlite", table="t"))
    assert last_column(found) == model.predict(path).tolist()


def test_a_point_that_training_never_had_is_not_guessed_at(tmp_path):
    path, model = a_class_each(tmp_path, ["1,250", "2,500", "0,900", "5"], ";")
    path.write_text("x;k\n1.250;1\n")
    with pytest.raises(TreecompError, match="reads two ways"):
        model.predict(path)
    assert model.predict(path, decimal=",").tolist() == ["c3"]


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_blank_numbers_are_missing_in_code(tmp_path, language):
    _, model = a_class_each(tmp_path, ["1", "2", ""])
    assert on_python(model, [{"x": "  "}], language) == on_python(model, [{"x": ""}], language)


def test_sql_for_a_table_of_text_is_probed(tmp_path):
    path, model = a_class_each(tmp_path, ["1", "2.5", "NA", "?"])
    connection, file = duckdb.connect(), tmp_path / "model.sql"
    connection.read_csv(str(path)).to_table("t")
    file.write_text(model.to_sql(connection=connection, table="t"))
    assert treecomp.verify(model, connection, table="t", file=file).ok
    file.write_text(file.read_text().replace(" 2e0", " 2.4e0"))
    assert not treecomp.verify(model, connection, table="t", file=file).ok


def test_names_that_cannot_be_meant_are_refused(tmp_path):
    _, model = a_class_each(tmp_path, ["1", "2"])
    with pytest.raises(TreecompError, match="has its own"):
        model.to_sql("duckdb", table="t", name="x")
    with pytest.raises(TreecompError, match="names a database") as error:
        model.to_sql("postgres", table="postgresql://user:secret@host/db")
    assert "secret" not in str(error.value)

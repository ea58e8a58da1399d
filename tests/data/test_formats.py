"""Files as other programs, and people, write them."""

import bz2
import io
import lzma
import zipfile
from datetime import date, datetime

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import treecomp
from treecomp import TreecompError

TABLE = pd.DataFrame(
    {
        "load": [7.5, 120.25, 3.0, 44.0, 9.75, 61.5],
        "size": [1, 20, 3, 400, 5, 6],
        "alloy": ["brass", "red gold", "zinc", "brass", "zinc", "red gold"],
        "broke": ["yes", "no", "no", "yes", "no", "yes"],
    }
)
CSV = TABLE.to_csv(index=False)
BODY = CSV.partition("\n")[2]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(content := io.BytesIO())
    return content.getvalue()


ROWS = [list(TABLE), *TABLE.itertuples(index=False)]
FORMS = {
    "spaces": TABLE.to_csv(index=False, sep=" "),
    "spaces and decimal commas": TABLE.to_csv(index=False, sep=" ", decimal=","),
    "spaces and tabs": TABLE.to_csv(index=False, sep=" ")
    .replace(" y", " \ty")
    .replace("\n", "  \n"),
    "aligned right": TABLE.to_string(index=False),
    "aligned left": "\n".join("{:<9}{:<7}{:<11}{}".format(*row) for row in ROWS),
    "single quotes": TABLE.to_csv(index=False, quotechar="'", quoting=2),
    "all in single quotes": TABLE.to_csv(index=False, quotechar="'", quoting=1, sep=";"),
    "write.table": TABLE.rename(lambda n: str(n + 1)).to_csv(sep=" ", index_label=False, quoting=2),
    "named rows": TABLE.rename(lambda n: f"r{n * 7 % 10}").to_csv(sep="\t", index_label=False),
    "units": "load,size,alloy,broke\nkN,m2,,\n" + BODY,
    "units in brackets": "load,size,alloy,broke\n[kN],[-],(kind),\n" + BODY,
    "groups": "Measured,,Made,Result\nload,size,alloy,broke\n" + BODY,
    "groups, names and units": "Measured,,alloy,broke\nload,size,,\nkN,mm,,\n" + BODY,
    "ruled": "load | size | alloy | broke\n-----+---+----+---\n" + BODY.replace(",", " | "),
    "percent": TABLE.assign(load=TABLE.load.map("{} %".format)).to_csv(index=False),
    "dollars": TABLE.assign(size=TABLE["size"].map("${:,.2f}".format)).to_csv(index=False),
    "bzip2": bz2.compress(CSV.encode()),
    "xz of Parquet": lzma.compress(TABLE.to_parquet()),
    "zip": zipped({"data/t.csv": CSV, "README.txt": "Hello", "__MACOSX/data/._t.csv": ""}),
    "zip of a workbook": zipped({"t.xlsx": workbook(Data=ROWS)}),
    "notes first": workbook(Notes=[["Made in May"], ["broke"]], Data=ROWS),
    "codebook first": workbook(
        Key=[("name", "meaning"), *((n, "text") for n in TABLE)] * 3, Data=ROWS
    ),
    "ARFF": '% A note\n@RELATION t\n@attribute load real\n@attribute "size" INTEGER\n'
    "@attribute alloy string\n@attribute broke { yes, no }\n@DATA\n% Another\n"
    + BODY.replace("red gold", "'red gold'").replace(",", ", "),
    "Orange": "load\tsize\talloy\tbroke\nc\tc\td\tyes no\n\t\t\tclass\n" + BODY.replace(",", "\t"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "table").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return save


@pytest.mark.parametrize("form", FORMS)
def test_each_form_holds_the_same_table(form, saved):
    path, clean = saved(FORMS[form]), treecomp.learn(TABLE, "broke", prune="none")
    for target in (None, "broke"):
        table = treecomp.read_table(path, target=target).drop(columns="column_1", errors="ignore")
        assert table.to_dict("list") == TABLE.to_dict("list")
    model = treecomp.learn(path, "broke", prune="none")
    assert (model.tree.nodes, model.tree.rules) == (clean.tree.nodes, clean.tree.rules)
    assert model.predict(path).tolist() == TABLE.broke.tolist()


@pytest.mark.parametrize(
    ("file", "target", "rows", "kinds", "told"),
    [
        ("notes_first.xlsx", "cracked", 30, {}, 'sheet "Firings"'),
        ("codebook_names_target.xlsx", "burnt", 30, {}, 'sheet "Loaves"'),
        ("orange_numbers.tab", "sprouted", 30, {"depth": "number"}, "Orange"),
        ("orange_words.tab", "sail", 18, {"sky": "text"}, "Orange"),
        ("korean_cp949.csv", "불량", 30, {"온도": "number", "포장": "text"}, "cp949"),
        ("spaces.txt", "broke", 30, {"load": "number", "alloy": "text"}, "separated by spaces"),
        ("percent.csv", "repaid", 30, {"rate": "number"}, "% is read as"),
        ("weka.arff", "flew", 30, {"line length": "number", "wind": "text"}, "ARFF"),
        ("labels.sav", "late", 30, {}, "SPSS"),
        (
            "same_name_twice.csv",
            "tripped",
            30,
            {"Inlet temp": "number", "Outlet temp": "number"},
            "group",
        ),
    ],
)
def test_cases(cases, file, target, rows, kinds, told):
    model = treecomp.learn(cases / file, target)
    assert sum(rule.rows for rule in model.tree.rules) == rows == len(model.predict(cases / file))
    assert {f.name: f.kind.name for f in model.tree.features}.items() >= kinds.items()
    assert told in str(model.summary)


def test_padded_amounts_are_codes_unless_asked(cases, cli):
    training, new = cases / "zero_padded.csv", cases / "zero_padded_new.csv"
    assert "--numeric" in cli("learn", training, "-t", "refill").err
    model = treecomp.learn(training, "refill", numeric="litres")
    answers = dict(zip(treecomp.read_table(new).litres, model.predict(new), strict=True))
    assert answers["00390"] == "yes"
    found = duckdb.sql(f"SELECT litres, {model.to_sql('duckdb')} FROM '{new}'").fetchall()
    assert dict(found) == answers


def test_units_in_frames_and_in_the_target(saved):
    cells = ["$1,200", "($350)", "0", "$7.50"] * 3
    frame = pd.DataFrame({"sum": cells, "off": ["5%", "10%", "10%", "5%"] * 3})
    assert treecomp.read_table(saved(frame.to_csv(index=False)))["sum"][:4].tolist() == [
        1200,
        -350,
        0,
        7.5,
    ]
    model = treecomp.learn(frame, "off")
    assert model.classes == ("10%", "5%") and 'unit "$", brackets' in model.to_rules()
    assert model.predict({"sum": ["($1)", "$9,000"]}).tolist() == ["10%", "5%"]


@pytest.mark.parametrize("odd", ["0.2", "€7"])
def test_a_unit_that_is_not_throughout_is_refused(saved, odd):
    cells = [f"{number}%" for number in range(20)] + [odd]
    with pytest.raises(TreecompError, match="same unit"):
        treecomp.read_table(saved("x\n" + "\n".join(cells)))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "město Plzeň Děčín Třebíč"),
        ("cp1250", "miasto Łódź Kraków Gdańsk"),
        ("cp1252", "año Málaga Coruña León"),
        ("cp1252", "Größe Köln München Zürich"),
        ("cp1251", "город Москва Казань Омск"),
        ("cp1254", "şehir İzmir Muğla Ağrı"),
        ("big5", "城市 臺北 高雄 新竹"),
        ("cp932", "都市 東京 さいたま ナゴヤ"),
        ("utf-8", "a é y z"),
    ],
)
def test_encodings(saved, encoding, words):
    name, *values = words.split()
    text = f"{name},x\r\n" + "".join(f"{values[n % 3]},{n / 7:.2f}\r\n" for n in range(300))
    assert treecomp.read_table(saved(text.encode(encoding)))[name][:3].tolist() == values


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_and_declared_missing_values(write, tmp_path):
    frame = pd.DataFrame({"way": [1, 2, 9, 1], "age": [30, 99, 41, 52], "late": [0, 1, 1, 0]})
    labels = {"way": {1: "train", 2: "bus", 9: "other"}, "age": {99: "very old"}}
    missing = {"missing_ranges": {"way": [9]}} if write is pyreadstat.write_sav else {}
    write(frame, path := str(tmp_path / "t"), variable_value_labels=labels, **missing)
    table = treecomp.read_table(path)
    assert table.way.fillna("other").tolist() == ["train", "bus", "other", "train"]
    assert table.way.isna().sum() == len(missing) and table.age.tolist() == [30, 99, 41, 52]
    model = treecomp.learn(path, "late", features="way")
    write(frame.assign(way=[2, 7, 1, 1]), path, variable_value_labels=labels)
    assert model.predict(path)[::2].tolist() == [1, 0]


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(TABLE, path := str(tmp_path / "t"))
    assert treecomp.read_table(path).to_dict("list") == TABLE.to_dict("list")


def test_sparse_arff_and_its_codes(saved):
    head = (
        "@relation t\n@attribute x numeric\n@attribute k {3,5}\n@attribute s {NA,'it\\'s'}\n@data\n"
    )
    model = treecomp.learn(path := saved(head + "{0 2.5, 2 'it\\'s'}\n{1 5}\n?,5,NA\n"), "s")
    assert treecomp.read_table(path).fillna(-1).to_numpy().tolist() == [
        [2.5, 3, "it's"],
        [0, 5, "NA"],
        [-1, 5, "NA"],
    ]
    assert [feature.kind.name for feature in model.tree.features] == ["number", "code"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), '"a.csv", "b.csv". Unpack'),
        (bz2.compress(CSV.encode())[:-9], "damaged"),
        (lzma.compress(CSV.encode())[:-30], "damaged"),
        (zipped({"a.csv": CSV})[:-30], "damaged"),
        (b"$FL2@(#) SPSS" + bytes(50), "SPSS file cannot be read"),
        ("@relation t\n@attribute x numeric\n@data\n1\n2,3\n", "line 5: 2 values for 1 attribute"),
        ("@relation t\n@attribute x relational\n@data\n", "line 2"),
    ],
    ids=range(7),
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(TreecompError, match=message):
        treecomp.read_table(saved(content))


@pytest.mark.parametrize(
    ("name", "order"), [("序号", "aaaaaaaabbbbbbbb"), ("item", "abababababababab")]
)
def test_a_serial_number_that_restarts_is_left_out(name, order):
    frame = pd.DataFrame({"y": list(order), "x": [n * 7 % 5 for n in range(16)]})
    model = treecomp.learn(frame.assign(**{name: frame.groupby("y").cumcount() + 1}), "y")
    assert [feature.name for feature in model.tree.features] == ["x"]
    assert "running row number" in str(model.summary)


def test_a_lazy_frame(examples):
    lazy = pl.scan_csv(examples / "penguins.csv", null_values="NA")
    model = treecomp.learn(lazy, "species")
    assert model == treecomp.learn(lazy.collect(), "species") and len(model.predict(lazy)) == 344


def test_one_model_has_one_target(penguins, examples, cli):
    for target in (["species", "sex"], "species,sex", penguins[["species", "sex"]]):
        with pytest.raises(TreecompError, match="One model has one target"):
            treecomp.learn(penguins, target)
    assert "one target" in cli("learn", examples / "penguins.csv", "-t", "species", "-t", "sex").err


def test_shares_are_whole_only_if_they_are(cases):
    nearly = treecomp.parse_rules("target y: 0, 1 rule 1: always 0 [rows 100000: 0 99996, 1 4]")
    assert "99.996%" in str(nearly) and '"Accuracy">99.996%<' in nearly.report()
    frame = pd.read_csv(cases / "weighted_share.csv")
    weighted = treecomp.learn(frame.drop(columns="n"), "result", weights=frame.n * 1.5)
    assert "by weight" in str(weighted) and "% by weight</td>" in weighted.report()


def typed(folder, text, name="table.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("        hp drat\nAb cd  110 3.90\nEf     175 3.15\nGh     105 2.76\n", "hp|drat", 3.9),
        ("   x     city\n1  3 New York\n2  6     Rome\n3  7     Oslo\n", "x|city", "New York"),
        (
            " petal len    z g\n" + "        10  0.5 a\n        67  3.5 b\n" * 2,
            "petal len|z|g",
            "a",
        ),
        ("job title\nData Analyst\nSales Manager\n", "job title", "Data Analyst"),
        ("addr\n" + "12 High St\n14 Low Rd\n" * 5, "addr", "12 High St"),
        ("land,2019,2020\nA,10.5,0.1\nB,3.5,0.2\n", "land|2019|2020", 0.1),
        ("y,x\nno,'Heroes'\nyes,Heroes\n", "y|x", "'Heroes'"),
        ("town,x,who\n't Zand,81,parents'\nEde,10,own\n", "town|x|who", "parents'"),
        (
            "In,,Out,\ntemp,flow,temp,flow\n°C,l/s,°C,l/s\n" + "10,1,2,3\n11,4,5,6\n" * 2,
            "In temp|In flow|Out temp|Out flow",
            3,
        ),
    ],
)
def test_layouts_that_invite_a_wrong_guess(tmp_path, text, names, first):
    table, names = treecomp.read_table(typed(tmp_path, text)), names.split("|")
    assert list(table)[-len(names) :] == names and table.iloc[0, -1] == first


def test_a_first_row_of_words_is_scored_and_not_taken_for_units(tmp_path):
    rows = "studio,ground,yes\n1,2,no\n2,1,no\n"
    model = treecomp.learn(typed(tmp_path, "rooms,floor,y\n" + rows * 9), "y")
    new = typed(tmp_path, "rooms,floor\nstudio,ground\n1,2\n2,1\n")
    assert model.predict(new).tolist() == ["yes", "no", "no"]
    assert len(treecomp.read_table(new, header=True)) == 3
    gaps = treecomp.learn(typed(tmp_path, "a,b,y\n" + "1,2,no\n7,9,yes\n" * 9), "y", na=["ND"])
    assert len(gaps.predict(typed(tmp_path, "a,b\nND,ND\n1,2\n7,9\n"))) == 3


def test_hidden_sheets_and_percent_cells(tmp_path):
    model = treecomp.learn(typed(tmp_path, "a,y\n" + "10%,no\n67%,yes\n" * 9), "y")
    book = openpyxl.Workbook()
    for sheet, value in ((book.active, 5), (book.create_sheet("Data"), 0.67)):
        for row in [["a", "b"], *[[value, 1]] * 20]:
            sheet.append(row)
    book.active, book.worksheets[0].sheet_state = 1, "hidden"
    book.save(path := tmp_path / "new.xlsx")
    assert treecomp.read_table(path).a[0] == 0.67
    with pytest.raises(TreecompError, match=r"row 2.*10% as 10"):
        model.predict(path)


def workbook_with(path, stray=None, cells=()):
    """The table starts at C4."""
    workbook = openpyxl.Workbook()
    for row, values in enumerate([list(TABLE), *TABLE.to_numpy().tolist()], 4):
        for column, value in enumerate(values, 3):
            workbook.active.cell(row, column, value)
    for place, value in [*cells, *([(stray, "x")] if stray else [])]:
        workbook.active[place] = value
    workbook.save(path)
    return path


@pytest.mark.parametrize("stray", ["J500", "Z1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_changes_no_other(stray, tmp_path, caplog):
    cells = {"G4": "day", "G5": date(2024, 2, 29), "G6": "#DIV/0!", "H4": "flag", "H5": True}
    cells = (cells | {"G7": datetime(2024, 3, 1, 12, 30), "H6": False}).items()
    clean = treecomp.read_table(workbook_with(tmp_path / "clean.xlsx", cells=cells))
    table = treecomp.read_table(workbook_with(tmp_path / "stray.xlsx", stray, cells))
    assert len(table) == len(clean) + 1 and table.iloc[-1].dropna().tolist() == ["x"]
    pd.testing.assert_frame_equal(table[:-1][list(clean)], clean, check_dtype=False)
    assert f"Skipped {int(stray.lstrip('JZXFD')) - 11:,} blank rows." in caplog.messages


@pytest.mark.parametrize("stray", [None, "XFD1048576"])
def test_an_error_in_a_sheet_has_the_row_as_the_sheet_numbers_it(stray, tmp_path):
    model = treecomp.learn(TABLE, "broke", features=["load"])
    with pytest.raises(TreecompError, match='row 7, column "load"'):
        model.predict(workbook_with(tmp_path / "t.xlsx", stray, [("C7", "heavy")]))


@pytest.mark.parametrize("stray", [None, "Z1048576"])
def test_a_sheet_that_is_cut_short_gets_a_plain_error(stray, tmp_path):
    whole = zipfile.ZipFile(workbook_with(tmp_path / "whole.xlsx", stray))
    with whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 900 if "worksheets" in name else None])
    with pytest.raises(TreecompError, match="no workbook that can be read"):
        treecomp.read_table(tmp_path / "cut.xlsx")

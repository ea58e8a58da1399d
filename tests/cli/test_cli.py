import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from pyarrow.parquet import ParquetFile
from random_models import unspelt
from sklearn.ensemble import RandomForestClassifier

import treecomp
from treecomp.predict import scoring
from treecomp.support.text_tables import width

COMMAND = [sys.executable, "-m", "treecomp"]


@pytest.fixture
def files(cli, examples, model):
    Path("p.csv").write_bytes((examples / "penguins.csv").read_bytes())
    model.save("m.json")
    model.save("m.rules")
    Path("empty.csv").touch()
    Path("cut.json").write_text(model.to_json()[:500])
    Path("deep.json").write_text('{"format": ' + "[" * 100_000)
    Path("kept.json").write_text("precious")


def test_learn_tells_what_it_read_and_labels_its_score(cli, files, model):
    status, out, err = cli("learn", "p.csv", "--target", "Species", "-o", "new.json")
    assert status == 0 and unspelt(treecomp.load("new.json").tree) == model.tree
    for text in (
        "Read 344 rows",
        "utf-8",
        'sex                text, 2 values, 11 missing ("NA" 11)',
        str(model),
        "cross-validated",
    ):
        assert text in out
    assert "NULL" not in err and 'missing ("NA")' in treecomp.load("new.json").to_rules()
    assert "cross-validated" not in cli("learn", "p.csv", "-t", "species", "--algorithm", "c45").out
    assert cli("show", "m.rules").out.splitlines()[-1] == cli("show", "m.json").out.splitlines()[-1]


def test_options_reach_the_learner(cli, files):
    arguments = [
        "--ignore",
        "island,sex",
        "--ignore",
        "body_mass_g",
        "--categorical",
        "year",
        "--class-weight",
        "Gentoo=3,Adelie=0.5",
        "--max-leaves",
        "4",
        "--prune",
        "none",
    ]
    assert cli("learn", "p.csv", "-t", "species", *arguments, "-o", "new.rules").status == 0
    expected = treecomp.learn(
        "p.csv",
        "species",
        ignore=["island", "sex", "body_mass_g"],
        categorical="year",
        class_weight={"Gentoo": 3, "Adelie": 0.5},
        max_leaves=4,
        prune="none",
    )
    assert Path("new.rules").read_text() == expected.to_rules()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn p.csv --target specis", 'no column "specis". Did you mean "species"?'),
        ("learn empty.csv --target y", "is empty. It needs a header"),
        ("learn q.csv --target y", 'no such file. Did you mean "p.csv"?'),
        ("learn . --target y", "cannot read it"),
        ("learn p.csv --target species --max-dept 3", "--max-depth"),
        ("learn p.csv --target species --algorithm c4", 'Did you mean "c45"?'),
        ("learn p.csv --target species --max-depth -1", "0 or more"),
        ("learn p.csv --target species --max-depth x", "--max-depth"),
        ("learn p.csv --target species --alpha nan", "finite"),
        ("learn p.csv --target species --class-weight Gento=2", 'Did you mean "Gentoo"?'),
        ("learn p.csv --target species --weights sex", "a number"),
        ("learn p.csv --target species --encoding hex", "Unknown encoding"),
        ("learn p.csv --target body_mass_g --algorithm id3", "regression"),
        ("learn p.csv", "--target"),
        ("learn postgresql://me:hunter2@/db?host=/nowhere --target y --table t", "Cannot connect"),
        ("show mysql://me:hunter2@localhost/db", "A URL stands where"),
        ("compile cut.json --to python", "damaged"),
        ("compile deep.json --to python", "nests too deeply"),
        ("compile m.json --to pyton", 'Did you mean "python"?'),
        ("compile m.json --to sql", "needs a dialect"),
        ("compile m.json --to python --output chance", '"probability"'),
        ("compil m.json", "compile"),
        ("prune m.json --row 99", "rows 0 to"),
        ("prune m.rules", "no pruning table"),
        ("rules m.json --where 99 --dialect sqlite", "no rule 99"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, files, command, message):
    before = sorted(os.listdir())
    status, out, err = cli(*command.split(), "-o", "kept.json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err and "hunter2" not in err
    assert Path("kept.json").read_text() == "precious" and sorted(os.listdir()) == before


@pytest.mark.parametrize(
    "command",
    [
        "predict m.json p.csv -o p.csv",
        "compile m.rules --to rules -o ./m.rules",
        "refresh m.rules p.csv -o link.rules",
    ],
)
def test_an_input_is_never_overwritten(cli, files, command):
    os.symlink("m.rules", "link.rules")
    status, _, err = cli(*command.split())
    assert status == 2 and "will not be overwritten" in err


def test_a_fault_late_in_a_file_leaves_the_old_output(cli, files):
    lines = Path("p.csv").read_text().splitlines(keepends=True)
    Path("long.csv").write_text(
        "".join(lines + lines[1:] * 400) + "Adelie,Dream,long,1,1,1,male,2007\n"
    )
    Path("out.csv").write_text("precious")
    status, _, err = cli("predict", "m.json", "long.csv", "-o", "out.csv")
    assert status == 2 and f"line {344 * 401 + 2}," in err
    assert Path("out.csv").read_text() == "precious" and not list(Path().glob(".*"))


def test_predict_keeps_rows_and_columns_and_counts_oddities(cli):
    treecomp.learn({"zip": ["007", "120", "120"], "y": ["=1+1", "b,c", "b,c"]}, "y").save("m.json")
    Path("new.csv").write_text(
        'prediction,zip,note\n1.50,007,"two\nlines"\n-0,999,NA\n,,"say ""hi"""\n'
    )
    status, out, err = cli("predict", "m.json", "new.csv", "--why", "--name", "answer")
    assert status == 0 and list(csv.reader(io.StringIO(out))) == [
        ["prediction", "zip", "note", "answer", "rule", "conditions"],
        ["1.50", "007", "two\nlines", "'=1+1", "1", 'zip = "007"'],
        ["-0", "999", "NA", "b,c", "2", '(zip != "007" or missing)'],
        ["", "", 'say "hi"', "b,c", "2", '(zip != "007" or missing)'],
    ]
    assert '"zip": 1 missing' in err and '"zip": 1 unseen' in err


@pytest.mark.parametrize("source", ["big.csv", "big.parquet", "big.jsonl"])
def test_predict_in_batches(cli, files, model, penguins, source):
    big = pd.concat([penguins] * 320, ignore_index=True)
    {
        "big.csv": lambda p: big.to_csv(p, index=False),
        "big.parquet": big.to_parquet,
        "big.jsonl": lambda p: big.to_json(p, orient="records", lines=True),
    }[source](source)
    for out in ("out.tsv", "out.parquet"):
        assert (
            cli("predict", "m.json", source, "--output", "prediction,probability", "-o", out).status
            == 0
        )
        scored = treecomp.read_table(out)
        assert scored.prediction.tolist() == model.predict(big).tolist()
        assert scored.probability_Gentoo.tolist() == model.predict_proba(big).Gentoo.tolist()


def test_check_and_diff_for_ci(cli, files):
    assert (cli("check", "m.rules").status, cli("diff", "m.json", "m.rules").status) == (0, 0)
    Path("edited.rules").write_text(Path("m.rules").read_text().replace("> 206", "> 210", 1))
    status, out, _ = cli("check", "edited.rules", "--json")
    [gap] = json.loads(out)["findings"]
    assert status == 1 and gap["kind"] == "gap" and 206 < gap["row"]["flipper_length_mm"] <= 210
    Path("edited.rules").write_text(Path("m.rules").read_text().replace("206", "210"))
    status, out, _ = cli("diff", "m.json", "edited.rules", "p.csv", "--json")
    assert status == 1 and json.loads(out)["differences"][0]["rows"] > 10


def test_explain_is_aligned_for_chinese_text(cli, examples):
    lines = cli(
        "explain", examples / "basketball.csv", "-t", "是否打篮球", "--algorithm", "id3"
    ).out.splitlines()
    starts = {
        width(line[: line.rindex(name)])
        for line in lines[3:13]
        for name in ("天气", "温度", "湿度", "刮风")
        if f"{name} =" in line
    }
    assert starts == {lines[1].index("branches")}


def test_compile_warns_when_every_rule_agrees(cli):
    Path("m.rules").write_text("target y: 0, 1 rule 1: always 0")
    assert "Every rule predicts 0" in cli("compile", "m.rules", "--to", "python").err


def test_standard_input_a_closed_pipe_and_ctrl_c(files):
    text = Path("p.csv").read_bytes()
    done = subprocess.run(
        [*COMMAND, "learn", "-", "-t", "species", "--max-depth", "1"],
        input=text,
        capture_output=True,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"},
    )
    assert "344 rows from Standard input" in done.stdout.decode() and "└─" in done.stdout.decode()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", "m.json", "p.csv", "--why"], **pipes) as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")
    with subprocess.Popen(
        [*COMMAND, "learn", "-", "-t", "species"],
        **pipes,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(text * 20)  # more than a pipe holds, so it has begun to read
        process.stdin.flush()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


def test_compiling_and_checking_import_neither_pandas_nor_numba(files):
    script = (
        "import sys; from treecomp.cli.main import run\n"
        "for line in ('compile m.json --to python', 'check m.rules', 'diff m.json m.rules', "
        "'rules m.json'): assert run(line.split()) == 0\n"
        "print({'pandas', 'numba', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    ).stdout.endswith("\nset()\n")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("is_ensemble", [False, True])
def test_wide_answers_are_written_in_parts(cli, examples, model, suffix, is_ensemble, monkeypatch):
    data = pd.read_csv(examples / "penguins.csv").dropna()
    forest = RandomForestClassifier(3, random_state=0).fit(data[["body_mass_g"]], data.species)
    (treecomp.from_sklearn(forest) if is_ensemble else model).save("m.json")
    arguments = "predict", "m.json", examples / "penguins.csv", "--output", "probability"
    arguments += () if is_ensemble else ("--why",)
    assert cli(*arguments, "-o", f"whole.{suffix}").status == 0
    monkeypatch.setattr(scoring, "_BYTES_OF_ANSWERS", 3000)
    assert cli(*arguments, "-o", f"parts.{suffix}").status == 0
    read = getattr(pd, f"read_{suffix}")
    pd.testing.assert_frame_equal(read(f"parts.{suffix}"), read(f"whole.{suffix}"))
    assert suffix == "csv" or ParquetFile("parts.parquet").num_row_groups > 5

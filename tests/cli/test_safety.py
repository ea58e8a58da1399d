"""Nothing is lost, leaked or half-written."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import treecomp
from treecomp import TreecompError
from treecomp.support import jit

COMMAND = [sys.executable, "-m", "treecomp"]


@pytest.fixture
def files(cli, examples, model):
    Path("p.csv").write_bytes((examples / "penguins.csv").read_bytes())
    model.save("m.json")


@pytest.mark.parametrize(
    "source", [["--table", "rows.json"], ["--query", "FROM read_json('*.json')"]], ids=str
)
def test_a_file_that_a_database_reads_is_not_overwritten(cli, penguins, source):
    penguins.to_json("rows.json", orient="records")
    before = Path("rows.json").read_bytes()
    status, _, err = cli("learn", "--db", "duckdb://", *source, "-t", "species", "-o", "rows.json")
    assert status == 2 and "overwritten" in err and Path("rows.json").read_bytes() == before


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hunter2@h/db",
        "mysql://u:hun/ter2@h/db",
        "postgresql://h/db?password=hunter2",
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password(cli, files, url):
    for command in (
        "verify {}",
        "check {}",
        "predict m.json {}",
        "show m.json {}",
        "diff {} m.json",
    ):
        status, out, err = cli(*command.format(url).split())
        assert status == 2 and "hun" not in out + err and "ter2" not in out + err
    for call in (
        treecomp.load,
        treecomp.read_table,
        treecomp.check,
        treecomp.load("m.json").predict,
    ):
        with pytest.raises(TreecompError) as caught:
            call(url)
        assert "hun" not in str(caught.value) and "ter2" not in str(caught.value)


@pytest.mark.parametrize(
    "command",
    [
        "rules m.json -o rules.docx",
        "show m.json -o tree.pdf",
        "report m.json -o report.pdf",
        "compile m.json --to python -o model.sql",
        "explain p.csv -t species -o working.xlsx",
        "predict m.json p.csv -o scored.csv.gz",
        "check m.json -o findings.html",
    ],
)
def test_a_suffix_that_cannot_be_honoured_is_refused(cli, files, command):
    status, _, err = cli(*command.split())
    assert status == 2 and "cannot be written as" in err and not Path(command.split()[-1]).exists()


def test_a_suffix_chooses_the_form(cli, files, model):
    assert (
        cli("compile", "m.json", "-o", "m.py").status
        == cli("check", "m.json", "-o", "c.json").status
        == 0
    )
    assert (
        Path("m.py").read_text() == model.to_python() and '"ok": true' in Path("c.json").read_text()
    )


def test_a_stale_prediction_column_is_refused(cli, files, penguins):
    penguins.assign(Prediction="old").to_csv("old.csv", index=False)
    status, out, err = cli("predict", "m.json", "old.csv")
    assert (status, out) == (2, "") and "--name" in err
    assert cli("predict", "m.json", "old.csv", "--name", "new").out.split("\n")[0].endswith(",new")


def test_output_that_is_cut_off_or_closed_is_an_error(files):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    command, settings = (
        [*COMMAND, "compile", "m.json", "--to", "python"],
        {"stderr": subprocess.PIPE},
    )
    with open("out.py", "w") as out:
        unbuffered = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        cut = subprocess.run(command, stdout=out, preexec_fn=limit, env=unbuffered, **settings)
    closed = subprocess.run(command, preexec_fn=lambda: os.close(1), **settings)
    for done in (cut, closed):
        assert done.returncode == 2 and done.stderr.startswith(b"error: Cannot write to standard")
        assert done.stderr.count(b"\n") == 1


def test_sigterm_leaves_no_part_of_a_file(files):
    command = [*COMMAND, "predict", "m.json", "-", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while not list(Path().glob(".*.part")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 143
    assert sorted(os.listdir()) == ["m.json", "p.csv"]


def test_kernels_compile_past_one_size_and_outlive_a_damaged_cache(files, tmp_path):
    def imports_numba(rows):
        script = (
            "import sys, treecomp\n"
            "model = treecomp.learn({'x': [0.5, 2], 'y': ['a', 'b']}, 'y')\n"
            f"assert set(model.predict({{'x': [2.0] * {rows}}})) == {{'b'}}\n"
            "print('numba' in sys.modules)"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", script], env=environment) == b"True\n"

    at_the_threshold = jit.COMPILE_AFTER_CELLS // 2  # Each row visits two nodes.
    assert not imports_numba(at_the_threshold - 100) and imports_numba(at_the_threshold)
    for pattern in ("*.nbc", "*.nbi"):
        [cached] = tmp_path.rglob(pattern)
        cached.write_bytes(cached.read_bytes()[:40])
        assert imports_numba(at_the_threshold)


def test_odd_encodings_and_damaged_names_get_one_line(cli, files):
    pyarrow.parquet.write_table(pa.table({"QQQQ": [1], "y": [1]}), "t.parquet", store_schema=False)
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes().replace(b"QQQQ", b"\xff\xfeQQ"))
    commands = [
        f"learn p.csv -t species --encoding {name}" for name in ("idna", "punycode", "rot13")
    ]
    for command in [*commands, "learn t.parquet -t y", "predict m.json t.parquet"]:
        status, _, err = cli(*command.split())
        assert (status, err.count("\n")) == (2, 1)


@pytest.fixture
def people():
    rng = random.Random(0)
    rows = [
        (rng.random(), f"person{n % 200}@example.org", rng.choice(["gout", "mumps", "ague"]))
        for n in range(600)
    ]
    table = pd.DataFrame(rows, columns=["x", "mail", "illness"])
    return table.assign(y=[(x > 0.5) ^ (rng.random() < 0.1) for x in table.x])


def everything_saved(model):
    return model.to_json() + model.to_rules() + model.report() + model.to_python()


def test_values_of_a_column_that_is_never_tested_are_not_saved(people, tmp_path):
    model = treecomp.learn(people, "y")
    assert model.predictor.names == ["x"]
    assert not any(
        word in everything_saved(model) for word in ("@example", "gout", "mumps", "ague")
    )
    model.save(tmp_path / "m.json")
    reopened = treecomp.load(tmp_path / "m.json")
    assert reopened.pruning_table().equals(model.pruning_table())
    assert reopened.pruned(leaves=1) == model.pruned(leaves=1)
    with pytest.raises(TreecompError, match="learn again with --alpha") as caught:
        reopened.pruned(0)
    alpha = float(str(caught.value).split()[-1].rstrip("."))
    assert treecomp.learn(people, "y", alpha=alpha) == model.pruned(0)


def test_of_many_values_only_those_in_a_test_are_saved(tmp_path):
    countries = [f"C{number}" for number in range(40)] + ["NA"]
    table = pd.DataFrame({"country": countries * 20 + [None] * 20})
    table["y"] = table.country.isin(["C1", "C2"]) | table.country.isna()
    model = treecomp.learn(table, "y")
    assert '"C2"' in model.to_json() and '"C3"' not in everything_saved(model)
    table.to_csv(tmp_path / "t.csv", index=False)
    assert model.predict(tmp_path / "t.csv").tolist() == table.y.tolist()


def test_refreshing_keeps_the_weights(penguins):
    data = penguins.assign(w=penguins.year - 2006.5)
    model = treecomp.learn(data, "species", weights="w", max_leaves=3, class_weight="balanced")
    model = treecomp.parse_rules(model.to_rules())
    assert model.refreshed(data).to_rules() == model.to_rules()
    assert model.refreshed(data, weights=False).to_rules() != model.to_rules()
    nameless = treecomp.learn(penguins, "species", weights=data.w.to_numpy(), max_leaves=3)
    with pytest.raises(TreecompError, match="--weights"):
        nameless.refreshed(penguins)
    assert nameless.refreshed(data, weights="w").to_rules() == nameless.to_rules()

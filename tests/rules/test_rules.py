import json
import pickle
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import EVERY_ROW, HEADER, LOANS, frame, random_rules

import treecomp
from treecomp import TreecompError
from treecomp.audit.probes import probe_rows
from treecomp.support import limits

ROWS = [
    {"income": income, "home owner": True, "region": "east"}
    for income in (None, 30000, 30001, 90000)
]
randoms = st.randoms(use_true_random=True)


def test_the_manuals_example():
    model = treecomp.parse_rules(LOANS)
    assert model.predict_rule(ROWS).tolist() == [1, 1, 2, 0]
    assert model.predict_proba(ROWS).bad.tolist() == [0.75, 0.75, 0, 0]
    assert model.to_rules().split("\n", 1)[1] == LOANS.split("\n", 1)[1].replace(
        "  # the risky ones", ""
    )


@pytest.mark.parametrize(
    "retyped",
    [
        "\ufeff" + LOANS.replace("\n", "\r\n"),
        LOANS.replace("\n", "\r"),
        re.sub(r"#.*", "", LOANS).replace("\n", " "),
        re.sub(
            r"\b(rule|if|and|then|or|missing|in|true|otherwise|number|rows|format)\b",
            lambda word: word[0].upper(),
            LOANS,
        ),
        LOANS.replace("format 1", ""),
        LOANS.replace("  and", "\xa0\tand"),
        LOANS.replace("or missing", "or income is missing"),
        LOANS.replace("30000 < income <= 80000", "8e4 >= income > 30000.0"),
        LOANS.replace("= true", "!= false"),
    ],
)
def test_other_ways_to_type_it_give_the_same_model(retyped, tmp_path):
    (tmp_path / "m.rules").write_bytes(retyped.encode())
    assert (
        treecomp.load(tmp_path / "m.rules").fingerprint == treecomp.parse_rules(LOANS).fingerprint
    )


def test_names_in_any_script_stand_bare():
    for name in ("年收入", "आय", "รายได้", "доход", "infinity", "iffy", "_x1"):
        model = treecomp.parse_rules(
            f"target y: 0, 1 feature {name}: number rule 1: if {name} < inf then 1 otherwise 0"
        )
        assert f"if {name} < inf\n" in model.to_rules()


def test_written_rules_survive_json_with_their_comments(tmp_path):
    treecomp.parse_rules(LOANS).save(tmp_path / "m.json")
    treecomp.load(tmp_path / "m.json").save(tmp_path / "m.rules")
    assert (tmp_path / "m.rules").read_text() == LOANS


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        (
            "if (income",
            "if (incme",
            "line 9, column 7",
            'No feature "incme" is declared. Did you mean "income"?',
        ),
        ('then "bad"', 'then "bda"', "line 11, column 8", 'Did you mean "bad"?'),
        ('in ("east"', 'in ("esat"', "line 10, column 18", 'Did you mean "east"?'),
        ('then "good"', "then “good”", "line 16, column 8", "curly quote"),
        ('then "good"', "then good", "line 16, column 8", 'Text needs quotes: "good"'),
        (
            'then "good"',
            'thn "good"',
            "line 16, column 3",
            'Expected "and" or "then", but found thn. Did you mean "then"?',
        ),
        ('then "good"', 'then "good', "line 16, column 8", "no closing quote"),
        ("<= 80000", "<= 80,000", "line 14, column 26", "no thousands marks"),
        ("`home owner` =", "home owner =", "line 15, column 12", "`backticks`"),
        ("= true", "= 1", "line 15, column 22", "takes true or false"),
        ("= true", "> 0", "line 15, column 20", "no order"),
        ("rule 2", "rule 1", "line 13, column 1", "already on line 8"),
        ("rows 40", "rows 41", "line 11, column 15", "add up to 40"),
        ("format 1", "format 3", "line 2, column 8", "reads up to format 2"),
        ('otherwise "good"', "otherwise", "line 18, column 10", "the end of the file"),
    ],
)
def test_an_error_names_the_file_the_place_and_the_cause(tmp_path, old, new, place, message):
    (path := tmp_path / "loans.rules").write_text(LOANS.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(TreecompError) as caught:
        treecomp.load(path)
    first, excerpt, caret = str(caught.value).split("\n")
    assert first.startswith(f"{path}, {place}: ") and message in first
    assert new in excerpt and caret.endswith("^")


@settings(max_examples=400)
@given(randoms)
def test_the_parser_raises_only_our_error(rng):
    tokens = re.findall(
        r'"\w*"|\w+|\s+|.', LOANS.replace('"good" 10]', '"good" 10; weights: "bad" 1.5; spread 2]')
    )
    tokens = tokens if rng.random() < 0.3 else re.findall(r'"\w*"|\w+|\s+|.', LOANS)
    extras = [
        "inf",
        "-1",
        "1e999",
        "9" * 5000,
        '"\\ud800"',
        '"\\x"',
        '""',
        "`\\`",
        "\0",
        "code",
        "first match ",
        "always",
        "is not missing",
        "1.5",
    ]
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(tokens))
        tokens[place : place + rng.randint(0, 2)] = [
            rng.choice(rng.choice([tokens, extras]))
        ] * rng.randint(0, 1)
    try:
        written = treecomp.parse_rules("".join(tokens)).to_rules()
    except TreecompError:
        return
    assert treecomp.parse_rules(written).to_rules() == written


@settings(max_examples=300)
@given(randoms, st.booleans(), st.booleans())
def test_check_agrees_with_brute_force(rng, first_match, otherwise):
    text, meanings = random_rules(rng, first_match, otherwise)

    def matching(row):
        return [number for number, _, holds in meanings if holds(row)]

    matched, findings = list(map(matching, EVERY_ROW)), treecomp.check(text)
    of_kind = {
        kind: [f for f in findings if f.kind == kind] for kind in ("gap", "overlap", "never fires")
    }
    assert bool(of_kind["gap"]) == (not otherwise and [] in matched)
    assert all(matching(finding.row) == [] for finding in of_kind["gap"])
    pairs = set() if first_match else {(a, b) for ids in matched for a in ids for b in ids if a < b}
    assert sorted(finding.rules for finding in of_kind["overlap"]) == sorted(pairs)
    assert all(set(finding.rules) <= set(matching(finding.row)) for finding in of_kind["overlap"])
    firing = {number for ids in matched for number in (ids[:1] if first_match else ids) or [0]}
    assert {finding.rules[0] for finding in of_kind["never fires"]} == {
        number for number, *_ in meanings + [[0]] * otherwise
    } - firing
    if of_kind["gap"] or of_kind["overlap"]:
        with pytest.raises(TreecompError, match="For example"):
            treecomp.parse_rules(text)
    else:
        model = treecomp.parse_rules(text)
        assert model.predict_rule(frame(EVERY_ROW)).tolist() == [[*ids, 0][0] for ids in matched]
        assert treecomp.parse_rules(model.to_rules()).to_rules() == model.to_rules()


@settings(max_examples=150)
@given(randoms)
def test_diff_agrees_with_brute_force(rng):
    old = random_rules(rng, True, True)[0]
    new = rng.choice(
        [
            random_rules(rng, True, True)[0],
            old.replace("<= 2", "< 2", 1),
            old.replace(" or missing", "", 1),
        ]
    )
    old, new, rows = treecomp.parse_rules(old), treecomp.parse_rules(new), frame(EVERY_ROW)
    result, differing = treecomp.diff(old, new, rows), old.predict(rows) != new.predict(rows)
    assert result.equivalent == (not differing.any())
    counts = [difference.rows for difference in result]
    assert sum(counts) == differing.sum() and counts == sorted(counts, reverse=True) and all(counts)
    for difference in result.differences[:5]:
        assert (old.predict(difference.row)[0], new.predict(difference.row)[0]) == (
            difference.old,
            difference.new,
        )
        tests = [*difference.unless, difference.conditions]
        rules = "".join(
            f'rule {n}: {"" if t == "always" else "if"} {t} {"" if t == "always" else "then"} "p"\n'
            for n, t in enumerate(tests, 1)
        )
        inside = treecomp.parse_rules(f'{HEADER}first match\n{rules}otherwise "p"').predict_rule(
            rows
        ) == len(tests)
        assert inside.sum() == difference.rows and differing[inside].all()


def test_a_rule_without_a_route_for_missing_values_is_a_gap():
    [gap] = treecomp.check(
        'target y: "a", "b"\nfeature x: number\nrule 1: if x <= 5 then "a"\nrule 2: '
        'if x > 5 then "b"'
    )
    assert (gap.kind, gap.row) == ("gap", {"x": None})


def test_check_points_out_brackets_that_favour_another_class():
    [finding] = treecomp.check(LOANS.replace('then "bad"', 'then "good"'))
    assert (finding.kind, finding.rules, finding.lines) == ("evidence", (1,), (8,))


def test_diff_of_an_edit_is_one_short_rule(model):
    assert treecomp.diff(model, model.to_rules(), output=["probability", "rule"]).equivalent
    [difference] = treecomp.diff(LOANS, LOANS.replace("<= 30000 or", "<= 25000 or"))
    assert (
        str(difference)
        == 'if 25000 < income <= 30000 and region in ("east", "north")\n  "bad" → "good"'
    )


def long_list(rules, features):
    rng = random.Random(0)
    text = (
        "target y: 0, 1\n"
        + "".join(f"feature x{index}: number\n" for index in range(features))
        + "first match\n"
    )
    for number in range(1, rules + 1):
        tests = (
            f"x{index} {rng.choice(['<=', '>'])} {rng.randrange(100)}"
            for index in rng.sample(range(features), 3)
        )
        text += f"rule {number}: if {' and '.join(tests)} then {number % 2}\n"
    return text + "otherwise 0"


def test_a_long_list_of_unrelated_rules_stays_a_list():
    text = long_list(60, 40)
    model = treecomp.parse_rules(text)
    assert model.to_python("rule").count("return ") < 70
    assert {finding.kind for finding in treecomp.check(text)} <= {"never fires"}
    assert treecomp.diff(model, model).equivalent and treecomp.verify(model, output="rule").ok


def test_rules_that_would_explode_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_STEPS", 5000)
    with pytest.raises(TreecompError, match="limit of 5,000 steps"):
        treecomp.check(long_list(300, 12))


@settings(max_examples=400)
@given(rng=randoms)
def test_a_damaged_json_file_raises_only_our_error(model, tmp_path_factory, rng):
    document = part = json.loads(model.to_json())
    while isinstance(part, dict | list) and part:
        holder, key = part, rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
        part = holder[key] if rng.random() < 0.9 else None
    holder[key] = rng.choice(
        [None, -1, 0, 1, 10**400, 1.5, float("nan"), "x", "", [], {}, True, [[]]]
    )
    if rng.random() < 0.2:
        del holder[key]
    (path := tmp_path_factory.getbasetemp() / "damaged.json").write_text(json.dumps(document))
    try:
        reopened = treecomp.load(path)
    except TreecompError as error:
        assert "\n" not in str(error)
        return
    assert treecomp.diff(reopened, reopened.to_rules()).equivalent
    assert reopened.to_json() and reopened.report()


def test_a_long_diff_prints_its_start_and_keeps_the_rest():
    values = np.arange(600.0)
    old, new = (
        treecomp.learn({"x": values, "y": values // 2 + k}, "y", prune="none") for k in (0, 1)
    )
    result = treecomp.diff(old, new, {"x": [599.0]})
    assert len(result) == len(result.as_dict()["differences"]) == 300
    assert str(result).count("→") == 100 and "And 200 more regions" in str(result)
    assert result.differences[0].rows == 1 and pickle.loads(pickle.dumps(result)) == result


def test_rules_that_cut_across_each_other_are_compared_and_probed():
    rng, lines = random.Random(0), [f"feature x{index}: number" for index in range(10)]
    lines.append("first match")
    for number in range(1, 61):
        ranges = ((index, rng.randrange(80)) for index in rng.sample(range(10), 3))
        tests = " and ".join(f"{low} < x{index} <= {low + 20}" for index, low in ranges)
        lines.append(f"rule {number}: if {tests} then {number}")
    text = "\n".join(["target y: number", *lines, "otherwise 0"])
    old, new = (treecomp.parse_rules(own) for own in (text, text.replace("then 60", "then 61")))
    [difference] = treecomp.diff(old, new)
    assert (old.predict(difference.row)[0], new.predict(difference.row)[0]) == (60, 61)
    rows = probe_rows(old.tree, [rule.prediction for rule in old.tree.rules])
    assert set(old.predict(rows)) == set(range(61))

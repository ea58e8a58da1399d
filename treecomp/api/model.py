"""The model that users hold. Heavy libraries load only when a method needs them."""

from __future__ import annotations

import html
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from treecomp.data.options import ReadArguments
from treecomp.emit.compiler import compile_file, compile_job, gives_answers
from treecomp.emit.dialect import Name
from treecomp.emit.outline import drawing
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.emit.target import Job
from treecomp.emit.trained import Shown
from treecomp.importing.nested import from_nested, to_nested
from treecomp.importing.recognition import library_of_file
from treecomp.ir import json_format, notation
from treecomp.ir.body import Body
from treecomp.ir.ensemble import Ensemble, single_tree
from treecomp.ir.outputs import Output, OutputNames, Request
from treecomp.ir.pruning import Pruning
from treecomp.ir.tree import Tree
from treecomp.rules.comments import authors_comments, is_edited, with_fingerprint
from treecomp.rules.writer import RuleText, rule_text
from treecomp.support.collector import collector_paused
from treecomp.support.errors import TreecompError, counted, listing, needs_extra, quoted, require
from treecomp.support.files import PathLike, decoded, read_bytes, write_text, writing
from treecomp.support.text_tables import aligned
from treecomp.transform.finishing import finished
from treecomp.transform.privacy import fit_to_save
from treecomp.transform.prune import tree_at

if TYPE_CHECKING:
    import pandas as pd

    from treecomp.audit.evaluation import Evaluation
    from treecomp.predict.predictor import Predictor, TreePredictor

MODEL_SUFFIXES, PICTURE_SUFFIXES = (".json", ".rules"), (".svg", ".png")


@dataclass(frozen=True)
class Summary:
    """What `learn` has to say. It is not saved."""

    data: str = ""
    score: str = ""
    notices: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.data, *self.notices, self.score]))


@dataclass(frozen=True, repr=False)
class Model:
    body: Body
    pruning: Pruning | None = field(default=None, compare=False)
    reading: Mapping[str, Any] = field(default_factory=dict, compare=False)  # See Document.
    summary: Summary = field(default=Summary(), compare=False)
    source: str | None = field(default=None, compare=False)  # It was parsed from this text.
    origin: Mapping[str, str] = field(default_factory=dict, compare=False)  # See Document.

    @property
    def tree(self) -> Tree:
        return single_tree(self.body)

    @property
    def n_trees(self) -> int:
        return len(self.body.members) if isinstance(self.body, Ensemble) else 1

    @property
    def n_leaves(self) -> int:
        return self.body.n_leaves

    @property
    def depth(self) -> int:
        return self.body.depth

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.body.target.classes

    @property
    def fingerprint(self) -> str:
        return self.rule_text.fingerprint

    @cached_property
    def rule_text(self) -> RuleText:
        with collector_paused():
            return rule_text(self.body)

    @cached_property
    def predictor(self) -> Predictor:
        from treecomp.predict.ensemble import EnsemblePredictor

        return (
            EnsemblePredictor(self.body) if isinstance(self.body, Ensemble) else self.tree_predictor
        )

    @cached_property
    def tree_predictor(self) -> TreePredictor:
        from treecomp.predict.predictor import TreePredictor

        return TreePredictor(self.tree, self.reading)

    def __str__(self) -> str:
        if not isinstance(self.body, Ensemble):
            return self.to_text()
        ranked = sorted(self.feature_importances().items(), key=lambda item: -item[1])
        rows = [[notation.name(name), notation.share_text(x)] for name, x in ranked[:20] if x]
        what = f"one of {listing(self.classes)}" if self.classes else "a number"
        lead = f"{notation.name(self.body.target.name)}, {what}\n{self.body.description()}."
        return f"{lead}\n\n{aligned(['feature', 'importance'], rows, [0])}"

    def __repr__(self) -> str:
        size = f"{counted(self.n_leaves, 'leaf', 'leaves')}, depth {self.depth}"
        trees = f"{counted(self.n_trees, 'tree')}, " if isinstance(self.body, Ensemble) else ""
        return f"<Model of {quoted(self.body.target.name)}: {trees}{size}>"

    def _repr_html_(self) -> str:
        if isinstance(self.body, Ensemble):
            return f"<pre>{html.escape(str(self))}</pre>"
        return f'<div style="overflow-x: auto">{self.draw()}</div>'

    def to_text(self, *, every_route: bool = False) -> str:
        """The tree as lines of text, with the routes that training rows took or with all."""
        return drawing(Shown.of(self.tree, every_route))

    def draw(
        self, path: PathLike | None = None, *, depth: int | None = None, every_route: bool = False
    ) -> str | None:
        """Draw the tree in an .svg or a .png file. Without a path, return the SVG.

        Args:
            path: The file. PNG needs the extra `png`.
            depth: Cut the tree there. By default it is cut where it would grow too wide.
            every_route: Also show the routes that no training row took.
        """
        from treecomp.audit import picture

        shown, suffix = Shown.of(self.tree, every_route), Path(path or "").suffix.lower()
        if path is None:
            return picture.svg(shown, depth)
        require(suffix in PICTURE_SUFFIXES, f"{path}: a picture's name ends in .svg or .png.")
        content = (
            picture.png(shown, depth) if suffix == ".png" else picture.svg(shown, depth).encode()
        )
        with writing(path) as file:
            file.write(content)
        return None

    def _answers(self, output: str, data: Any, options: Any, label: Any = None) -> pd.DataFrame:
        request = Request.of(self.body, output, label)
        frame = self.predictor.frame(request, data, options)
        return frame.set_axis(list(request.keys(output)) or [output], axis=1)

    def predict(self, data: Any, **read_options: Unpack[ReadArguments]) -> pd.Series[Any]:
        """The prediction for each row of a frame or a file. Columns are matched by name."""
        import pandas as pd

        if isinstance(self.body, Ensemble):
            return self._answers("prediction", data, read_options).prediction.rename(
                self.body.target.name
            )
        answers, index = self.tree_predictor.predict(data, read_options)
        series: pd.Series[Any] = pd.Series(answers, index, name=self.body.target.name, copy=False)
        return series

    def predict_rule(self, data: Any, **read_options: Unpack[ReadArguments]) -> pd.Series[Any]:
        """The id of the rule that each row reaches."""
        import pandas as pd

        rules, index = self.tree_predictor.score(data, read_options)
        return pd.Series(self.tree_predictor.ids(rules), index, name="rule", copy=False)

    def predict_proba(self, data: Any, **read_options: Unpack[ReadArguments]) -> pd.DataFrame:
        """A column of probabilities for each class."""
        import pandas as pd

        require(self.classes, "A regression has no probabilities. Use predict.")
        if isinstance(self.body, Ensemble):
            return self._answers("probability", data, read_options)
        rules, index = self.tree_predictor.score(data, read_options)
        chances = self.tree_predictor.probabilities(rules)
        return pd.DataFrame(chances, index, list(self.classes), copy=False)

    def why(self, data: Any, **read_options: Unpack[ReadArguments]) -> pd.DataFrame:
        """Each row's prediction, with its rule's id and conditions."""
        import pandas as pd

        rules, index = self.tree_predictor.score(data, read_options)
        columns = {
            "prediction": self.tree_predictor.predictions(rules),
            "rule": self.tree_predictor.ids(rules),
            "conditions": pd.Series(notation.rule_phrases(self.tree)).array.take(rules),
        }
        return pd.DataFrame(columns, index)

    def predict_score(
        self, data: Any, *, label: Any = None, **read_options: Unpack[ReadArguments]
    ) -> Any:
        """An ensemble's score before its link: a Series, or a column for each of many classes."""
        return self._answers("score", data, read_options, label).squeeze(axis=1)

    def contributions(
        self, data: Any, *, label: Any = None, **read_options: Unpack[ReadArguments]
    ) -> pd.DataFrame:
        """A column "base", and each feature's part of an ensemble's score. A row adds up to that.

        Each test on a row's path credits its feature with the change in the mean of the leaves
        below. This is not SHAP. Of more than two classes, name one as `label`.
        """
        parts = self._answers("contributions", data, read_options, label)
        names = [parts.columns[0], *(feature.name for feature in self.body.features)]
        return parts.reindex(columns=names, fill_value=0.0)

    def reasons(
        self, data: Any, *, label: Any = None, **read_options: Unpack[ReadArguments]
    ) -> pd.DataFrame:
        """For each row, up to four features whose contributions push it most towards `label`."""
        return self._answers("reasons", data, read_options, label).add_prefix("reason_")

    def compile(
        self,
        target: str | None = None,
        *,
        template: PathLike | None = None,
        output: Output | None = None,
        label: Any = None,
        dialect: str | None = None,
        table: Name | None = None,
        view: Name | None = None,
        function: Name | None = None,
        columns: Mapping[str, str] | None = None,
        name: OutputNames = None,
        keep_case: bool = False,
        connection: Any = None,
    ) -> str:
        """Source text that gives the model's answer on every row.

        Args:
            target: "python", "javascript", "c", "java", "go", "csharp", "r", "polars", "excel",
                "pmml", "sql", "dbt", "rules", "graphviz" or "mermaid".
            template: A Jinja template of your own. With `target`, it borrows that syntax.
            output: "prediction", "probability", "rule", or a list of them. By default it is the
                prediction, unless that is the same for every rule although their rates differ.
                An ensemble has "score", "contributions" and "reasons" in place of "rule".
            label: The one class that the probability, the score or the reasons are about.

        The other arguments are for SQL and dbt, and `to_sql` explains them. For Java and C#,
        `name` names the class.
        """
        request = self._request(output, label, gives_answers(target, template))
        sql = SqlOptions(dialect, table, view, function, columns or None, name or None, keep_case)
        if connection is not None:
            from treecomp.database.relation import suited_to_table

            target = target or "sql"
            require(target.lower() in ("sql", "dbt"), 'A database is for "sql" and "dbt" only.')
            sql = suited_to_table(connection, request, sql)
        with collector_paused():
            return compile_job(Job(request, self.rule_text, sql), target, template)

    def _request(self, output: Output | None, label: Any, for_code: bool = True) -> Request:
        if output is None and for_code and isinstance(self.body, Tree) and self.body.ranks_only:
            raise TreecompError(self.body.cautions()[0])
        return Request.of(self.body, "prediction" if output is None else output, label)

    def to_excel(self, path: PathLike, output: Output | None = None, *, label: Any = None) -> None:
        """Write an .xlsx workbook with the rules, cells for inputs, and live formulas."""
        require(Path(path).suffix.lower() == ".xlsx", f"{path}: a workbook's name ends in .xlsx.")
        job = Job(self._request(output, label), self.rule_text, SqlOptions())
        content = compile_file(job, "excel", ".xlsx")
        with writing(path) as file:
            file.write(content)

    def to_polars(self, output: Output | None = None, *, label: Any = None) -> Any:
        """An expression for `frame.with_columns`. Several values come as a struct."""
        with needs_extra("polars"):
            exec(self.compile("polars", output=output, label=label), namespace := dict[str, Any]())
        return namespace["expression"]()

    def to_python(self, output: Output | None = None, *, label: Any = None) -> str:
        """A module with `predict(row)`, which takes a mapping."""
        return self.compile("python", output=output, label=label)

    def to_sql(
        self,
        dialect: str | None = None,
        *,
        output: Output | None = None,
        label: Any = None,
        table: Name | None = None,
        view: Name | None = None,
        function: Name | None = None,
        columns: Mapping[str, str] | None = None,
        name: OutputNames = None,
        keep_case: bool = False,
        connection: Any = None,
    ) -> str:
        """A CASE expression, unless `table` or `function` asks for a statement.

        Args:
            dialect: The engine, such as "postgres". A connection tells it by itself.
            output: "prediction", "probability", "rule", or with `table` a list of them.
            label: The one class whose probability is wanted.
            table: Write a SELECT of this table's rows, with the answers added.
            view: Make that SELECT a view of this name.
            function: Create a function or macro of this name.
            columns: The database's names for features, as in {"age": "AGE_YEARS"}.
            name: The name of the answer's column, or a name for each output.
            keep_case: On Snowflake, keep plain names as they are, not in upper case.
            connection: A connection, SQLAlchemy engine or URL. The SQL then suits the names and
                types that `table` has there, with no cast or guard that they do not need.
        """
        arguments = {key: value for key, value in locals().items() if key != "self"}
        return self.compile("sql", **arguments)

    def to_spark(
        self,
        output: str | None = None,
        *,
        label: Any = None,
        columns: Mapping[str, str] | None = None,
    ) -> Any:
        """A native Spark column, as in `frame.withColumn("risk", model.to_spark())`."""
        with needs_extra("spark"):
            from pyspark.sql.functions import expr
        return expr(self.to_sql("spark", output=output, label=label, columns=columns))

    def to_rules(self) -> str:
        return self.rule_text.text

    def to_dict(self) -> Any:
        """The textbooks' {feature: {value: subtree}}, for trees with a branch per value."""
        return to_nested(self.tree)

    def to_json(self) -> str:
        body, pruning = self.body, self.pruning and fit_to_save(self.pruning, self.tree)
        content = (self.source or self.to_rules()) if body.needs_text else body
        return json_format.dumps(
            json_format.Document(content, pruning, self.reading, self.origin), body.format
        )

    def save(self, path: PathLike) -> None:
        """Write a .json or a .rules file. Rules that a person wrote keep their comments."""
        suffix = Path(path).suffix.lower()
        require(suffix in MODEL_SUFFIXES, f"{path}: a model file's name ends in .json or .rules.")
        write_text(path, self.to_json() if suffix == ".json" else self.source or self.to_rules())
        features = self.body.features
        lost = [f.name for f in features if json_format.as_read_from_files(f, self.reading) != f]
        if lost and suffix == ".rules":
            logging.getLogger("treecomp").warning(
                f"This model is of format 1, whose rules lack the spelling of {listing(lost)}. "
                "Learn it again, or give --decimal and --na when scoring."
            )

    def where(
        self, rule: int, dialect: str | None = None, *, columns: Mapping[str, str] | None = None
    ) -> str:
        """A SQL condition that selects exactly the rows of one rule."""
        return SqlWriter(self.tree, SqlOptions(dialect, columns=columns)).where(rule)

    def conditions(self, rule: int) -> str:
        return notation.rule_phrases(self.tree)[self.tree.rule_index(rule)]

    def rule_table(
        self, *, label: Any = None, sort: str = "id", every_route: bool = False
    ) -> pd.DataFrame:
        """The rules, or those that predict `label`; by "id", "support", "accuracy" or "lift".

        It has the routes that training rows took, unless you ask for `every_route`.
        """
        import pandas as pd

        from treecomp.audit.rule_table import RuleTable

        table = RuleTable(Shown.of(self.tree, every_route), label, sort)
        return pd.DataFrame(table.rows, columns=table.columns)

    def feature_importances(self) -> dict[str, float]:
        """Each feature's share of the fall in Gini or variance over the training rows."""
        from treecomp.audit.importance import importances

        return importances(self.body)

    def refreshed(
        self, data: Any, *, weights: Any = None, **read_options: Unpack[ReadArguments]
    ) -> Model:
        """The same rules, with the counts of this data. Comments and layout stay.

        A model that was learned with a column of weights uses that column again. `weights` names
        another, or gives one value for each row; False counts every row as 1.
        """
        from treecomp.predict.recount import Recount
        from treecomp.rules.editing import with_evidence

        recount = Recount(self.tree_predictor, read_options, weights).read(data)
        text = with_evidence(self.source or self.to_rules(), recount.rules(), recount.columns)
        model = parse_rules(text)
        return replace(
            model, reading=self.reading, source=with_fingerprint(text, model.fingerprint)
        )

    @collector_paused()
    def simplified(self, data: Any = None, **read_options: Unpack[ReadArguments]) -> Model:
        """The same prediction on every possible row, from a first-match list of fewer conditions.

        Rule ids and probabilities change. With `data`, the rules count its rows; without, only
        those keep counts that are exact. A model that cannot be shortened is returned as it is.
        """
        from treecomp.transform.simplify import simplified

        if (tree := simplified(self.tree)) is self.tree:
            return self
        model = Model(tree, reading=self.reading)
        return model if data is None else model.refreshed(data, **read_options)

    def evaluate(
        self,
        data: Any = None,
        *,
        positive: Any = None,
        weights: Any = None,
        counts: Any = None,
        db: str | None = None,
        table: Name | None = None,
        query: str | None = None,
        dialect: str | None = None,
        **read_options: Unpack[ReadArguments],
    ) -> Evaluation:
        """How the model does on a frame, a file or a database table. Labels are optional.

        Args:
            positive: The class that rates and gains are about. By default it is the model's.
            weights: A column, or one value for each row. By default it is the model's own
                column, if the data has that; False counts every row as 1.
            counts: The same, for how many rows each row stands for.

        The other arguments are those of `learn`. In a database, the engine does the counting.
        """
        from treecomp.audit.evaluation import Evaluation
        from treecomp.database.connection import is_database
        from treecomp.predict.recount import Recount

        recount, source = Recount(self.predictor, read_options, weights, counts), db or data
        if is_database(source):
            from treecomp.database.recount import count_in_database
            from treecomp.database.relation import opened_relation

            with opened_relation(source, table, query, dialect) as relation:
                count_in_database(recount, relation)
        else:
            require(table is query is None, "table and query need a database (db).")
            recount.read(data)
        stale = ["The rules were edited after training, so its figures and the PSI may mislead."]
        notices = (*stale * self._is_edited, *recount.remarks())
        return Evaluation(recount.figures(positive), recount.weighted, notices)

    def report(self, data: Any = None, **read_options: Unpack[ReadArguments]) -> str:
        """One self-contained HTML page, which compares training with `data` if that is given."""
        from treecomp.audit.report.page import Report
        from treecomp.rules.reader import RuleSet

        recount, facts, comments = None, dict(self.origin), {}
        if data is not None:
            from treecomp.predict.recount import Recount

            recount = Recount(self.predictor, read_options).read(data)
            facts["New data"] = name_of(data)
        if self.source and isinstance(self.body, Tree):
            rule_set = RuleSet(self.source)
            lines = {rule: place.line for rule, place in rule_set.places.items()}
            comments = authors_comments(rule_set.source.text, lines)
        return Report(
            self.body, self.rule_text, self.pruning, recount, facts, comments, self._is_edited
        ).html()

    @property
    def _is_edited(self) -> bool:
        """Whether its counts are those of rules that have changed since."""
        is_counted = isinstance(self.body, Tree) and any(rule.rows for rule in self.body.rules)
        return is_counted and is_edited(self.source or "", self.fingerprint)

    def pruning_table(self) -> pd.DataFrame:
        """The nested trees of cost-complexity pruning, the largest first."""
        import pandas as pd

        pruning = self.pruning_or_error()
        table = pd.DataFrame(pruning.table).astype({"cv_error": float}).rename_axis("row")
        return table.assign(chosen=table.index == pruning.chosen)

    def pruned(
        self, row: int | None = None, *, leaves: int | None = None, alpha: float | None = None
    ) -> Model:
        """Another tree of the pruning table: by its row, by its leaves at most, or by alpha."""
        pruning = self.pruning_or_error().choosing(row, leaves, alpha)
        tree = finished(tree_at(pruning, pruning.chosen))
        return Model(tree, pruning, self.reading, origin=self.origin)

    def pruning_or_error(self) -> Pruning:
        if self.pruning is None:
            single_tree(self.body)
            remedy = 'Learn it with prune "cost_complexity", and save it as .json.'
            raise TreecompError(f"This model has no pruning table. {remedy}")
        return self.pruning


@collector_paused()
def parse_rules(text: str, file: str | None = None) -> Model:
    """The model that rule text describes. `file` names it in errors."""
    from treecomp.rules.findings import Inspection
    from treecomp.rules.reader import RuleSet

    require(isinstance(text, str), "Give the rule text itself. To open a file, use load().")
    rule_set = RuleSet(text, file)
    return Model(rule_set.ensemble or Inspection(rule_set).tree(), source=text)


@collector_paused()
def load(path: PathLike) -> Model:
    """Open a JSON model file, rule text, or a model file of XGBoost, LightGBM or CatBoost."""
    raw = read_bytes(path)
    if library := library_of_file(raw):
        from treecomp.importing.fitted import Given
        from treecomp.importing.sources import of_file

        return Model(of_file(library, raw, str(path), Given()))
    text = decoded(raw, path)
    if not is_json(path, text):
        return parse_rules(text, str(path))
    try:
        content, pruning, reading, origin = json_format.loads(text)
        model = parse_rules(content) if isinstance(content, str) else Model(content)
    except TreecompError as error:
        reason = str(error).partition("\n")[0]
        raise TreecompError(
            f"{path} is damaged, or no model file. {reason} Restore it, or learn it again."
        ) from None
    return replace(model, pruning=pruning, reading=reading, origin=origin)


ModelLike = Model | PathLike  # It is a model, a file's path, or rule text.


def name_of(data: Any) -> str:
    """A folder's name could tell of a person or a machine, so it is left out."""
    return Path(data).name if isinstance(data, str | os.PathLike) else "a table in memory"


def is_rule_text(given: ModelLike) -> bool:
    if not isinstance(given, str) or os.path.exists(given):
        return False
    return not given or "\n" in given or ": " in given


def model_of(given: ModelLike) -> Model:
    if isinstance(given, Model):
        return given
    require(isinstance(given, str | os.PathLike), "Give a model, a file's path, or rule text.")
    return parse_rules(str(given)) if is_rule_text(given) else load(given)


def is_json(path: PathLike, text: str) -> bool:
    return Path(path).suffix.lower() == ".json" or text.lstrip().startswith("{")


def from_dict(nested: Any, target: str = "label") -> Model:
    """A model from the textbooks' {feature: {value: subtree}}."""
    return Model(from_nested(nested, target))

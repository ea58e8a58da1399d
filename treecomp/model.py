"""The model that users hold. Heavy libraries load only when a method needs them."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treecomp.collector import collector_paused
from treecomp.data.options import is_unusual
from treecomp.emit.outline import drawing
from treecomp.emit.rule_text import RuleText, rule_text
from treecomp.emit.sql import SqlOptions, SqlWriter
from treecomp.emit.targets import compile_tree
from treecomp.errors import TreecompError, counted, needs_extra, quoted, require, unknown
from treecomp.files import PathLike, read_text, write_text
from treecomp.ir import json_format, notation
from treecomp.ir.nested import from_nested, to_nested
from treecomp.ir.pruning import Pruning
from treecomp.ir.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

    from treecomp.predict import Predictor

Output = str | Sequence[str]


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
    tree: Tree
    pruning: Pruning | None = field(default=None, compare=False)
    reading: Mapping[str, Any] = field(default_factory=dict, compare=False)
    summary: Summary = field(default=Summary(), compare=False)
    source: str | None = field(default=None, compare=False)  # the text it was parsed from

    @property
    def n_leaves(self) -> int:
        return self.tree.n_leaves

    @property
    def depth(self) -> int:
        return self.tree.depth

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.tree.target.classes

    @property
    def fingerprint(self) -> str:
        return self._rule_text.fingerprint

    @cached_property
    def _rule_text(self) -> RuleText:
        return rule_text(self.tree)

    @cached_property
    def predictor(self) -> Predictor:
        from treecomp.predict import Predictor

        return Predictor(self.tree, self.reading)

    def __str__(self) -> str:
        return drawing(self.tree)

    def __repr__(self) -> str:
        return (
            f"<Model of {quoted(self.tree.target.name)}: "
            f"{counted(self.n_leaves, 'leaf', 'leaves')}, depth {self.depth}>"
        )

    def _repr_html_(self) -> str:
        from treecomp.audit.report import notebook_view

        return notebook_view(self.tree)

    def predict(self, data: Any, **read_options: Any) -> pd.Series[Any]:
        """The prediction for each row of a frame or a file. Columns are matched by name."""
        return self.predictor.series(
            data, read_options, self.predictor.predictions, self.tree.target.name
        )

    def predict_rule(self, data: Any, **read_options: Any) -> pd.Series[Any]:
        """The id of the rule that each row reaches."""
        return self.predictor.series(data, read_options, self.predictor.ids, "rule")

    def predict_proba(self, data: Any, **read_options: Any) -> pd.DataFrame:
        """A column of probabilities for each class."""
        return self.predictor.probability_frame(data, read_options)

    def why(self, data: Any, **read_options: Any) -> pd.DataFrame:
        """Each row's prediction, with its rule's id and conditions."""
        return self.predictor.why(data, read_options)

    @collector_paused()
    def compile(
        self,
        target: str | None = None,
        *,
        template: PathLike | None = None,
        output: Output = "prediction",
        label: Any = None,
        **sql: Any,
    ) -> str:
        """Source text for a target by name, or from a Jinja template. See `to_sql` for `sql`."""
        for name in sql.keys() - vars(SqlOptions()):
            raise unknown("option", name, ["output", "label", "template", *vars(SqlOptions())])
        return compile_tree(
            self.tree, self._rule_text, target, template, output, label, SqlOptions(**sql)
        )

    def to_python(self, output: Output = "prediction", *, label: Any = None) -> str:
        """A module with `predict(row)`, which takes a mapping."""
        return self.compile("python", output=output, label=label)

    def to_sql(self, dialect: str | None = None, **options: Any) -> str:
        """A CASE expression; with `table`, a SELECT; with `view` too, a view; or a `function`.

        It also takes `output`, `label`, and `columns`, which maps features to column names.
        """
        return self.compile("sql", dialect=dialect, **options)

    def to_spark(self, output: str = "prediction", **options: Any) -> Any:
        """A native Spark column, as in `frame.withColumn("risk", model.to_spark())`."""
        with needs_extra("spark"):
            from pyspark.sql.functions import expr
        return expr(self.to_sql("spark", output=output, **options))

    def to_rules(self) -> str:
        return self._rule_text.text

    def to_dict(self) -> Any:
        """The textbooks' {feature: {value: subtree}}, for trees with a branch per value."""
        return to_nested(self.tree)

    def to_json(self) -> str:
        content = (self.source or self.to_rules()) if self.tree.written else self.tree
        return json_format.dumps(json_format.Document(content, self.pruning, self.reading))

    def save(self, path: PathLike) -> None:
        """Write a .json or a .rules file. Rules that a person wrote keep their comments."""
        rules = model_suffix(path) == ".rules"
        write_text(path, (self.source or self.to_rules()) if rules else self.to_json())
        if rules and is_unusual(self.reading):
            logging.getLogger("treecomp").warning(
                "Rule text does not keep the decimal mark or the words for missing cells. "
                "Give them again when scoring (--decimal, --na), or save the model as .json."
            )

    def where(
        self, rule: int, dialect: str | None = None, *, columns: Mapping[str, str] | None = None
    ) -> str:
        """A SQL condition that selects exactly the rows of one rule."""
        return SqlWriter(self.tree, SqlOptions(dialect, columns=columns)).where(rule)

    def conditions(self, rule: int) -> str:
        return notation.rule_phrases(self.tree)[self.tree.rule_index(rule)]

    def rule_table(self, *, label: Any = None, sort: str = "id") -> pd.DataFrame:
        """The rules, or those that predict `label`; by "id", "support", "accuracy" or "lift"."""
        import pandas as pd

        from treecomp.audit.rule_table import RuleTable

        table = RuleTable(self.tree, label, sort)
        return pd.DataFrame(table.rows, columns=table.columns)

    def feature_importances(self) -> dict[str, float]:
        """Each feature's share of the fall in Gini or variance over the training rows."""
        from treecomp.audit.importance import importances

        return importances(self.tree)

    def refreshed(self, data: Any, **read_options: Any) -> Model:
        """The same rules, with the counts of this data. Comments and layout stay."""
        from treecomp.audit.recount import with_new_counts

        return replace(parse_rules(with_new_counts(self, data, read_options)), reading=self.reading)

    def report(self, data: Any = None, **read_options: Any) -> str:
        """One self-contained HTML page, which compares training with `data` if that is given."""
        from treecomp.audit.report import report

        return report(self, data, read_options)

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
        return Model(pruning.tree(pruning.chosen), pruning, self.reading)

    def pruning_or_error(self) -> Pruning:
        if self.pruning is None:
            raise TreecompError(
                'This model has no pruning table. Learn it with prune "cost_complexity", '
                "and save it as .json."
            )
        return self.pruning


def model_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    require(suffix in (".json", ".rules"), f"{path}: a model file's name ends in .json or .rules.")
    return suffix


@collector_paused()
def parse_rules(text: str, file: str | None = None) -> Model:
    """The model that rule text describes. `file` names it in errors."""
    from treecomp.rules.findings import Inspection
    from treecomp.rules.reader import RuleSet

    require(isinstance(text, str), "Give the rule text itself. To open a file, use load().")
    return Model(Inspection(RuleSet(text, file)).tree(), source=text)


@collector_paused()
def load(path: PathLike) -> Model:
    """Open a JSON model file, or rule text."""
    text = read_text(path)
    if not is_json(path, text):
        return parse_rules(text, str(path))
    try:
        document = json_format.loads(text)
        content = document.content
        tree, source = (
            (parse_rules(content).tree, content) if isinstance(content, str) else (content, None)
        )
    except TreecompError as error:
        reason = str(error).partition("\n")[0]
        raise TreecompError(
            f"{path} is damaged, or no model file. {reason} Restore it, or learn it again."
        ) from None
    return Model(tree, document.pruning, document.reading, source=source)


def is_json(path: PathLike, text: str) -> bool:
    return Path(path).suffix.lower() == ".json" or text.lstrip().startswith("{")


def from_dict(nested: Any, target: str = "label") -> Model:
    """A model from the textbooks' {feature: {value: subtree}}."""
    return Model(from_nested(nested, target))

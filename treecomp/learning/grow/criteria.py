"""Impurity, from count tables. The split search, `explain` and databases all use these.

A row of a count table holds its masses, then its weight, then its number of rows. The masses are
the weight of each class or, for regression, the one sum of deviations from the node's mean.
A split's gain is the purity of its parts less that of the whole, per unit of weight. With squares
as terms that is the fall in Gini or in variance; with logarithms, in entropy.
"""

import math
from typing import Any

import numpy as np

from treecomp.support.arrays import Floats
from treecomp.support.jit import helper

LAST_MASS, WEIGHT, SIZE = -3, -2, -1  # These are places in a row of a count table.
TOTALS = 2  # So many places follow the masses.
_WHOLE_TERMS = np.array([0.0] + [count * math.log2(count) for count in range(1, 4096)])


@helper
def term(mass: float, logarithmic: bool) -> Any:
    if not logarithmic:
        return mass * mass
    if mass <= 0:
        return 0.0
    if mass < len(_WHOLE_TERMS) and mass == int(mass):
        return _WHOLE_TERMS[int(mass)]
    return mass * math.log2(mass)


@helper
def purity(terms: float, weight: float, logarithmic: bool) -> Any:
    if weight <= 0:
        return 0.0
    return terms - term(weight, True) if logarithmic else terms / weight


@helper
def row_purity(row: Floats, logarithmic: bool) -> Any:
    terms = 0.0
    for slot in range(len(row) - TOTALS):
        terms += term(row[slot], logarithmic)
    return purity(terms, row[WEIGHT], logarithmic)


@helper
def two_way_purity(left: Floats, total: Floats, logarithmic: bool) -> Any:
    terms = 0.0
    for slot in range(len(left) - TOTALS):
        terms += term(total[slot] - left[slot], logarithmic)
    return row_purity(left, logarithmic) + purity(terms, total[WEIGHT] - left[WEIGHT], logarithmic)


def class_impurity(table: Floats, logarithmic: bool) -> Any:
    """The entropy in bits, or the Gini, of each row."""
    shares = table[..., :-TOTALS] / np.maximum(table[..., WEIGHT, None], 1e-300)
    surprises = -np.log2(np.maximum(shares, 1e-300)) if logarithmic else 1 - shares
    return (shares * surprises).sum(axis=-1)


@helper
def split_information(branch_terms: float, weight: float) -> Any:
    """The entropy of the branches' weights, given the sum of their terms."""
    return -purity(branch_terms, weight, True) / weight

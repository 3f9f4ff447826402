"""Compare models of the same responses."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from nevidence.errors import InputError, listing


def compare(results: Mapping[Any, Any]) -> pd.DataFrame:
    """A row for each model, the best first, from results of one kind.

    | Results of | Columns |
    |---|---|
    | `fit` | `log_likelihood`, `aic`, `bic`, `bic_weight`, `converged`; with folds, `held_out` |
    | `sample` | PSIS-LOO: `elpd`, `se`, `effective_parameters`, `unreliable` rows |
    | `marginal_likelihood` | `log_evidence`, `se`, `log_bayes_factor`, `probability` |

    For `held_out` and `elpd`, `difference` is the gap to the best, with its standard error.
    """
    _check(results)
    first = next(iter(results.values()))
    table, pointwise = pd.DataFrame({"model": [*results]}), None
    if hasattr(first, "log_evidence"):
        logs = np.array([each.log_evidence for each in results.values()])
        table = table.assign(log_evidence=logs, se=[each.se for each in results.values()])
        table, merit = (
            table.assign(log_bayes_factor=logs - logs.max(), probability=softmax(logs)),
            logs,
        )
    elif hasattr(first, "posterior"):
        for name in "elpd", "se", "effective_parameters", "unreliable":
            table[name] = [getattr(each.loo, name) for each in results.values()]
        merit, pointwise = (
            table["elpd"].to_numpy(),
            [each.loo.pointwise for each in results.values()],
        )
    else:
        summaries = [each.summary for each in results.values()]
        for name in "log_likelihood", "aic", "bic":
            table[name] = [each[name].sum() for each in summaries]
        merit = -table["bic"].to_numpy() / 2
        table = table.assign(
            bic_weight=softmax(merit), converged=[each["converged"].all() for each in summaries]
        )
        if all("held_out" in each for each in summaries):
            table["held_out"] = [each["held_out"].sum() for each in summaries]
            pointwise = [each.predictions["held_out"].to_numpy() for each in results.values()]
    if pointwise:
        gaps = np.array(pointwise) - max(pointwise, key=np.sum)
        table = table.assign(
            difference=gaps.sum(1),
            difference_se=np.sqrt(gaps.shape[1] * gaps.var(1, ddof=gaps.shape[1] > 1)),
        )
    return table.iloc[np.argsort(-merit, kind="stable")].reset_index(drop=True)


class Averaged(NamedTuple):
    """Evidence and posterior probabilities, with the other part averaged out, and for each pair."""

    algorithms: pd.DataFrame
    representations: pd.DataFrame
    pairs: pd.DataFrame


def compare_algorithms(evidence: Mapping[tuple[str, str], Any]) -> Averaged:
    """Compare algorithms with the representation averaged out, and the other way round.

    p(data | algorithm) = sum over r of p(data | algorithm, r) p(r | algorithm). The algorithms are
    equally likely beforehand, and so are the representations that each is listed with.

    Args:
        evidence: The `marginal_likelihood` of each (algorithm, representation).
    """
    _check(evidence)
    if not all(
        isinstance(k, tuple) and len(k) == 2 and hasattr(v, "log_evidence")
        for k, v in evidence.items()
    ):
        raise InputError("Give a marginal_likelihood for each pair (algorithm, representation).")
    pairs = pd.DataFrame(
        [(*k, v.log_evidence, v.se) for k, v in evidence.items()],
        columns=["algorithm", "representation", "log_evidence", "se"],
    )
    pairs["prior"] = (
        1 / pairs.groupby("algorithm")["se"].transform("size") / pairs["algorithm"].nunique()
    )
    pairs["probability"] = softmax(pairs["log_evidence"] + np.log(pairs["prior"]))

    def margin(part: str) -> pd.DataFrame:
        rows = []
        for name, own in pairs.groupby(part, sort=False):
            logs = own["log_evidence"] + np.log(own["prior"] / own["prior"].sum())
            rows.append(
                (
                    name,
                    logsumexp(logs),
                    np.linalg.norm(softmax(logs) * own["se"]),
                    own["probability"].sum(),
                )
            )
        table = pd.DataFrame(rows, columns=[part, "log_evidence", "se", "probability"])
        table.insert(3, "log_bayes_factor", table["log_evidence"] - table["log_evidence"].max())
        return table.sort_values("probability", ascending=False, ignore_index=True)

    return Averaged(margin("algorithm"), margin("representation"), pairs)


def _check(results: Mapping[Any, Any]) -> None:
    kinds = {type(each) for each in results.values()}
    if len(kinds) != 1 or not all(hasattr(each, "digest") for each in results.values()):
        raise InputError(
            "Compare results of one kind: of fit, of sample or of marginal_likelihood."
        )
    for (name, one), (other, two) in itertools.combinations(results.items(), 2):
        if differences := one.digest.differences(two.digest):
            raise InputError(
                f"{listing([name, other])} were not fitted to the same responses in the same way: "
                f"they differ in {listing(differences)}."
            )

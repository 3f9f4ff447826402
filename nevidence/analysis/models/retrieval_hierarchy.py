"""The retrieval models with participant and item effects, under Nicenboim & Vasishth's priors.

The posterior is theirs, in other coordinates. They bound two parameters by a minimum or a maximum
of others, which puts kinks in the gradient. Here each bound is a smooth one of its own.
"""

import abc
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import xarray as xr
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.analysis.fitting.model import PerRow
from nevidence.analysis.fitting.samples import Samples, sample_model
from nevidence.analysis.fitting.study import Missing, Study
from nevidence.analysis.models.effects import coordinate, effects
from nevidence.analysis.models.retrieval import THRESHOLD, DirectAccess, Race, Retrieval
from nevidence.errors import InputError


class Hierarchy(abc.ABC):
    """A NumPyro model of a table.

    Attributes:
        names: Of the effects that participants and items have, the best measured first.
        blocks: The sizes of the sets of those effects that are correlated.
        thin: The default number of transitions for each draw kept.
        guess: The rough value and scale of each site, unconstrained.
    """

    names: list[str]
    blocks: Sequence[int]
    thin: int

    def __init__(self, study: Study) -> None:
        self.template = study.space.model
        self.options, table = len(self.template.per_option), study.table
        self.rows = {name: each[study.places] for name, each in study.rows.items()}
        columns = {"participant": str(study.by)} | ({"item": "item"} if "item" in table else {})
        self.codes = {name: table.codes(column) for name, column in columns.items()}
        self.groups = {name: [*dict.fromkeys(table.text(each))] for name, each in columns.items()}
        times = self.rows["rt_ms"]
        if times.mean() < 10:
            raise InputError(f"{table.name}: the priors need rt_ms in milliseconds.")
        own = pd.Series(times).groupby(self.codes["participant"])
        self.fastest, self.counts = own.min().to_numpy(), own.size().to_numpy()
        self.typical = np.exp(np.bincount(self.codes["participant"], np.log(times)) / self.counts)
        self.log_mean = float(np.log(times.mean()))
        self.log_time = float(np.log(self.typical - 0.73 * self.fastest).mean())
        self.guess: dict[str, tuple[Any, Any]] = {
            "sigma": (0, 0.05),
            "log_shift": (np.log(0.73 * self.fastest).mean(), 0.05),
            "log_shift_sd": (-1.2, 0.1),
            "shift_logit": (1, 0.5),
        }
        for name in self.groups:
            self.guess |= {f"{name}_sd": (-1, 0.2), f"{name}_partial": (0, 0.2)}

    @abc.abstractmethod
    def model(self) -> Retrieval:
        """Sample the sites, and give the model with parameters for each row."""

    def joint(self) -> PerRow:
        each = self.model().log_likelihood(self.rows)
        numpyro.factor("responses", jnp.sum(jax.lax.optimization_barrier(each)))
        return each

    def replicate(self, key: PRNGKeyArray) -> PerRow:
        return self.signed(self.model().simulate(self.rows, key))

    def signed(self, rows: dict[str, Any]) -> Any:
        return rows["rt_ms"] * (2 * (rows["response"] == 1) - 1)

    def shifts(self) -> Float[Array, " participant"]:
        """Log-normal over participants, each as a share of their fastest time.

        The density is not renormalised for that bound, as the authors' is not.
        """
        centre = numpyro.sample("log_shift", dist.Normal(0, self.log_mean))
        spread = numpyro.sample("log_shift_sd", dist.HalfNormal())
        logit = coordinate("shift_logit", len(self.fastest))
        log_share = jax.nn.log_sigmoid(logit)
        prior = dist.Normal(centre, spread).log_prob(np.log(self.fastest) + log_share)
        numpyro.factor("shift_normal", jnp.sum(prior + log_share - logit))
        return numpyro.deterministic("shift", self.fastest * jnp.exp(log_share))

    def vary(
        self, means: Float[Array, " effect"], estimate: Float[Array, " participant"]
    ) -> list[PerRow]:
        """Add the effects. `estimate` is roughly each participant's value of the first."""
        values = [*means]
        for name, codes in self.codes.items():
            known = (estimate - means[0], self.counts) if name == "participant" else ()
            own = effects(name, self.blocks, len(self.groups[name]), *known)
            values = [value + each[codes] for value, each in zip(values, own, strict=True)]
        return values

    def labelled(self, posterior: xr.Dataset) -> xr.Dataset:
        """With named axes, and each correlation in place of the Cholesky factors."""
        block = np.repeat(range(len(self.blocks)), self.blocks)
        pairs = [
            (a, b) for a, b in itertools.combinations(range(len(block)), 2) if block[a] == block[b]
        ]
        axes: dict[str, tuple[str, ...]] = dict.fromkeys(["activation", "retrieval"], ("option",))
        axes["shift"] = ("participant",)
        sites = {str(name): site.values for name, site in posterior.items()}
        for name in self.groups:
            factor, (a, b) = sites.pop(f"{name}_factor"), np.transpose(pairs)
            sites[f"{name}_correlation"] = (factor[:, :, a] * factor[:, :, b]).sum(-1)
            axes |= {f"{name}_sd": ("effect",), f"{name}_correlation": ("pair",)}
            axes[f"{name}_effect"] = ("effect", name)
        coordinates = self.groups | {
            "option": [*range(1, self.options + 1)],
            "effect": self.names,
            "pair": [f"{self.names[a]}~{self.names[b]}" for a, b in pairs],
        }
        order = sorted(sites, key=lambda n: (bool({*axes.get(n, ())} & {*self.groups}), n))
        variables = {n: (("chain", "draw", *axes.get(n, ())), sites[n]) for n in order}
        return xr.Dataset(variables, {**posterior.coords, **coordinates})


class RaceHierarchy(Hierarchy):
    thin = 3

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.names = [f"activation_{option + 1}" for option in range(self.options)]
        self.blocks = [self.options]
        times, responses = (self.rows[name] for name in ("rt_ms", "response"))
        own = [times[responses == option + 1] for option in range(self.options)]
        self.prior_sd = np.log([(each if len(each) else times).mean() for each in own])
        behind = 2.0 * (np.arange(self.options) > 0)
        self.guess["activation"] = (THRESHOLD - self.log_time - behind, 0.1)

    def model(self) -> Race:
        means = numpyro.sample("activation", dist.Normal(THRESHOLD, self.prior_sd).to_event())
        sigma, shifts = numpyro.sample("sigma", dist.HalfNormal(2)), self.shifts()
        activation = self.vary(means, THRESHOLD - jnp.log(self.typical - shifts))
        return _filled(
            self.template,
            activation=activation,
            sigma=sigma,
            shift=shifts[self.codes["participant"]],
        )


class DirectAccessHierarchy(Hierarchy):
    thin = 5  # A participant's slow trials can be repairs or not, and a chain is slow to switch.

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.names = ["log_access", "log_repair", *(f"logit_{i}" for i in range(1, self.options))]
        self.blocks = [2, self.options - 1]
        self.guess |= {
            "log_access": (np.log(max(self.log_time, 1)), 0.02),
            "log_repair": (-0.5, 0.3),
            "backtracking": (0, 0.2),
            "log_lead": (0.5, 0.1),
        }

    def logits(self) -> Float[Array, " option-1"]:
        """Against the last option. The correct one leads all others, by HalfNormal(2) the best."""
        log_leads = coordinate("log_lead", self.options - 1)
        leads = jnp.exp(log_leads)
        wrong = leads[-1] - leads[:-1]
        numpyro.factor("lead_normal", log_leads.sum() - (leads.min() ** 2 + jnp.sum(wrong**2)) / 8)
        logits = jnp.concatenate([leads[-1:], wrong])
        numpyro.deterministic("retrieval", jax.nn.softmax(jnp.append(logits, 0)))
        return logits

    def model(self) -> DirectAccess:
        access = numpyro.sample("log_access", dist.HalfNormal(self.log_mean))
        repair = numpyro.sample("log_repair", dist.HalfNormal(2))
        backtracking = numpyro.sample("backtracking", dist.Uniform())
        sigma, shifts = numpyro.sample("sigma", dist.HalfNormal(2)), self.shifts()
        means = jnp.concatenate([access[None], repair[None], self.logits()])
        access, repair, *logits = self.vary(means, jnp.log(self.typical - shifts))
        odds = [jnp.exp(each) for each in logits]
        last = 1 / (1 + sum(odds))
        return _filled(
            self.template,
            retrieval=[*(each * last for each in odds), last],
            backtracking=backtracking,
            log_access=access,
            log_repair=repair,
            sigma=sigma,
            shift=shifts[self.codes["participant"]],
        )


def _filled(model: Any, **fields: Any) -> Any:
    return eqx.tree_at(
        lambda own: [getattr(own, name) for name in fields], model, [*fields.values()]
    )


def hierarchy(study: Study) -> Hierarchy:
    return (RaceHierarchy if isinstance(study.space.model, Race) else DirectAccessHierarchy)(study)


def sample_hierarchy(
    model: Retrieval,
    responses: Any,
    *,
    by: str | None = None,
    missing: Missing = "error",
    **options: Any,
) -> Samples:
    study = Study(model, responses, ["shift"], by or "participant", True, missing)
    if len(study.groups) < 2:
        raise InputError("A hierarchy needs two or more participants.")
    own = hierarchy(study)
    options = {"draws": 2000, "thin": own.thin} | options
    hidden = [f"{name}_{part}" for name in own.groups for part in ("z", "partial")]
    found = sample_model(
        own.joint,
        observed=own.signed(own.rows),
        replicate=own.replicate,
        hidden=[*hidden, "shift_logit", "log_lead"],
        guess=own.guess,
        **options,
    )
    found = dataclasses.replace(found, posterior=own.labelled(found.posterior))
    return found.about(study.table.cells, study.digest, study.notes, {}, {})

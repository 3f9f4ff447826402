import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer import util
from references import sourced
from scipy import special, stats

import nevidence as ne
from nevidence.analysis.fitting import samples
from nevidence.analysis.fitting.study import Study
from nevidence.analysis.models.retrieval import log_survival
from nevidence.analysis.models.retrieval_hierarchy import hierarchy
from nevidence.learners.bayesian.nuts import Sampler

EXPERIMENT = Path(__file__).parent.parent / "experiments/retrieval.py"
TRIALS = "nicenboim_vasishth_retrieval/trials.csv"
SMALL = pd.DataFrame(
    {
        "participant": [*"abcabcabca"],
        "item": [*"xxxyyyxyxy"],
        "response": [1, 2, 1, 3, 1, 4, 1, 1, 2, 1],
        "rt_ms": [410, 350, 900, 620, 1500, 480, 330, 700, 510, 2100],
    }
)


@pytest.mark.parametrize(
    ("model", "expected", "log_likelihood"),
    [
        (
            ne.Race,
            {"activation": [3.9273, 2.2095, 1.6830, 2.1998], "sigma": 1.1418, "shift": 178.03},
            -28488.85,
        ),
        (
            ne.DirectAccess,
            {
                "retrieval": [0.6766, 0.1303, 0.0588, 0.1343],
                "backtracking": 0.3649,
                "log_access": 5.6948,
                "log_repair": 1.6241,
                "sigma": 0.6379,
                "shift": 167.57,
            },
            -27959.76,
        ),
    ],
)
def test_pooled_fits_match_scipy(data, model, expected, log_likelihood):
    found = ne.fit(model(), data / TRIALS, [*expected], pooled=True, starts=2)
    values = np.hstack([*expected.values()])
    np.testing.assert_allclose(found.estimates.iloc[0], values, rtol=5e-5, atol=1e-4)
    assert found.summary["log_likelihood"].item() == pytest.approx(log_likelihood, abs=0.01)
    assert found.summary["converged"].item()


@pytest.mark.parametrize(
    "model", [ne.Race((4, 3, 2.5), sigma=0.8), ne.DirectAccess((0.5, 0.3, 0.2), sigma=0.6)]
)
def test_density_simulation_and_mean_agree(model):
    logs, step = np.linspace(-1, 13, 1500, retstep=True)
    times, responses = np.tile(100 + np.exp(logs), 3), np.repeat([1, 2, 3], len(logs))

    @jax.jit
    def compute(rows):
        drawn = model.simulate({"rt_ms": np.zeros(100_000)}, jax.random.key(0))
        return model.log_likelihood(rows), model.predict(rows)[0], drawn

    log_density, mean, drawn = jax.device_get(compute({"response": responses, "rt_ms": times}))
    mass = np.exp(log_density) * (times - 100) * step
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    assert mass @ times == pytest.approx(mean, rel=1e-4)
    for option in 1, 2, 3:
        own, sampled = responses == option, drawn["response"] == option
        assert sampled.mean() == pytest.approx(mass[own].sum(), abs=0.005)
        expected = np.average(times[own], weights=mass[own])
        assert drawn["rt_ms"][sampled].mean() == pytest.approx(expected, rel=0.02)


def test_log_survival_holds_in_the_tails():
    z = np.linspace(-8, 30, 153)
    value, slope = jax.jit(jax.vmap(jax.value_and_grad(log_survival)))(z)
    np.testing.assert_allclose(value, stats.norm.logsf(z), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(slope, -np.exp(stats.norm.logpdf(z) - stats.norm.logsf(z)), 2e-4)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("response", 5, "'5' is above 4"),
        ("response", 0, "'0' is below 1"),
        ("rt_ms", 0, "'0' is not above 0"),
        ("rt_ms", 90, "'90' is not above the shift of 100"),
    ],
)
def test_impossible_values_are_named_by_line(tmp_path, column, cell, message):
    table = SMALL.copy()
    table.loc[1, column] = cell
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ne.InputError, match=f"line 3: the {column} {message}"):
        ne.fit(ne.Race(), tmp_path / "t.csv", ["sigma"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (SMALL.assign(participant="a"), "two or more participants"),
        (SMALL.drop(columns="participant"), "missing column 'participant'"),
        (SMALL.assign(rt_ms=SMALL.rt_ms / 1000), "milliseconds"),
    ],
)
def test_a_hierarchy_refuses(table, message):
    with pytest.raises(ne.InputError, match=message):
        ne.DirectAccess().sample_hierarchy(table)


def authors_coordinates(sites, blocks):
    """The parameters on which the authors put their priors."""
    names = "activation", "log_access", "log_repair", "backtracking", "sigma", "log_shift"
    found = {name: sites[name] for name in (*names, "log_shift_sd") if name in sites}
    found["u_psi"] = jnp.log(sites["shift"]) - sites["log_shift"]
    if "retrieval" in sites:
        beta = jnp.log(sites["retrieval"] / sites["retrieval"][-1])
        found |= {"wrong": beta[1:-1], "added": beta[0] - beta[1:].max()}
    for group in "participant", "item":
        found |= {name: sites[name] for name in (f"{group}_sd", f"{group}_effect")}
        for index, block in enumerate(blocks):
            factor = sites[f"{group}_factor"][block, block]
            found[f"{group}_r{index}"] = (factor @ factor.T)[np.tril_indices(len(factor), -1)]
    return found


def authors_density(p, blocks):
    """Their log posterior, up to a constant."""
    normal, time, response = stats.norm.logpdf, SMALL.rt_ms.values, SMALL.response.values - 1
    log_mean, each = np.log(time.mean()), 0
    terms = [normal(p["sigma"], 0, 2), normal(p["log_shift"] / log_mean)]
    terms += [normal(p["log_shift_sd"]), *normal(p["u_psi"], 0, p["log_shift_sd"])]
    for group in "participant", "item":
        terms += [*normal(p[f"{group}_sd"])]
        each = each + p[f"{group}_effect"][:, pd.factorize(SMALL[group])[0]]
        for index, block in enumerate(blocks):
            sd = p[f"{group}_sd"][block]
            lower = np.zeros((len(sd), len(sd)))
            lower[np.tril_indices(len(sd), -1)] = p[f"{group}_r{index}"]
            correlation = lower + lower.T + np.eye(len(sd))
            effects = stats.multivariate_normal(cov=correlation * np.outer(sd, sd))
            terms += [np.log(np.linalg.det(correlation))]
            terms += [*effects.logpdf(p[f"{group}_effect"][block].T)]
    t = time - np.exp(p["log_shift"] + p["u_psi"][pd.factorize(SMALL.participant)[0]])
    chosen = np.arange(4)[:, None] == response
    if "activation" in p:
        terms += [*normal((10 - p["activation"]) / np.log(SMALL.groupby("response").rt_ms.mean()))]
        racers = stats.lognorm(p["sigma"], scale=np.exp(10 - p["activation"][:, None] - each))
        return sum(terms) + np.where(chosen, racers.logpdf(t), racers.logsf(t)).sum()
    terms += [normal(p["log_access"] / log_mean), normal(p["log_repair"], 0, 2)]
    terms += [normal(p["added"], 0, 2), *normal(p["wrong"], 0, 2)]
    beta = np.array([p["added"] + max(0, *p["wrong"]), *p["wrong"]])[:, None] + each[2:]
    theta, back = special.softmax(np.vstack([beta, 0 * t]), 0), p["backtracking"]
    first = np.exp(p["log_access"] + each[0])
    fast, slow = (
        stats.lognorm.pdf(t, p["sigma"], scale=scale)
        for scale in (first, first * np.exp(p["log_repair"] + each[1]))
    )
    right = theta[0] * fast + (1 - theta[0]) * back * slow
    wrong = (theta * chosen).sum(0) * (1 - back) * fast
    return sum(terms) + np.log(np.where(response == 0, right, wrong)).sum()


@pytest.mark.parametrize(
    ("model", "blocks"), [(ne.Race, [slice(4)]), (ne.DirectAccess, [slice(2), slice(2, 5)])]
)
def test_the_posterior_is_the_authors(model, blocks):
    """Our density is theirs, times the Jacobian of the map between the coordinates."""
    with jax.enable_x64(True):
        own = hierarchy(Study(model(), SMALL, ["shift"], pooled=True))
        sampler = Sampler(own.joint, 10, guess=own.guess)

        def theirs(flat):
            z = sampler.unravel(flat)
            sites = util.constrain_fn(own.joint, (), {}, z, return_deterministic=True)
            found = authors_coordinates(sites, blocks)
            return ravel_pytree(found)[0], (found, util.potential_energy(own.joint, (), {}, z))

        compute, random, gaps = (
            jax.jit(jax.jacfwd(theirs, has_aux=True)),
            np.random.default_rng(0),
            [],
        )
        for step in random.normal(0, 0.5, (8, len(sampler.origin))):
            jacobian, (found, energy) = jax.device_get(compute(sampler.origin + step))
            gaps.append(authors_density(found, blocks) + np.linalg.slogdet(jacobian)[1] + energy)
    assert np.ptp(gaps) < 1e-7


def test_a_hierarchy_takes_two_options_and_no_items():
    table = SMALL.drop(columns="item").assign(response=SMALL.response.clip(upper=2))
    own = hierarchy(Study(ne.DirectAccess((0.5, 0.5)), table, ["shift"], pooled=True))

    def sites():
        trace = handlers.trace(handlers.seed(own.joint, 0)).get_trace()
        return {name: site["value"] for name, site in trace.items()}

    shapes = jax.eval_shape(sites)
    assert shapes["participant_effect"].shape == (3, 3)
    assert not any(name.startswith("item") for name in shapes)


def test_thinning_keeps_every_third_transition_from_the_guess():
    def model():
        return numpyro.sample("x", dist.Normal(1000, 0.01))

    sampler = Sampler(model, 30, guess={"x": (1000, 0.01)})
    keys = jax.random.split(jax.random.key(0), 1)
    every, thinned = (next(samples._run(sampler, keys, 30, 90 // n, n))[0] for n in (1, 3))
    np.testing.assert_array_equal(thinned, every[:, ::3])
    assert every.shape == (1, 90, 1)
    assert abs(every - 1000).max() < 0.05
    with pytest.raises(ne.InputError, match="no site 'y'"):
        Sampler(model, 30, guess={"y": (0, 1)})


@pytest.mark.slow
def test_experiment_on_short_chains(data, monkeypatch):
    """Too short to pass the checks, which are set aside, but long enough for the large effects."""
    check = samples.check
    monkeypatch.setattr(samples, "check", lambda *given: (check(*given)[0], None))
    report = runpy.run_path(str(EXPERIMENT))["run"](data, chains=1, warmup=100, draws=100, thin=1)
    values = sourced(report)["value"]
    assert values["elpd_difference"] == pytest.approx(113, abs=30)
    assert values["race_error_advantage_ms"] < values["direct_access_error_advantage_ms"]
    means = report.shown[2]
    assert (abs(means["mean"] - means["reference"]) < 0.005 + 1.5 * means["sd"]).all()

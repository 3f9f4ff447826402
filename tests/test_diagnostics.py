"""Convergence statistics and PSIS-LOO against ArviZ, and the likelihood of a user's own model."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from numpyro.infer.util import log_density
from scipy import signal, stats

import nevidence as ne
from nevidence.analysis.fitting.likelihood import complete
from nevidence.analysis.fitting.loo import psis_loo
from nevidence.learners.bayesian.diagnostics import check, convergence

RANDOM = np.random.default_rng(0)
NORMAL, FIRST = RANDOM.normal(size=(4, 1001)), np.arange(4)[:, None] == 0
CHAINS = {
    "healthy": NORMAL,
    "frozen": np.where(FIRST, 0.01, NORMAL),
    "narrow": np.where(FIRST, 0.5, 1) * NORMAL,
    "cauchy": RANDOM.standard_cauchy(NORMAL.shape) + 2 * FIRST,
    "lognormal": np.exp(2 * NORMAL + 2 * FIRST),
    "slow": signal.lfilter([1], [1, -0.995], NORMAL),
    "antithetic": signal.lfilter([1], [1, 0.7], NORMAL),
}
Y = np.linspace(2.0, 4.0, 100)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CHAINS)
def test_convergence_equals_arviz(name):
    arviz, draws = pytest.importorskip("arviz"), CHAINS[name]
    tail = arviz.ess(draws, method="tail", prob=(0.05, 0.95))
    expected = arviz.rhat(draws), arviz.ess(draws, method="bulk"), tail
    np.testing.assert_allclose(np.ravel(convergence(draws[..., None])), expected, rtol=1e-6)
    assert (check(draws[..., None], 0)[1] is None) == (name in ("healthy", "antithetic"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("draws", "efficiency"), [(100, 1), (4000, 0.1)])
def test_leave_one_out_equals_arviz(draws, efficiency):
    arviz = pytest.importorskip("arviz")
    rows = -((NORMAL.ravel()[:draws, None] - np.linspace(0, 4, 20)) ** 2) / 4
    found = psis_loo(rows, efficiency)
    tree = xr.DataTree.from_dict(
        {"log_likelihood": xr.Dataset({"y": (("chain", "draw", "row"), rows[None])})}
    )
    theirs = arviz.loo(
        getattr(arviz, "from_datatree", lambda x: x)(tree), pointwise=True, reff=efficiency
    )
    np.testing.assert_allclose(found.pareto_k, theirs.pareto_k, atol=1e-6)
    assert 0 < found.unreliable == (theirs.pareto_k > theirs.good_k).sum() < 20


def normal_mean(way):
    def model():
        flat = dist.ImproperUniform(dist.constraints.real, (), ())
        mu = numpyro.sample("mu", flat if "flat" in way else dist.Normal(0, 10))
        if "penalty" in way:
            numpyro.factor("penalty", -(mu**2) / 200)
        if "other" in way:
            numpyro.sample("other", dist.Normal(mu, 10), obs=0.0)
        if "obs" in way:
            numpyro.sample("y", dist.Normal(mu, 1), obs=Y)
        if "halves" in way:
            for i, half in enumerate(np.split(Y, 2)):
                numpyro.sample(f"y{i}", dist.Normal(mu, 1).expand([50]).to_event(), obs=half)
        if "part" in way:
            numpyro.sample("y", dist.Normal(mu, 1), obs=Y[:50])
        if "again" in way:
            numpyro.factor("y", dist.Normal(mu, 1).log_prob(Y).sum())
        each = dist.Normal(mu, 1).log_prob(Y)
        if "factor" in way:
            numpyro.factor("y", each.sum())
        return each if "returned" in way else Y if "data" in way else None

    return model


@pytest.mark.parametrize(
    "way",
    [
        *("returned", "obs", "halves", "obs data", "obs returned", "halves returned"),
        *("factor returned", "again returned", "flat penalty returned", "flat other returned"),
        *("flat other obs", "flat penalty again returned"),
    ],
)
def test_the_data_count_once(way):
    model = complete(normal_mean(way), Y)
    one, other = (log_density(model, (), {}, {"mu": mu})[0] for mu in (3.5, 2.0))
    exact = [stats.norm(mu).logpdf(Y).sum() - mu**2 / 200 for mu in (3.5, 2.0)]
    assert one - other == pytest.approx(exact[0] - exact[1], abs=1e-3)
    rows = numpyro.handlers.substitute(model, {"mu": 3.5})()
    np.testing.assert_allclose(rows, stats.norm(3.5).logpdf(Y), rtol=1e-5)


@pytest.mark.parametrize(("way", "message"), [("", "each of the 100"), ("part returned", "twice")])
def test_an_unclear_likelihood_is_refused(way, message):
    with pytest.raises(ne.InputError, match=message):
        complete(normal_mean(way), Y)


def test_a_returned_likelihood_gives_the_posterior():
    def replicate(key):
        return numpyro.sample("mu", dist.Normal()) + jax.random.normal(key, Y.shape)

    found = ne.sample_model(normal_mean("flat returned"), observed=Y, replicate=replicate, chains=2)
    assert found.parameters[["mean", "sd"]].values[0] == pytest.approx([3, 0.1], abs=0.015)
    assert found.priors == {"mu": "ImproperUniform()"}

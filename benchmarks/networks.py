"""1,000 small networks at once, beside scikit-learn's in a loop, from the same first weights."""

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import optax
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import nevidence as ne
from benchmarks.measure import Row, once, race, warm

SEEDS, TIMED, HIDDEN = 1000, 5, 8
RATE, MOMENTUM = 0.1, 0.9
OPTIMISER = functools.partial(optax.sgd, momentum=MOMENTUM)


def run() -> Iterator[Row]:
    cases = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    xor = [(case, [case[0] ^ case[1]]) for case in cases]
    yield from compare("XOR, 1,000 epochs", xor, "logistic", 4, 1000)
    flowers, species = load_iris(return_X_y=True)
    flowers = (flowers - flowers.mean(0)) / flowers.std(0)
    iris = [(flowers[i], species[i]) for i in np.random.default_rng(0).permutation(len(species))]
    yield from compare("irises, 200 epochs in minibatches of 30", iris, "softmax", 30, 200)


def compare(job: str, pairs: list[Any], output: str, batch: int, epochs: int) -> Iterator[Row]:
    """Both take the examples in one order, so that they should end with the same predictions."""
    data = ne.read_examples(pairs, held_out=0)
    answers = np.ravel([answer for _, answer in pairs])

    def ours(rate: float, sweeps: int, seeds: int) -> ne.Learned:
        network = ne.Network(
            hidden=(HIDDEN,), rate=rate, optimiser=OPTIMISER, output=output, batch_size=batch
        )
        model = ne.Supervised(network, shuffle=False, standardise=False, sweeps=sweeps)
        return ne.learn(data, model, seeds=seeds)

    def peer(layers: Any) -> MLPClassifier:
        model = MLPClassifier(
            (HIDDEN,),
            "tanh",
            solver="sgd",
            alpha=0,
            batch_size=batch,
            learning_rate_init=RATE,
            momentum=MOMENTUM,
            nesterovs_momentum=False,
            shuffle=False,
            max_iter=1,
            n_iter_no_change=epochs + 1,
            warm_start=True,
        ).fit(data.inputs, answers)
        model.coefs_ = [np.array(layer.weights, float) for layer in layers]
        model.intercepts_ = [np.array(layer.biases, float) for layer in layers]
        return model.set_params(max_iter=epochs)

    train = functools.partial(ours, RATE, epochs, SEEDS)
    cold, again = once(train), warm(train)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        peers = [peer(untrained.state.weights) for untrained in ours(0, 1, TIMED)]
        times = [once(functools.partial(each.fit, data.inputs, answers)) for each in peers]
    theirs, name = float(np.median(times)) * SEEDS, f"scikit-learn, scaled from {TIMED}"
    yield race(f"{SEEDS:,} networks of {HIDDEN} hidden units on {job}", again, name, theirs, 50)
    yield race("The same, with compilation", cold, name, theirs)
    predicted = train().predict(data.inputs).to_numpy()[:TIMED]
    expected = [each.predict_proba(data.inputs)[:, -predicted.shape[2] :] for each in peers]
    gap = abs(predicted - expected).max()
    yield Row(
        "The largest gap between their probabilities", f"{gap:.1g}", "", "", ".001", gap < 1e-3
    )

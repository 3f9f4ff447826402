"""32 LSTMs beside PyTorch's: the same layers, minibatch size, optimiser and passes."""

import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

import nevidence as ne
from benchmarks.measure import DATA, Row, once, race
from nevidence.engine.devices import cores

SENTENCES = DATA / "linzen2016_agreement" / "numpred.val.tsv"
SEEDS, PEER_SEEDS, BATCH = 32, 2, 32


class Job(NamedTuple):
    name: str
    strings: ne.Strings
    units: int
    rate: float
    sweeps: int


def jobs() -> Iterator[Job]:
    halves = np.random.default_rng(0).geometric(1 / 3, 1000)
    yield Job(
        "Next symbol in aⁿbⁿ", ne.read_strings(["a" * n + "b" * n for n in halves]), 16, 0.01, 30
    )
    if SENTENCES.exists():
        strings = ne.read_strings(SENTENCES, columns=["label", "string"], min_count=2)
        yield Job("Number of the verb", strings, 50, 0.003, 2)
    else:
        print("The sentences are absent: set NEVIDENCE_DATA to the data's folder.", file=sys.stderr)


def run() -> Iterator[Row]:
    for job in jobs():
        yield from compare(job)


def compare(job: Job) -> Iterator[Row]:
    kind = ne.SequencePredictor if job.strings.labels is None else ne.SequenceClassifier
    learner = kind(ne.LSTM(job.units, 0.0), job.rate, "adam", BATCH, job.units, sweeps=job.sweeps)
    jax.clear_caches()
    start = time.perf_counter()
    losses = ne.learn(job.strings, learner, seeds=SEEDS, points=1).trace["loss"]
    cold = time.perf_counter() - start
    ours = once(lambda: ne.learn(job.strings, learner, seeds=SEEDS, points=1))

    # A process on each core is taken to scale perfectly, which can only favour the peer.
    ways = []
    for threads in sorted({1, cores()}):
        for packs in False, True:
            runs = np.array([peer(job, seed, threads, packs) for seed in range(PEER_SEEDS)])
            way = f"{'packed' if packs else 'padded'}, {threads} thread{'s' * (threads > 1)} each"
            ways.append((runs[:, 0].min() * SEEDS * threads / cores(), runs[:, 1].mean(), way))
    theirs, loss, way = min(ways)
    title = f"{job.name}: {SEEDS} LSTMs of {job.units} units, {job.sweeps} sweeps"
    name = f"PyTorch at its best ({way}), scaled from one network"
    yield race(title, ours, name, theirs, 2)
    yield race("The same, with compilation", cold, "PyTorch", theirs)
    yield Row("Their mean loss in the last sweep", f"{losses.mean():.3f}", f"PyTorch: {loss:.3f}")


def peer(job: Job, seed: int, threads: int, packs: bool) -> tuple[float, float]:
    """Seconds of training, and the last sweep's loss. A minibatch is as long as its longest."""
    import torch
    from torch import nn

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # As XLA does. Adam's moments for rare words decay to nothing.
    torch.manual_seed(seed)
    strings, end = job.strings, len(job.strings.alphabet)
    if strings.labels is None:
        rows = [((end, *row), (*row, end)) for row in strings.tuples]
        wanted = [torch.tensor(row[1]) for row in rows]
        targets = nn.utils.rnn.pad_sequence(wanted, padding_value=-100)
        read = [torch.tensor(row[0]) for row in rows]
    else:
        targets, read = torch.tensor(strings.labels), [*map(torch.tensor, strings.tuples)]
    inputs, lengths = nn.utils.rnn.pad_sequence(read), torch.tensor([*map(len, read)])
    embed, lstm = nn.Embedding(end + 1, job.units), nn.LSTM(job.units, job.units)
    output = nn.Linear(job.units, len(strings.classes) or end + 1)
    weights = nn.ModuleList([embed, lstm, output]).parameters()
    optimiser = torch.optim.Adam(weights, job.rate, fused=True)

    start = time.perf_counter()
    for _ in range(job.sweeps):
        total = 0.0
        for chosen in torch.randperm(len(strings)).split(BATCH):
            sizes = lengths[chosen]
            longest = int(sizes.max())
            vectors = embed(inputs[:longest, chosen])
            if packs:
                packed = nn.utils.rnn.pack_padded_sequence(vectors, sizes, enforce_sorted=False)
                hidden = nn.utils.rnn.pad_packed_sequence(lstm(packed)[0])[0]
            else:
                hidden = lstm(vectors)[0]
            if strings.labels is None:
                hidden, answers = hidden.flatten(0, 1), targets[:longest, chosen].flatten()
            else:
                hidden, answers = hidden[sizes - 1, torch.arange(len(chosen))], targets[chosen]
            loss = nn.functional.cross_entropy(output(hidden), answers, reduction="sum")
            optimiser.zero_grad()
            (loss / BATCH).backward()
            optimiser.step()
            total += loss.item()
    return time.perf_counter() - start, total / int((targets >= 0).sum())

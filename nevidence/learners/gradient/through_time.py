"""Backpropagation through time (Werbos 1990) that spends little on padding.

A minibatch is sorted by length and cut into groups of `LANES` strings. The groups follow one
another in time, each for as long as its longest string, and the carry is reset between them. JAX
cannot differentiate a loop whose length varies, so the way back is written out. All that is not
recurrent is done for a *stretch* of `STEPS` steps at once, in larger matrix products.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from nevidence.draws import uniform
from nevidence.learners.gradient.cells import Cell, CellWeights
from nevidence.loops import get, put

LANES, STEPS = 8, 8
NO_TARGET = -1

dot = functools.partial(jnp.matmul, precision="highest")


class SequenceWeights(NamedTuple):
    """A vector for each symbol, the cell's weights, and a softmax layer over the cell's output."""

    embedding: Float[Array, "symbol input"]
    cell: CellWeights
    output: Float[Array, "unit outcome"]
    bias: Float[Array, " outcome"]

    def expect(self, hidden: Float[Array, " unit"]) -> Float[Array, " outcome"]:
        """Log probabilities."""
        return jax.nn.log_softmax(dot(hidden, self.output) + self.bias)


class Batch(NamedTuple):
    """Some strings, as places in a text of all. Each symbol may have a target that follows it."""

    symbols: Int[Array, " place"]
    targets: Int[Array, " place"]
    starts: Int[Array, " string"]
    lengths: Int[Array, " string"]


class Dropout(NamedTuple):
    """Each input is 0 with the probability `chance`, and the rest grow to keep their mean."""

    chance: Float[Array, ""]
    seed: UInt32[Array, "2"]

    def scales(self, stretch: Array, inputs: int) -> Float[Array, "step lane input"]:
        counters = jnp.arange(STEPS * LANES * inputs, dtype=jnp.uint32)
        draws = uniform(self.seed, counters + stretch.astype(jnp.uint32) * len(counters))
        return (draws > self.chance).reshape(STEPS, LANES, inputs) / (1 - self.chance)


class Stretch(NamedTuple):
    """What the way back needs of some steps. `carries` are those that enter them."""

    symbols: Int[Array, "step lane"]
    targets: Int[Array, "step lane"]
    resets: Bool[Array, " step"]
    carries: Any
    nets: Float[Array, "step lane net"]
    outputs: Float[Array, "step lane unit"]


def blank_tape(cell: Cell, weights: SequenceWeights, strings: int, longest: int) -> Stretch:
    """Room for the stretches of any minibatch. Reusing it saves clearing it for each."""
    shape = -(-strings // LANES) * -(-longest // STEPS), STEPS, LANES

    def room(like: Array) -> Array:
        return jnp.zeros(shape + like.shape, like.dtype)

    first, numbers = cell.first(weights.cell), jnp.zeros(shape, jnp.int32)
    floats = jax.tree.map(room, (first, weights.cell.bias, cell.output(first)))
    return Stretch(numbers, numbers, jnp.zeros(shape[:2], bool), *floats)


def loss_and_gradient(
    cell: Cell,
    weights: SequenceWeights,
    batch: Batch,
    share: Array,
    dropout: Dropout,
    tape: Stretch,
) -> tuple[Float[Array, ""], SequenceWeights, Stretch]:
    """-`share` Σ log P(target), its gradient, and the tape for the next call."""
    spare = -len(batch.lengths) % LANES
    lengths, order = jax.lax.top_k(jnp.pad(batch.lengths, (0, spare)), len(batch.lengths) + spare)
    starts = jnp.pad(batch.starts, (0, spare))[order].reshape(-1, LANES)
    lengths = lengths.reshape(-1, LANES)
    ends = lengths[:, 0].cumsum()
    count = _most(-(-ends[-1] // STEPS))

    def forward(index: Array, state: tuple[Any, Stretch]) -> tuple[Any, Stretch]:
        clock = index * STEPS + jnp.arange(STEPS)
        group = (clock[:, None] >= ends[None, :-1]).sum(1)
        time = (clock - ends[group] + lengths[group, 0])[:, None]
        is_real = time < lengths[group]
        places = jnp.where(is_real, starts[group] + time, 0)
        targets = jnp.where(is_real, batch.targets[places], NO_TARGET)
        symbols, resets = batch.symbols[places], time[:, 0] == 0
        inputs = weights.embedding[symbols] * dropout.scales(index, weights.embedding.shape[1])
        carry, kept = _read(cell, weights.cell, state[0], inputs, resets)
        stretch = Stretch(symbols, targets, resets, *kept)
        return carry, jax.tree.map(lambda whole, part: put(whole, index, part), state[1], stretch)

    def backward(done: Array, state: Any) -> Any:
        index = count - 1 - done
        stretch = jax.tree.map(lambda whole: get(whole, index), tape)
        scales = dropout.scales(index, weights.embedding.shape[1])
        return _blame(cell, weights, stretch, scales, share, *state)

    zero = jax.tree.map(lambda whole: jnp.zeros_like(whole[0, 0]), tape.carries)
    tape = jax.lax.fori_loop(0, count, forward, (zero, tape))[1]
    nothing = jnp.zeros((), weights.bias.dtype), jax.tree.map(jnp.zeros_like, weights)
    loss, gradient, _ = jax.lax.fori_loop(0, count, backward, (*nothing, zero))
    return loss, gradient, tape


def _read(
    cell: Cell, weights: CellWeights, carry: Any, inputs: Array, resets: Array
) -> tuple[Any, tuple[Any, Array, Array]]:
    """The carry after a stretch, and each step's entering carry, net input and output."""

    def step(carry: Any, given: tuple[Array, ...]) -> tuple[Any, Any]:
        inputs, drive, reset = given
        carry = _unless(reset, carry)
        net = drive + dot(jax.vmap(cell.recall)(carry), weights.memory)
        after = jax.vmap(cell.settle)(carry, inputs, net)
        return after, (carry, net, jax.vmap(cell.output)(after))

    drives = dot(inputs, weights.inputs) + weights.bias[None, None]
    return jax.lax.scan(step, carry, (inputs, drives, resets))


def _blame(
    cell: Cell,
    weights: SequenceWeights,
    stretch: Stretch,
    scales: Array,
    share: Array,
    loss: Array,
    gradient: SequenceWeights,
    d_carry: Any,
) -> tuple[Array, SequenceWeights, Any]:
    """Add a stretch's loss and gradient. `d_x` is the derivative of the loss by x."""

    def rows(array: Array) -> Array:
        return array.reshape(STEPS * LANES, array.shape[-1])

    def step(d_carry: Any, given: tuple[Any, ...]) -> tuple[Any, Any]:
        carry, inputs, net, d_output, reset = given
        d_after = d_carry[0] + d_output, *d_carry[1:]
        d_carry, d_inputs, d_net = jax.vjp(jax.vmap(cell.settle), carry, inputs, net)[1](d_after)
        (d_recall,) = jax.vjp(jax.vmap(cell.recall), carry)[1](dot(d_net, weights.cell.memory.T))
        return _unless(reset, jax.tree.map(jnp.add, d_carry, d_recall)), (d_inputs, d_net)

    outputs, targets = rows(stretch.outputs), stretch.targets.reshape(-1, 1)
    expected = jax.vmap(weights.expect)(outputs)
    is_target = targets == jnp.arange(len(weights.bias))[None]
    d_logits = jnp.where(targets == NO_TARGET, 0, share * (jnp.exp(expected) - is_target))
    d_outputs = dot(d_logits, weights.output.T).reshape(stretch.outputs.shape)
    inputs = weights.embedding[stretch.symbols] * scales
    given = stretch.carries, inputs, stretch.nets, d_outputs, stretch.resets
    d_carry, by_step = jax.lax.scan(step, d_carry, given, reverse=True)
    d_inputs, d_nets = map(rows, by_step)
    d_inputs += dot(d_nets, weights.cell.inputs.T)
    recalled = rows(jax.vmap(jax.vmap(cell.recall))(stretch.carries))
    sources = jnp.concatenate([rows(inputs).T, recalled.T, jnp.ones_like(d_nets[:, :1].T)])
    d_all, width = dot(sources, d_nets), inputs.shape[-1]
    d_cell = CellWeights(d_all[:width], d_all[width:-1], d_all[-1])
    gradient = SequenceWeights(
        gradient.embedding.at[stretch.symbols.ravel()].add(d_inputs * rows(scales)),
        jax.tree.map(jnp.add, gradient.cell, d_cell),
        gradient.output + dot(outputs.T, d_logits),
        gradient.bias + d_logits.sum(0),
    )
    return loss - share * jnp.where(is_target, expected, 0).sum(), gradient, d_carry


def _unless(reset: Array, carry: Any) -> Any:
    return jax.tree.map(lambda part: jnp.where(reset, 0, part), carry)


@jax.custom_batching.custom_vmap
def _most(count: Array) -> Array:
    """Under `vmap`, one count for all, or each pass of a loop would copy its whole tape."""
    return count


_most.def_vmap(lambda size, is_batched, counts: (_most(counts.max()), False))

"""From paired samples to a Hebbian relation, its table, and how well it predicts stretches it has not seen."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from hebbfuse.core.arrays import Floats, Indices
from hebbfuse.learning.channels import CHANNEL_NAMES, CIRCULAR
from hebbfuse.model.image import Table
from hebbfuse.relations import Relation
from hebbfuse_firmware.kernel.fixed import HALF_TURN
from hebbfuse_protocol import layout

NEURONS = 12
FOLDS = 3
MARGIN_CELLS = 2  # at each end of a table, beyond the span that the log covered
LEAST_SAMPLES = 40
MOST_SAMPLES = 6000
THINNING = 4
NEGLIGIBLE = 0.01  # of the heaviest pair's weight
WELL_SUPPORTED = 6  # samples near an input, below which the table fades to the blank one

# Shares of the squared error on unseen stretches that a relation may be asked to remove.
SOME_GAIN = 0.05
CLEAR_GAIN = 0.25


@dataclass(frozen=True, eq=False)
class Pairs:
    """What one socket is learned from, in the table's integer units.

    Attributes:
        name, unit, per_unit: for people: the output, its unit, and the table's units in one of those.
        stretch: which stretch of the log each pair is from.
        fades: where the log says nothing the table's mean fades to zero, or else holds the nearest learned value.
        rival: the prediction to beat on held-out stretches; None for the mean of the other stretches.
        source_name: overrides the channel's own.
        extends: beyond the span, the mean goes on with the slope of the whole.
    """

    socket: int
    name: str
    unit: str
    per_unit: float
    source: int
    inputs: Floats
    outputs: Floats
    stretch: Floats
    weights: Floats | None = None
    _: KW_ONLY
    fades: bool = True
    rival: float | None = 0.0
    source_name: tuple[str, float] | None = None
    extends: bool = False

    @property
    def input_title(self) -> tuple[str, float]:
        """For people: the input with its unit, and the channel's units in one of those."""
        return self.source_name or CHANNEL_NAMES[self.source]

    @property
    def input_name(self) -> str:
        """The same without the unit."""
        return self.input_title[0].partition(" (")[0]


@dataclass(frozen=True, eq=False)
class Learned:
    """A relation and its table.

    Attributes:
        held_out: the share of the rival prediction's squared error that it removed on unseen stretches; no more
            than 0 unless most of the folds gained.
        support: how many samples stand behind each knot.
        use: for people: how much of the relation is in the table, if that is kept.
    """

    pairs: Pairs
    relation: Relation
    table: Table
    held_out: float
    support: Floats
    use: str = "used"

    def changed(self, **fields: Any) -> "Learned":
        """With some fields of the table replaced."""
        return replace(self, table=replace(self.table, **fields))

    def regridded(self, table: Table) -> "Learned":
        """With a table whose knots lie elsewhere."""
        return replace(self, table=table, support=self.support_at(table.inputs))

    def support_at(self, inputs: Floats) -> Floats:
        return np.interp(inputs, self.table.inputs, self.support, left=0, right=0)

    def to_dict(self, kept: bool) -> dict[str, Any]:
        pairs = self.pairs
        source, source_per_unit = pairs.input_title
        arrays = self.relation.to_arrays()
        return {
            "socket": pairs.socket,
            "output": f"{pairs.name} ({pairs.unit})" if pairs.unit else pairs.name,
            "output_per_unit": pairs.per_unit,
            "input": source,
            "input_per_unit": source_per_unit,
            "kept": kept,
            "use": self.use if kept else "not used",
            "held_out": round(self.held_out, 4),
            "support": self.support.round(1).tolist(),
            "arrays": {name: values.tolist() for name, values in arrays.items()},
        }


def fit(pairs: Pairs) -> Learned | None:
    """None when the pairs are too few, or their input hardly varies."""
    weights = np.ones_like(pairs.inputs) if pairs.weights is None else pairs.weights
    usable = np.flatnonzero(
        np.isfinite(pairs.inputs + pairs.outputs + weights) & (weights > NEGLIGIBLE * np.nanmax(weights, initial=0))
    )
    usable = usable[:: len(usable) // MOST_SAMPLES + 1]
    learned = _fit(pairs, usable, weights, 1)
    if learned and learned.held_out > 0 and len(usable) >= THINNING * LEAST_SAMPLES:
        # Errors that last make a curve follow them. Sparser samples are nearer independent, and give a smoother one.
        return max(learned, _fit(pairs, usable, weights, THINNING) or learned, key=lambda one: one.held_out)
    return learned


def _fit(pairs: Pairs, usable: Indices, weights: Floats, stride: int) -> Learned | None:
    x, y, w, fold = pairs.inputs[usable], pairs.outputs[usable], weights[usable], pairs.stretch[usable] % FOLDS
    taught = np.arange(len(x)) % stride == 0
    if len(x) < LEAST_SAMPLES or np.ptp(x[taught]) < layout.CELLS:
        return None
    errors = []
    for held in (fold == index for index in range(FOLDS)):
        rest = taught & ~held
        if held.any() and rest.sum() >= LEAST_SAMPLES // 2 and np.ptp(x[rest]) >= layout.CELLS:
            predicted = compile_table(pairs, x[rest], y[rest], w[rest], stride)[1].decode(x[held])[0]
            rival = np.average(y[~held], weights=w[~held]) if pairs.rival is None else pairs.rival
            errors.append([w[held] @ (y[held] - guess) ** 2 for guess in (predicted, rival)])
    if not errors:
        return None
    ours, theirs = np.transpose(errors)
    gain = float(1 - ours.sum() / theirs.sum()) if theirs.sum() else 0.0
    relation, table, support = compile_table(pairs, x[taught], y[taught], w[taught], stride)
    return Learned(pairs, relation, table, gain if 2 * (ours < theirs).sum() > FOLDS else min(gain, 0.0), support)


def compile_table(pairs: Pairs, x: Floats, y: Floats, w: Floats, stride: int) -> tuple[Relation, Table, Floats]:
    """The relation is learned in people's units, so that it can be shown as it is."""
    per_input = pairs.input_title[1]
    if pairs.source in CIRCULAR and not pairs.source_name:
        low, high, period = -HALF_TURN, HALF_TURN, 2 * HALF_TURN / per_input
    else:
        margin = np.ptp(x) * MARGIN_CELLS / (layout.CELLS - 2 * MARGIN_CELLS)
        low, high, period = math.ceil(x.min() - margin), math.floor(x.max() + margin), 0.0
    relation = Relation.learn(x / per_input, y / pairs.per_unit, NEURONS, weights=w, input_period=period)
    knots = np.linspace(low, high, layout.CELLS + 1)
    mean, spread, support = relation.decode(knots / per_input)
    mean, spread, support = mean * pairs.per_unit, spread * pairs.per_unit, support * stride
    if pairs.extends:
        mean += np.polyfit(x, y, 1, w=np.sqrt(w))[0] * (knots - knots.clip(x.min(), x.max()))
    if pairs.fades:
        mean *= np.minimum(support / WELL_SUPPORTED, 1.0)
    return relation, Table(pairs.source, low, high, mean, spread), support

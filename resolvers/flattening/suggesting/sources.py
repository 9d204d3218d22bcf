"""The places in a sample that may hold its temperatures."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from cql.rows import Unit
from resolvers.flattening.names import STAR, Key
from resolvers.flattening.suggesting import signs
from resolvers.flattening.suggesting.sample import Leaf
from resolvers.flattening.values import Object, as_number

LIKELY = 6
_CONSIDERED = 4
_LABEL_LENGTH = 100
_LABELS = 6
_NO_READING = (None, "", "nan", "NaN", "unavailable", "unknown")


@dataclass(frozen=True, slots=True)
class Label:
    """A text that says what a value is, in an object `depth` keys down its path; -1 is off it."""

    depth: int
    key: str
    text: str


@dataclass(frozen=True, slots=True)
class Reading:
    leaf: Leaf
    number: float | None
    score: float
    labels: tuple[Label, ...]
    unit: Unit | None


@dataclass(frozen=True, slots=True)
class Source:
    keys: tuple[Key, ...]
    readings: list[Reading]
    # What tells its readings from the other values of the same name.
    label: Label | None = None

    @property
    def score(self) -> float:
        best = max(reading.score for reading in self.readings)
        has_numbers = any(reading.number is not None for reading in self.readings)
        return best * (1 if has_numbers else 0.8) + min(len(self.readings), 5) / 10


def sources_in(leaves: list[Leaf]) -> list[Source]:
    """The likeliest few, best first."""
    by_name: dict[tuple[str, ...], list[Reading]] = defaultdict(list)
    # A legend elsewhere in the message may repeat a key, with its title or unit as the value.
    legends = {
        leaf.keys[-1]: leaf.value
        for leaf in leaves
        if isinstance(leaf.value, str)
        and not signs.is_value_key(leaf.keys[-1])
        and (signs.says_temperature(leaf.value) or "°" in leaf.value)
    }
    for leaf in leaves:
        number = as_number(leaf.value)
        if number is not None or leaf.value in _NO_READING:
            by_name[leaf.keys].append(_reading(leaf, number, legends.get(leaf.keys[-1])))
    named = [Source(keys, readings) for keys, readings in by_name.items()]
    named.sort(key=lambda source: -source.score)
    sources: dict[tuple[Key, ...], Source] = {}
    for source in named[: _CONSIDERED * 2]:
        if any(r.score >= LIKELY or (r.score and r.number is not None) for r in source.readings):
            source = _with_label(_with_star(source, named))
            sources.setdefault(source.keys, source)
    best = sorted(sources.values(), key=lambda source: -source.score)[:_CONSIDERED]
    return [source for source in best if source.score > best[0].score / 3]


def _reading(leaf: Leaf, number: float | None, legend: str | None) -> Reading:
    labels = tuple(islice(_labels(leaf), _LABELS)) if signs.is_value_key(leaf.keys[-1]) else ()
    if legend:
        labels += (Label(-1, "unit" if "°" in legend else "title", legend),)
    stated = [label.text for label in labels if signs.is_unit_key(label.key)]
    unit = next(filter(None, map(signs.unit_in, stated)), None)
    texts = tuple(label.text for label in labels)
    score = signs.temperature_score(leaf.keys, texts, unit is not None)
    if stated and not unit and not any(map(signs.says_temperature, (*texts, *leaf.keys))):
        score /= 4
    if number is not None and not -460 <= number <= 3000:
        score /= 4
    score += 0.2 * (score > 0 and isinstance(leaf.value, float))
    if not unit and signs.says_temperature(leaf.keys[-1]):
        unit = signs.unit_in(leaf.keys[-1])
    if score >= LIKELY and unit is Unit.CELSIUS:
        score += 0.3  # of one reading in two units, the one that needs no conversion
    return Reading(leaf, number, score, labels, unit)


def _labels(leaf: Leaf) -> Iterator[Label]:
    """From the value's own object, those in it, and the one around it."""
    for depth in reversed(range(max(len(leaf.holders) - 2, 0), len(leaf.holders))):
        holder = leaf.holders[depth][1]
        yield from _labels_in(holder, depth)
        if depth == len(leaf.holders) - 1:
            for inner in islice((v for v in holder.values() if isinstance(v, dict)), _LABELS):
                yield from _labels_in(inner, -1)


def _labels_in(holder: Object, depth: int) -> Iterator[Label]:
    for key, text in islice(holder.items(), 30):
        is_short = isinstance(text, str) and max(len(key), len(text)) <= _LABEL_LENGTH
        if is_short and (signs.is_label_key(key) or signs.is_unit_key(key)):
            yield Label(depth, key, text)


def _with_star(source: Source, named: list[Source]) -> Source:
    """Puts `*` for a key that names a sensor: it has peers that are as likely, or is an address."""
    keys = source.keys
    if source.score < LIKELY:
        return source
    for at in reversed(range(len(keys))):
        peers = [
            other
            for other in named
            if other.keys[:at] == keys[:at]
            and other.keys[at + 1 :] == keys[at + 1 :]
            and len(other.keys) == len(keys)
        ]
        units = {reading.unit for peer in peers for reading in peer.readings}
        alike = len(units) == 1 and all(peer.score > source.score - 1.5 for peer in peers)
        # airTemp and seaTemp are two quantities, while temp1 and temp2 are two probes.
        kinds = {re.sub(r"\d", "", str(peer.keys[at])) for peer in peers}
        if len(kinds) > 1 and any(map(signs.says_temperature, kinds)):
            continue
        if alike and (len(peers) > 1 or signs.looks_like_an_id(str(keys[at]))):
            readings = [reading for peer in peers for reading in peer.readings]
            return Source((*keys[:at], STAR, *keys[at + 1 :]), readings)
    return source


def _with_label(source: Source) -> Source:
    """Where one name holds several quantities, finds the label that only temperatures have."""
    best = max(reading.score for reading in source.readings)
    good = [reading for reading in source.readings if reading.score > best - 1.5]
    others = [reading for reading in source.readings if reading.score <= best - 1.5]
    if best < LIKELY:
        return source
    taken = {label for reading in others for label in reading.labels}
    counts = Counter(
        label
        for reading in good
        for label in reading.labels
        if label.depth >= 0 and label not in taken and _marks_a_temperature(label)
    )
    if not counts:
        return source
    [(label, count)] = counts.most_common(1)
    # A lone element of a list of names and values may have company in the next message.
    place = good[0].leaf.holders[label.depth][0]
    if not others and (count < len(good) or label.depth == 0 or isinstance(place[-1], str)):
        return source
    return replace(source, readings=[r for r in good if label in r.labels], label=label)


def _marks_a_temperature(label: Label) -> bool:
    if signs.is_unit_key(label.key):
        return signs.unit_in(label.text) is not None
    return signs.says_temperature(label.text)

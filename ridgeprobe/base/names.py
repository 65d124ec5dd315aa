"""Matching names, of which one may have a unit in brackets and the other none."""

import re
from collections import Counter
from collections.abc import Sequence

IN_A_NAME = re.compile(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]$")


def paired(ours: Sequence[str], theirs: Sequence[str]) -> dict[int, int]:
    """Map the place of each of ``ours`` to that of the same name among ``theirs``.

    `power` is also `power (W)`, unless another name could be meant. No unit is ever converted, so
    `power (kW)` is not.
    """
    places = {name: place for place, name in enumerate(theirs)}
    found = {own: places[name] for own, name in enumerate(ours) if name in places}
    our_stems, their_stems = ([IN_A_NAME.sub("", name) for name in each] for each in (ours, theirs))
    counts = Counter(our_stems + their_stems)
    places = {stem: place for place, stem in enumerate(their_stems)}
    for own, stem in enumerate(our_stems):
        if counts[stem] == 2 and stem in places and stem in (ours[own], theirs[places[stem]]):
            found[own] = places[stem]
    return found


def spelt_as_in(names: Sequence[str], given: str) -> str:
    """Return the one of ``names`` that ``given`` stands for, or else ``given``."""
    places = paired([given], names)
    return names[places[0]] if places else given

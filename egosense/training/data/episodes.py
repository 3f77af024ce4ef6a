"""N-way K-shot episodes whose support and queries never share a group."""

from typing import NamedTuple

import numpy as np

from egosense.training.data.samples import Flags, Indices

_ATTEMPTS = 200


class Episode(NamedTuple):
    classes: Indices
    # Positions in the arrays that the sampler was given: (ways, shots) and (ways, queries).
    support: Indices
    queries: Indices


class TooFewExamplesError(ValueError):
    pass


class EpisodeSampler:
    """Each episode deals the groups to two sides, so that none serves both, in any class."""

    def __init__(
        self,
        labels: Indices,
        groups: Indices,
        *,
        shots: int,
        queries: int,
        can_support: Flags | None = None,
        can_query: Flags | None = None,
    ) -> None:
        self._shots, self._queries = shots, queries
        self._groups = groups
        everyone = np.ones(len(labels), bool)
        self._can_support = everyone if can_support is None else can_support
        self._can_query = everyone if can_query is None else can_query
        members = {label: np.flatnonzero(labels == label) for label in np.unique(labels)}
        self._members = {label: rows for label, rows in members.items() if self._suffices(rows)}
        # The classes with enough examples, in enough groups.
        self.classes: Indices = np.array(list(self._members), dtype=np.intp)

    def draw(self, rng: np.random.Generator, ways: int) -> Episode:
        """A class repeats its queries when its side has too few. Its support is never repeated."""
        if len(self.classes) >= ways:
            for _ in range(_ATTEMPTS):
                if episode := self._try(rng, rng.choice(self.classes, ways, replace=False)):
                    return episode
        raise TooFewExamplesError(f"No {ways}-way {self._shots}-shot episode can be drawn.")

    def _try(self, rng: np.random.Generator, classes: Indices) -> Episode | None:
        supporting: set[int] = set()
        asked: set[int] = set()
        support, queries = [], []
        for label in classes:
            rows = rng.permutation(self._members[label])
            groups = self._groups[rows].tolist()
            free = [i for i, group in enumerate(groups) if group not in supporting]
            free = [i for i in free if self._can_query[rows[i]]]
            if not free:
                return None
            # Reusing a group that is already asked leaves more of them for the support.
            asked.add(next((groups[i] for i in free if groups[i] in asked), groups[free[0]]))
            usable = [i for i, group in enumerate(groups) if group not in asked]
            chosen = [i for i in usable if self._can_support[rows[i]]][: self._shots]
            if len(chosen) < self._shots:
                return None
            supporting.update(groups[i] for i in chosen)
            others = [i for i in free if groups[i] not in supporting][: self._queries]
            asked.update(groups[i] for i in others)
            support.append(rows[chosen])
            queries.append(np.resize(rows[others], self._queries))
        return Episode(classes, np.array(support), np.array(queries))

    def _suffices(self, rows: Indices) -> bool:
        """Whether some group can be asked while the others hold a whole support."""
        supporters = self._groups[rows[self._can_support[rows]]]
        return any(
            np.count_nonzero(supporters != group) >= self._shots
            for group in np.unique(self._groups[rows[self._can_query[rows]]])
        )

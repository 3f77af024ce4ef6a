"""AM3's tables: words with examples against examples alone."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from egosense.models.am3 import Am3
from egosense.training.bundling.weighing import Subset
from egosense.training.evaluation.embedded import Embedded
from egosense.training.evaluation.few_shot import PROTOTYPES, Protocol, accuracy
from egosense.training.evaluation.figures import Figure, Row

FIXED_RULE, AM3 = "(Σr + w)/(N + 1)", "AM3"
MOST_GENERALISED_EPISODES = 200


@dataclass(frozen=True, slots=True)
class Words:
    am3: Am3
    # A unit row for each label of the manifest.
    names: Tensor

    def prototypes(self, support: Tensor, labels: np.ndarray, queries: Tensor) -> dict[str, Tensor]:
        """By each method, for (classes, shots, width)."""
        count, words = support.shape[1], self.names[labels]
        total = support.sum(1)
        found = {PROTOTYPES: total} if count else {}
        found[FIXED_RULE] = (total + self.am3.transform(words)) / (count + 1)
        shots = torch.full([len(labels)], float(count))
        found[AM3] = self.am3(total / max(count, 1), words, shots, queries)
        return {method: functional.normalize(rows, dim=-1) for method, rows in found.items()}


@torch.no_grad()
def am3_figures(
    embedded: Embedded, sensors: Subset, words: Words, protocol: Protocol, *, shots: int
) -> dict[str, Figure]:
    usable = embedded.has(sensors)
    episodes = replace(protocol, shots=max(shots, 1)).draw(embedded.samples, usable, usable)
    if episodes is None:
        return {}
    vectors = torch.from_numpy(embedded.vectors[sensors])
    scores: dict[str, list[Tensor]] = {}
    for labels, support, asked in zip(*episodes, strict=True):
        queries = vectors[asked.ravel()]
        for method, rows in words.prototypes(vectors[support[:, :shots]], labels, queries).items():
            scores.setdefault(method, []).append((queries[:, None] * rows).sum(-1))
    return {method: accuracy(torch.stack(found).numpy()) for method, found in scores.items()}


@torch.no_grad()
def generalised_rows(
    seen: Embedded,
    unseen: Embedded,
    *,
    seen_classes: np.ndarray,
    seen_prototypes: Tensor,
    sensors: Subset,
    words: Words,
    protocol: Protocol,
) -> list[Row]:
    """Base and novel classes compete together. H is the harmonic mean of the two accuracies."""
    seen, usable = seen[seen.has(sensors)], unseen.has(sensors)
    every_class = replace(
        protocol,
        ways=len(unseen.samples[usable].classes),
        episodes=min(protocol.episodes, MOST_GENERALISED_EPISODES),
    )
    episodes = every_class.draw(unseen.samples, usable, usable)
    if episodes is None:
        return []
    old, new = (torch.from_numpy(part.vectors[sensors]) for part in (seen, unseen))
    shares: dict[str, list[tuple[float, float]]] = {}
    for labels, support, asked in zip(*episodes, strict=True):
        others = ~np.isin(seen.samples.groups, unseen.samples.groups[support])
        if not others.any():
            continue
        queries = torch.cat([old[torch.from_numpy(others)], new[asked.ravel()]])
        truth = np.hstack([seen.samples.labels[others], labels.repeat(asked.shape[1])])
        is_old = np.arange(len(truth)) < others.sum()
        for method, rows in words.prototypes(new[support], labels, queries).items():
            best = (queries @ torch.cat([seen_prototypes, rows]).T).argmax(1).numpy()
            right = np.hstack([seen_classes, labels])[best] == truth
            shares.setdefault(method, []).append((right[is_old].mean(), right[~is_old].mean()))
    return [
        Row({"shots": str(protocol.shots), "method": method}, _harmonic(*np.array(found).T))
        for method, found in shares.items()
        if len(found) > 1
    ]


def _harmonic(seen: np.ndarray, unseen: np.ndarray) -> dict[str, Figure]:
    both = 2 * seen * unseen / np.maximum(seen + unseen, 1e-9)
    named = {"base classes": seen, "novel classes": unseen, "H": both}
    return {name: Figure.of_episodes(shares) for name, shares in named.items()}

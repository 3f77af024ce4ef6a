"""Which of YAMNet's classes an activity's words name.

A text matches only if all of its words are accounted for, in any order and inflection, by a
class's own name or a phrase in `phrases.toml`. Nearness in a text embedding is no guide to sound:
it takes a washing machine for a sewing machine.
"""

import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from egosense.errors import InputError
from egosense.text import name_key

Classes = tuple[str, ...]
Stems = frozenset[str]

MOST_OFFERED = 5


class _Wording(Struct, frozen=True):
    ignored: frozenset[str]
    prepositions: frozenset[str]
    ambiguous: frozenset[str]
    any_object: frozenset[str]
    phrases: dict[str, Classes]


@cache
def builtin_sounds() -> Mapping[str, Classes]:
    """By activity. A built-in activity that is not here has no sound of its own."""
    return msgspec.toml.decode(_packaged("household.toml"), type=dict[str, Classes])


class SoundNames:
    def __init__(self, class_names: Sequence[str]) -> None:
        self._by_key = {name_key(name): name for name in class_names}
        self._by_synonym: dict[str, list[str]] = defaultdict(list)
        by_stems: dict[Stems, list[str]] = defaultdict(list)
        for name in class_names:
            for synonym in _synonyms(name):
                self._by_synonym[synonym].append(name)
                by_stems[_stems(_words(synonym))].append(name)
        self._by_stems = {stems: _unique(names) for stems, names in by_stems.items() if stems}
        for pattern, classes in {**_wording().phrases, **builtin_sounds()}.items():
            for words in itertools.product(*(word.split("/") for word in pattern.split())):
                self._by_stems[_stems(_words(" ".join(words)))] = classes

    def match_classes(self, name: str, descriptions: Sequence[str] = ()) -> Classes:
        """The classes that the descriptions name, or else the name. Often there are none."""
        described = [found for text in descriptions for found in self._match(text)]
        return _unique(described) or self._match(name)

    def find_class(self, text: str) -> str:
        """The class that a user means by its name, or by a part of it that no other class has."""
        key = name_key(text)
        sharing = [self._by_key[key]] if key in self._by_key else self._by_synonym.get(key, [])
        if len(sharing) == 1:
            return sharing[0]
        hint = " or ".join(map(repr, self.nearest_classes(text)))
        advice = f"Did you mean {hint}?" if hint else "`egosense models sounds` lists them."
        raise InputError(f"YAMNet has no class {text!r}. {advice}")

    def nearest_classes(self, text: str) -> Classes:
        """A few to offer: those whose name or phrases share a word with it, or are spelt alike."""
        key, stems = name_key(text), _stems(_words(text))
        close = [*self._by_synonym.get(key, []), *self._match(text)]
        close += [name for own, names in self._by_stems.items() if stems < own for name in names]
        for synonym in difflib.get_close_matches(key, self._by_synonym, cutoff=0.7):
            close += self._by_synonym[synonym]
        close += [name for name in self._by_key.values() if stems & _stems(_words(name))]
        return _unique(close)[:MOST_OFFERED] if stems else ()

    def _match(self, text: str) -> Classes:
        wording, words = _wording(), _words(text)
        # "A dog barking in the yard" is a bark, but "a dog on the sofa" makes no sound.
        action = list(itertools.takewhile(lambda word: word not in wording.prepositions, words))
        is_action = any(word.endswith("ing") for word in action)
        readings = [words, action] if is_action else [words]
        if action and action[0] in wording.any_object:
            readings.append(action[:1])
        for reading in readings:
            if " ".join(reading) in wording.ambiguous:
                break
            if found := self._by_stems.get(_stems(reading)):
                return found
        return ()


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _synonyms(class_name: str) -> tuple[str, ...]:
    """Commas part synonyms, as in "Walk, footsteps". A gloss in brackets may be left out."""
    key = name_key(class_name)
    return _unique([key, *re.sub(r" \(.*\)", "", key).split(", ")])


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"['’]s\b", "", name_key(text)))
    return [word for word in words if word not in _wording().ignored]


def _stems(words: Iterable[str]) -> Stems:
    return frozenset(stem(word) for word in words if word not in _wording().prepositions)


def stem(word: str) -> str:
    """The same for "sneeze", "sneezes" and "sneezing", but not for "tapping" and "taping"."""
    word = re.sub(r"(?<=..)ies$", "y", word)
    word = re.sub(r"(?<=..[^s])s$", "", word)
    if verb := re.fullmatch(r"(.*[aeiouy].*)(?:ing|ed)", word):
        word = verb[1] + "e"
    # Only after one short syllable does an "e" make another word.
    if not re.fullmatch(r"[^aeiou]*[aeiouy][^aeiouwxy]e", word):
        word = word.removesuffix("e")
    return re.sub(r"([^aeiou])\1$", r"\1", word)


@cache
def _wording() -> _Wording:
    return msgspec.toml.decode(_packaged("phrases.toml"), type=_Wording)


def _packaged(name: str) -> bytes:
    return Path(__file__).with_name(name).read_bytes()

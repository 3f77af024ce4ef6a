"""A search as people ask it: "when did I last climb the stairs on Thursday?"."""

import re
from datetime import tzinfo
from typing import NamedTuple

from egosense.errors import InputError
from egosense.journal.records import Period
from egosense.journal.times import parse_when
from egosense.library.records import clean_text

_OPENING = re.compile(
    r"^(when|where|what time|how (long|often|many times)) (did|was|were|have|had|do) (i|we)"
    r"( last)? (been )?|^(when|where|how (long|often)) (was|is|did) (it|there)( last)? "
    r"|^did (i|we) |\s*\?+$",
    re.I,
)
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTH = f"(?:{_MONTHS}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# Only these forms, since "a march" and "the Sunday paper" are things to look for.
_DATE = re.compile(
    rf"""\b(?:
        (?:on\ |(?=last\ )|(?={_WEEKDAY}\W*$))((?:last\ )?{_WEEKDAY})
        | (today|yesterday|(?:this|last)\ (?:week|month|year))
        | on\ (\d+[-/.]\d+[-/.]\d+|(?:{_DAY}\ {_MONTH}|{_MONTH}\ {_DAY})(?:,?\ \d{{4}})?)
        | in\ ((?:{_MONTHS})(?:\ \d{{4}})?)
        | (this)(?=\ (?:morning|afternoon|evening))
    )(?:\ (?:morning|afternoon|evening|night))?\b(?!['’])""",
    re.I | re.X,
)


class Question(NamedTuple):
    phrase: str
    period: Period
    # Whether it was a sentence, whose verb may differ from an activity's name.
    is_sentence: bool


def question_in(words: str, period: Period, zone: tzinfo | None) -> Question:
    """A date in the words narrows the period. A part of a day stands for all of it."""
    words = clean_text(words, "The search")
    if found := _DATE.search(words):
        text = next(filter(None, found.groups())).lower()
        text = {"this": "today"}.get(text, text)
        since, until = parse_when(text, zone)
        period = Period(max(since, period.since), min(until, period.until))
        words = " ".join(f"{words[: found.start()]} {words[found.end() :]}".split()).strip(", ")
        if not words.strip("? "):
            raise InputError("Say what to look for too. `egosense diary` lists a whole day.")
    phrase = clean_text(_OPENING.sub("", words), "The search")
    return Question(phrase, period, phrase != words)

"""The sampling rate and the start that a log states above its table."""

import re
from collections.abc import Iterator, Sequence
from datetime import timezone

from egosense.sensors.began import Began, in_text, surest
from egosense.sensors.imu.units import MAX_RATE, MIN_RATE

_HERTZ = r"k?hz|sps|samples ?(?:/|per |a )s(?:ec(?:ond)?)?"
_GAP = r"[\s_:=,;|\"()\[\]]*"
# A number, with its unit before it or after it.
_QUANTITY = re.compile(
    rf"(?:(?<![a-z])(?:in )?(?P<before>{_HERTZ}|m?s){_GAP})?(?<![\d.])(?P<number>\d+(?:[.,]\d+)?)"
    rf"(?:{_GAP}(?P<after>{_HERTZ}|m?s)\b)?"
)
_RATE = re.compile(
    rf"((sampl(e|ing)|output|data|update).?|^\W*)(rate|freq(uency)?){_GAP}$|\b(fs|odr){_GAP}$"
)
_PERIOD = re.compile(rf"((sampl(e|ing).?|^\W*)(interval|period)|\bdt){_GAP}$")
# Frequencies of other things.
_OTHER_BEFORE = re.compile(r"filter|cut.?off|bandwidth|\b(d?lpf|hpf|bw)|pass\b|notch|mains|clock")
_OTHER_SENSOR = re.compile(r"\b(heart|frame|video|audio|gps|mag|baro|e[cem]g|ppg|eda|temp|gyr)")
_OTHER_AFTER = re.compile(r" *((low|high|band).?pass|lpf|cut.?off|notch|bandwidth|filter(?!\W*\w))")

_START = re.compile(
    r"\W*(?:(?:recording|log|session|measurement)[ _]?)?"
    r"(?:(?:start(?:ed)?|recorded|created)[ _]?(?:date|time|at|on)*|date|time)(?:stamp)?"
    r"[\s:=,;|\"]+(?P<value>\d.*?)[\s,;|\"]*",
    re.IGNORECASE,
)
# Empatica repeats it in each column of the first row.
_THRICE = re.compile(r"(\d[^,;\t]{9,})(?:[,;\t] *\1){2}[\s,;]*")


def stated_start(lines: Sequence[str]) -> Began | None:
    """The time of the first row. The day and the time of day may have a line each."""
    basis = "the start that it states"
    if row := next(filter(None, map(_THRICE.fullmatch, lines)), None):
        return in_text(row[1], basis, zone=timezone.utc)
    values = [found["value"] for line in lines if (found := _START.fullmatch(line[:200]))]
    values.sort(key=lambda value: bool(re.match(r"\d\d?:", value)))
    # ActiGraph's title gives the order.
    order = re.search(r"date format ([dM])", "".join(lines))
    day_first = order[1] == "d" if order else None
    texts = (*values[:1], " ".join(values))
    return surest(*(in_text(text, basis, day_first=day_first) for text in texts))


def stated_rate(lines: Sequence[str]) -> float | None:
    """None unless the lines state exactly one."""
    rates = {round(rate, 6) for line in lines for rate in _rates(line[:1000].lower())}
    rates = {rate for rate in rates if MIN_RATE <= rate <= MAX_RATE}
    return rates.pop() if len(rates) == 1 else None


def _rates(line: str) -> Iterator[float]:
    at = 0
    for found in _QUANTITY.finditer(line):
        name, at = line[at : found.start()], found.end()
        is_other = _OTHER_BEFORE.search(name) or (_OTHER_SENSOR.search(name) and "acc" not in name)
        value, unit = float(found["number"].replace(",", ".")), found["after"] or found["before"]
        if is_other or _OTHER_AFTER.match(line, at) or not value:
            continue
        if unit in ("s", "ms"):
            if _PERIOD.search(name):
                yield (1000 if unit == "ms" else 1) / value
        # "FS = 16 g" is a full scale.
        elif unit or (_RATE.search(name) and not re.match(r" ?[a-z°]+\b(?! ?[:=])", line[at:])):
            yield value * (1000 if unit == "khz" else 1)

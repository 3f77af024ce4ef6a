"""One line of `doctor`'s report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    # "note" needs no action: something optional is absent, or is off on purpose.
    status: Literal["ok", "note", "fail"]
    subject: str
    detail: str
    fix: str = ""

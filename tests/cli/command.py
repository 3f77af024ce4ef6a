"""The `egosense` command, run in this process so that a test does not pay for start-up."""

import json
import logging
import sys
from dataclasses import dataclass

import pytest

from egosense.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def lines(self, kind=None):
        records = map(json.loads, self.out.splitlines())
        return [record for record in records if kind in (None, record.get("type"))]


@pytest.fixture
def egosense(monkeypatch, capfd, caplog):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["egosense", *map(str, arguments)])
        caplog.clear()
        with caplog.at_level(logging.INFO, "egosense"), pytest.raises(SystemExit) as stopped:
            main()
        out, err = capfd.readouterr()
        return Outcome(stopped.value.code, out, err + "\n".join(caplog.messages))

    return run

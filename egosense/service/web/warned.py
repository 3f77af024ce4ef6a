"""What a command would print as warnings, for the caller of a route."""

import json
import logging
import threading
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from fastapi import Response

from egosense.api.registry import WARNINGS_HEADER

# Clients refuse headers of more than a few kilobytes.
MOST_BYTES = 4000

Arguments = ParamSpec("Arguments")


class _ThreadsWarnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._thread = threading.get_ident()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and (text := record.getMessage()) not in self.messages:
            self.messages += [text] * (len(json.dumps([*self.messages, text])) <= MOST_BYTES)


def with_warnings(route: Callable[Arguments, Response]) -> Callable[Arguments, Response]:
    """They come as a JSON list in a header, since most replies are lists with no room for them."""

    @wraps(route)
    def warned(*arguments: Arguments.args, **named: Arguments.kwargs) -> Response:
        logger, collector = logging.getLogger("egosense"), _ThreadsWarnings()
        logger.addHandler(collector)
        try:
            response = route(*arguments, **named)
        finally:
            logger.removeHandler(collector)
        if collector.messages:
            response.headers[WARNINGS_HEADER] = json.dumps(collector.messages)
        return response

    return warned

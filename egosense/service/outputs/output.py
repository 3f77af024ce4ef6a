"""What every destination of results has in common."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from egosense.runtime.results import Result

if TYPE_CHECKING:
    from egosense.sensors.files.tracks import Source


class Output(Protocol):
    def write(self, result: Result) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class KnowsSources(Protocol):
    def note(self, source: "Source | str") -> None:
        """A source that is about to be read, or the reason why one could not be."""


@runtime_checkable
class Interruptible(Protocol):
    def interrupt(self) -> None:
        """Called before `close`, if the results have stopped short of their end."""


class Outputs:
    """Several outputs as one."""

    def __init__(self, outputs: Iterable[Output]) -> None:
        self._outputs = list(outputs)

    def add(self, output: Output) -> None:
        self._outputs.append(output)

    @contextmanager
    def prepended(self, output: Output) -> Iterator[None]:
        """For a while, this output gets each result before the others do."""
        self._outputs.insert(0, output)
        try:
            yield
        finally:
            self._outputs = [other for other in self._outputs if other is not output]
            output.close()

    def note(self, source: "Source | str") -> None:
        for output in self._outputs:
            if isinstance(output, KnowsSources):
                output.note(source)

    def write(self, *results: Result) -> None:
        """An output that fails is dropped, and its error raised once the others have it all."""
        failure: Exception | None = None
        for output in list(self._outputs):
            try:
                for result in results:
                    output.write(result)
            except Exception as error:
                self._outputs.remove(output)
                failure = error
        if failure:
            raise failure

    def interrupt(self) -> None:
        for output in self._outputs:
            if isinstance(output, Interruptible):
                output.interrupt()

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.interrupt()
        with ExitStack() as stack:
            for output in self._outputs:
                stack.callback(output.close)

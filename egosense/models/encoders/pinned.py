"""Public weights, fixed to one revision and checked byte for byte."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PinnedFile:
    name: str
    size_bytes: int
    sha256: str


@dataclass(frozen=True, slots=True)
class PinnedWeights:
    """Files of one repository on the Hugging Face Hub."""

    repository: str
    revision: str
    files: tuple[PinnedFile, ...]

    @property
    def identity(self) -> str:
        return f"{self.repository}@{self.revision[:12]}"

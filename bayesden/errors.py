"""The errors that users see."""

from collections.abc import Iterator
from contextlib import contextmanager


class BayesdenError(ValueError):
    """A failure that fits on one line: the file, the problem with its value, and the remedy."""

    def __init__(self, problem: str, remedy: str = "", file: str = "") -> None:
        super().__init__(problem, remedy, file)
        self.problem = problem
        self.remedy = remedy
        self.file = file

    def __str__(self) -> str:
        place = f"{self.file}: " if self.file else ""
        remedy = f"; {self.remedy}" if self.remedy else ""
        return f"{place}{self.problem}{remedy}"


class UsageError(BayesdenError):
    """Settings that are wrong whatever the input holds. The command line exits with status 2."""


class NotASeries(BayesdenError):
    """A table that holds no signal, such as a list of files. A folder's is left out, not failed."""


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Errors raised within that name no file get this one's name."""
    try:
        yield
    except BayesdenError as error:
        error.file = error.file or file
        raise


def unknown_format(version: object, known: int, file: str) -> BayesdenError:
    problem = f"has format version {version!r}, and this bayesden reads {known}"
    return BayesdenError(problem, "upgrade bayesden", file)


def flag(name: str) -> str:
    """A setting as its option, which is how messages name it. `lambda_` is --lambda."""
    return "--" + name.rstrip("_").replace("_", "-")

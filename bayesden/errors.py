"""The errors that users see."""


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

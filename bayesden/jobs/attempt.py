"""One job of a batch, whose failure must not stop the others."""

import os
from typing import NamedTuple

from bayesden.errors import BayesdenError, NotASeries
from bayesden.files.outputs import writing
from bayesden.jobs.denoise import Done, Job, Progress, denoise_file


class LeftOut(NamedTuple):
    """A file in a folder that is no signal."""

    reason: str


# A failure is the line that says why.
Result = Done | LeftOut | str


def attempt(job: Job, progress: Progress | None = None) -> Result:
    try:
        make_folder_for(job.targets.output)
        return denoise_file(job, progress)
    except BayesdenError as error:
        if job.found_in_folder and isinstance(error, NotASeries):
            return LeftOut(error.problem)
        return str(error) if job.input in str(error) else f"{job.input}: {error}"
    except Exception as error:
        return f"{job.input}: {type(error).__name__}: {error}"


def make_folder_for(path: str) -> None:
    folder = os.path.dirname(path) or os.curdir
    if not os.path.isdir(folder):
        with writing(folder):
            os.makedirs(folder, exist_ok=True)

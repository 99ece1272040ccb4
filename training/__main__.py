"""python -m training DATA RENDERED -o weights.npz"""

import time
from pathlib import Path

import click

from training.corpus import load
from training.loop import Trainer

# That of the shipped weights.
SCHEDULE = (
    "0:0,200:1,16000:1,24000:0.652,41000:0,41050:0.3,43000:0,"
    "43300:0.65,62000:0.39,85000:0,85050:0.12,87000:0,87050:0.07,87800:0"
)

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _schedule(text: str) -> dict[int, float]:
    knots = (knot.split(":") for knot in text.split(","))
    return dict(sorted((int(step), float(share)) for step, share in knots))


@click.command(context_settings={"show_default": True})
@click.argument("data", type=FOLDER)
@click.argument("rendered", type=FOLDER)
@click.option("-o", "--output", type=FILE, required=True, help="The weights, as .npz.")
@click.option("--seed", default=0)
@click.option(
    "--schedule",
    type=_schedule,
    default=SCHEDULE,
    metavar="STEP:SHARE,...",
    help="Shares of the full learning rate. Training ends at the last step.",
)
@click.option(
    "--half/--no-half", default=True, help="Multiply in bfloat16, if the CPU is built to."
)
@click.option("--checkpoint", type=FILE, help="Saved as training goes, and resumed if it exists.")
def main(
    data: Path,
    rendered: Path,
    output: Path,
    seed: int,
    schedule: dict[int, float],
    half: bool,
    checkpoint: Path | None,
) -> None:
    """Train the network on the recordings in DATA and the music that training.render made."""
    training, _ = load(data, rendered)
    trainer = Trainer(training, seed, schedule, half)
    if checkpoint and checkpoint.exists():
        trainer.resume(checkpoint)
    while not trainer.finished:
        terms = "  ".join(f"{name} {value:.4f}" for name, value in trainer.run_round().items())
        click.echo(f"step {trainer.step}  CPU {time.process_time():.0f} s  {terms}")
        if checkpoint:
            trainer.save(checkpoint)
        trainer.average.save(output)


if __name__ == "__main__":
    main()

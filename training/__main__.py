"""python -m training SPEECH NOISE -o weights.npz"""

import time
from pathlib import Path

import click

from training.corpus import load
from training.loop import Trainer
from training.options import corpus_options

# That of the shipped weights.
SCHEDULE = "0:0,100:1,10000:1,13200:0.84,25200:0"

FILE = click.Path(dir_okay=False, path_type=Path)


def _schedule(text):
    knots = (knot.split(":") for knot in text.split(","))
    return dict(sorted((int(step), float(share)) for step, share in knots))


@click.command(context_settings={"show_default": True})
@corpus_options
@click.option("-o", "--output", type=FILE, required=True, help="The weights, as .npz.")
@click.option("--seed", default=0)
@click.option(
    "--schedule",
    type=_schedule,
    default=SCHEDULE,
    metavar="STEP:SHARE,...",
    help="Shares of the full learning rate. Training ends at the last step.",
)
@click.option("--checkpoint", type=FILE, help="Saved as training goes, and resumed if it exists.")
def main(speech, noise, output, seed, schedule, hold_out, checkpoint):
    """Train the speech prior on a folder of clean SPEECH and a folder of NOISE."""
    training, _ = load(speech, noise, hold_out)
    trainer = Trainer(training, seed, schedule)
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

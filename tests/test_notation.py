import random

import pytest

from bayesden.errors import UsageError
from bayesden.notation import Band, Region
from bayesden.recipe import Recipe


@pytest.mark.parametrize(
    ("typed", "band"),
    [
        ("300-3.4k", Band(300, 3400)),
        ("0-2.5e-3", Band(0, 0.0025)),
        ("1e-3-2e-3:1e-9", Band(0.001, 0.002, energy=1e-9)),
        ("8k-", Band(8000, None)),
        ("8K-:-6db", Band(8000, None, decibels=-6)),
        (" 300 Hz – 1.001 kHz : 20 dB ", Band(300, 1001, decibels=20)),
        ("0-0:0", Band(0, 0, energy=0)),
        ("2d-30d", Band(1 / 2592000, 1 / 172800)),
        ("1 H – 10 min:3dB", Band(1 / 3600, 1 / 600, decibels=3)),
        ("2-4s", Band(0.25, 0.5)),
        ("20ms-", Band(0, 50)),
        (("0", "1min"), Band(1 / 60, None)),
        ((0, 40), Band(0, 40)),
        ((1e-5, None, "3dB"), Band(1e-5, None, decibels=3)),
    ],
)
def test_bands_as_people_type_them(typed, band):
    assert Band.parse(typed) == band


@pytest.mark.parametrize(
    ("typed", "region"),
    [
        ("0-0.4", Region(0, 0.4)),
        ("1:30-1:32.5", Region(90, 92.5)),
        ("100-500ms", Region(0.1, 0.5)),
        ("58s-", Region(58, None)),
    ],
)
def test_regions_as_people_type_them(typed, region):
    assert Region.parse(typed) == region


@pytest.mark.parametrize("kind", [Band, Region])
def test_any_text_parses_to_what_it_prints_as_or_is_refused(kind):
    chance = random.Random(1)
    pieces = [*"0123456789--.::ek ,+", "dB", "Hz", "ms", "d", "nan", "inf", "1e999", "٣", "\0"]
    parsed = 0
    for _ in range(20_000):
        try:
            span = kind.parse("".join(chance.choices(pieces, k=chance.randint(0, 7))))
        except UsageError:
            continue
        assert kind.parse(str(span)) == span
        parsed += 1
    assert parsed > 100


def test_a_band_of_periods_is_saved_as_it_was_typed():
    assert Recipe.of({"band": ["2d-30d:6dB"]}).settings()["band"] == ["2d-30d:6dB"]


def test_any_setting_gives_a_recipe_that_saves_or_is_refused():
    values = [
        True,
        0,
        -1,
        2.5,
        10**400,
        "",
        "auto",
        "x",
        "1-2",
        [],
        [1, 2],
        [[1, 2]],
        ["a"],
        {},
        [[]],
    ]
    for name in Recipe().settings():
        for value in values:
            try:
                recipe = Recipe.of({name: value})
            except UsageError:
                continue
            assert Recipe.of(recipe.settings()).settings() == recipe.settings()

import io

import pytest

from bayesden.errors import BayesdenError, UsageError
from bayesden.reports import figure as plots


def draw(path, text="x"):
    file = io.BytesIO()
    with plots.drawing(file, path, plots.label(text), 1) as panel:
        panel(0).plot([1, 1000], [0, 1])
    return file.getvalue()


@pytest.mark.parametrize(
    ("path", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_same_drawing_gives_the_same_bytes(path, start, monkeypatch):
    first = draw(path)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    assert first.startswith(start) and draw(path) == first


def test_text_stays_text():
    picture = draw("a.svg", "_$\\bad{$ <温>\x01").decode()
    assert "_$\\bad{$ &lt;温&gt; </text>" in picture


def test_a_plot_that_cannot_be_drawn_is_refused(monkeypatch):
    with pytest.raises(UsageError, match=r"\.png, \.svg or \.pdf"):
        plots.check_plot("a.jpg")
    monkeypatch.setattr(plots, "find_spec", lambda name: None)
    with pytest.raises(BayesdenError, match=r"\[plot\]"):
        plots.check_plot("a.png")

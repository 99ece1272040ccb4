"""Any number of rows, reduced to a triangle that holds all they say about the coefficients."""

import numpy as np

from bayesden.arrays import Floats
from bayesden.gaussian.bases import Basis
from bayesden.gaussian.correlation import White

# OpenBLAS hands each step on a larger panel to threads, and waits ten times as long if one is busy.
PANEL_VALUES = 8192
PANEL_SHAPE = 3  # rows per column at least, or a panel's triangle is hardly smaller than it


def reduce_rows(basis: Basis, x: Floats, y: Floats, correlation: White) -> Floats:
    """R in the QR factorisation of the whitened [H y], which is never in memory as a whole."""
    width = len(basis.names) + 1
    reduced: Floats = np.zeros((width, width))
    blocks = correlation.whitened(
        lambda rows: np.column_stack((basis.columns(x[rows]), y[rows])), width
    )
    for block in blocks:
        reduced = upper_triangle(np.vstack((reduced, _shortened(block))))
    return reduced


def upper_triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _shortened(block: Floats) -> Floats:
    """Fewer rows with the same R: each panel of rows gives way to its own triangle."""
    width = block.shape[1]
    height = PANEL_VALUES // width
    while PANEL_SHAPE * width <= height <= len(block):
        whole = len(block) - len(block) % height
        triangles = upper_triangle(block[:whole].reshape(-1, height, width))
        block = np.vstack((triangles.reshape(-1, width), block[whole:]))
    return block

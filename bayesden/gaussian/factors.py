"""The solver's factorisations.

Most priors, and the identity basis, give matrices that only scale and reorder. Those take time
in proportion to their size here, where a full matrix takes the cube of its side.
"""

from collections.abc import Iterable

import numpy as np

from bayesden.arrays import Floats

# OpenBLAS hands each step on a larger panel to threads, and waits ten times as long if one is busy.
PANEL_VALUES = 8192
PANEL_SHAPE = 3  # rows per column at least, or a panel's triangle is hardly smaller than it


def reduce_rows(blocks: Iterable[Floats], count: int, width: int) -> Floats:
    """R in the QR factorisation of `count` rows. With fewer rows than columns, R has only those."""
    # Under a square of zeros, Householder's QR is modified Gram-Schmidt, which keeps more digits.
    reduced: Floats = np.zeros((width if count >= width else 0, width))
    height = PANEL_VALUES // width
    for block in blocks:
        # Each panel of rows gives way to its own triangle, which has the same R.
        while PANEL_SHAPE * width <= height <= len(block):
            whole = len(block) - len(block) % height
            triangles = np.asarray(np.linalg.qr(block[:whole].reshape(-1, height, width), "r"))
            block = np.vstack((triangles.reshape(-1, width), block[whole:]))
        reduced = upper_triangle(np.vstack((reduced, block)))
    return reduced


def upper_triangle(matrix: Floats) -> Floats:
    if not (matrix[1:, :1].any() or np.tril(matrix, -1).any()):
        return matrix[: matrix.shape[1]]
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def product(left: Floats, right: Floats) -> Floats:
    if left.size > PANEL_VALUES and _only_scales(left):
        sources = np.argmax(left != 0, axis=1)
        return left.sum(axis=1)[:, None] * right[sources]
    if right.size > PANEL_VALUES and _only_scales(right):
        return product(right.T, left.T).T
    return left @ right


def graded(root: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """root·Q, triangular in the order of its rows' effect on y, and that rotation Q."""
    effects = sizes[:, None] * root
    rows, columns = (np.argsort(-np.linalg.norm(effects, axis=a), kind="stable") for a in (1, 0))
    if _only_scales(root):
        return root[:, columns], np.eye(len(columns))[:, columns]
    rotation, upper = np.linalg.qr(root[rows][:, columns].T)
    return upper.T[np.argsort(rows)], rotation[np.argsort(columns)]


def decompose(matrix: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    """d and V of the SVD U·diag(d)·Vᵀ, one d for each column; and Uᵀy, then the rest of y."""
    width = matrix.shape[1]
    singular, projections = np.zeros(width), np.zeros(width + len(response))
    if _only_scales(matrix):
        rows, columns = np.nonzero(matrix)
        singular[columns] = np.abs(matrix[rows, columns])
        projections[columns] = np.sign(matrix[rows, columns]) * response[rows]
        projections[width + len(rows) :] = np.delete(response, rows)
        return singular, np.eye(width), projections
    # Of a triangle whose columns fall in size, the transpose's SVD keeps the small singular
    # values too, so columns in very different units lose no digits.
    orthogonal, upper = np.linalg.qr(matrix, mode="complete")
    right, values, left = np.linalg.svd(upper.T)
    singular[: values.size], projections[: len(left)] = values, left @ (response @ orthogonal)
    return singular, right, projections


def _only_scales(matrix: Floats) -> bool:
    """Whether no row or column has two entries."""
    filled = matrix != 0
    return bool(filled.sum() == filled.any(axis=0).sum() == filled.any(axis=1).sum())

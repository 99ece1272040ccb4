"""The network's one kind of layer, with its gradient written out.

torch's own dilated convolution runs backwards at a third of the speed of these matrix products.
"""

import torch


class Residual(torch.autograd.Function):
    """x + relu(convolution of x with three taps `shift` rows apart), for (runs, rows, width).

    `weight` is (3·width, width): the taps for the row before, the row itself and the row after.
    """

    @staticmethod
    def forward(ctx, x, weight, bias, shift):
        before, centre, after = weight.chunk(3)
        change = torch.addmm(bias, x.flatten(0, 1), centre).view_as(x)
        _add_product(change[:, shift:], x[:, :-shift], before)
        _add_product(change[:, :-shift], x[:, shift:], after)
        ctx.shift = shift
        ctx.save_for_backward(x, weight, change.relu_())
        return x + change

    @staticmethod
    def backward(ctx, slope):
        x, weight, change = ctx.saved_tensors
        shift = ctx.shift
        before, centre, after = weight.chunk(3)
        inner = torch.ops.aten.threshold_backward(slope.contiguous(), change, 0)
        by_x = torch.addmm(slope.flatten(0, 1), inner.flatten(0, 1), centre.T).view_as(x)
        _add_product(by_x[:, :-shift], inner[:, shift:], before.T)
        _add_product(by_x[:, shift:], inner[:, :-shift], after.T)
        taps = [(x[:, :-shift], inner[:, shift:]), (x, inner), (x[:, shift:], inner[:, :-shift])]
        by_weight = torch.cat([torch.bmm(seen.mT, sent).sum(0) for seen, sent in taps])
        return by_x, by_weight, inner.sum((0, 1)), None


def _add_product(total, rows, matrix):
    total.baddbmm_(rows, matrix.expand(len(rows), -1, -1))

"""Small models of PyTorch. A worker imports this file by its name."""

import os

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.register_buffer("gain", torch.rand(8), persistent=False)

    def forward(self, x):
        bent = torch.tanh(self.linear(x))
        return x + bent * self.gain


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.blocks = nn.ModuleList(Block() for _ in range(3))

    def forward(self, x, extra, scale=1, shift=None):
        for block in self.blocks:
            x = block(x)
        return {"sums": x.cumsum(1) * scale + extra["bias"] - shift, "nothing": None, "all": [x.sum()]}


class Aborts(nn.Module):
    def forward(self, x):
        os.abort()


class Branches(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x

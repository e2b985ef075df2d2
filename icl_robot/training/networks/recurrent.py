"""`dense` with a GRU (Cho et al. 2014) after its layers, for any game that needs a memory."""

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_robot.training.networks import dense


class Options(dense.Options):
    layers: int = Field(1, ge=1, le=16)


class Network(dense.Network):
    def make_body(self) -> tuple[nn.Module, int]:
        self.state_size = width = self.options.width
        self.gru = Gru(width)
        return nn.Sequential(self.layers(self.inputs), nn.Linear(width, 3 * width)), width

    def run_body(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.gru.run(super().run_body(inputs, state)[0], state)


class Gru(nn.Linear):
    """The weights on the state. Spelled out, so that all times' inputs take one product, which is
    the caller's, and the graph has no loop."""

    def __init__(self, size: int):
        super().__init__(size, 3 * size)
        with torch.no_grad():
            self.bias[size : 2 * size] = 2  # start by keeping most of the state

    def run(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(time, n, 3 * size) and (n, size) -> the state after each time, and the last."""
        sizes, outputs = [2 * self.in_features, self.in_features], []
        for now in inputs.unbind():
            gates, new = now.split(sizes, 1)
            old_gates, old = self(state).split(sizes, 1)
            reset, keep = (gates + old_gates).sigmoid().chunk(2, 1)
            candidate = (new + reset * old).tanh()
            state = candidate + keep * (state - candidate)
            outputs.append(state)
        return torch.stack(outputs), state

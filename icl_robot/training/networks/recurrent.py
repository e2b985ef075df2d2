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
        self.from_state = nn.Linear(width, 3 * width)
        with torch.no_grad():
            self.from_state.bias[width : 2 * width] = 2  # start by keeping most of the state
        return nn.Sequential(self.layers(self.inputs), nn.Linear(width, 3 * width)), width

    def run_body(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Spelled out, so that all times' inputs take one product and the graph has no loop."""
        sizes, outputs = [2 * self.state_size, self.state_size], []
        for now in super().run_body(inputs, state)[0].unbind():
            gates, new = now.split(sizes, 1)
            old_gates, old = self.from_state(state).split(sizes, 1)
            reset, keep = (gates + old_gates).sigmoid().chunk(2, 1)
            candidate = (new + reset * old).tanh()
            state = candidate + keep * (state - candidate)
            outputs.append(state)
        return torch.stack(outputs), state

"""Turns oneDNN off in the processes that `pytest --no-onednn` starts, once they import torch."""

import sys


def turn_off(event, arguments):
    if event == "import" and arguments[0] == "kgc_pyg.nn.product":
        import torch

        torch.backends.mkldnn.enabled = False


sys.addaudithook(turn_off)

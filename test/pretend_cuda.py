"""A pretend CUDA device, so that CUDA's rules for mixing devices can be tested with no GPU.

Every tensor stays on the CPU, with real values. Those that were sent to "cuda" have their storage
marked, say that they are on CUDA, and pass the mark to what is computed from them. An operation
that CUDA would refuse raises. Backward passes are not checked, and nor are CUDA's own kernels.
"""

import weakref

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch_geometric import EdgeIndex, Index, edge_index

CUDA = torch.device("cuda", 0)
_PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
_CPU_ONLY = {"numpy", "__array__", "to_mkldnn"}
_MAY_MIX = {"view_as", "expand_as", "__set__", "_has_compatible_shallow_copy_type", "backward"}


def _names_cuda(device):
    return str(device).startswith("cuda")


def _tensors(*values):
    return [x for x in tree_leaves(values) if isinstance(x, Tensor)]


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        if isinstance(tensor, (EdgeIndex, Index)):
            tensor = tensor._data
        if tensor.is_mkldnn or tensor.is_meta:
            return None
        if tensor.layout != torch.strided:
            tensor = tensor._values() if tensor.is_sparse else tensor.values()
        return tensor.untyped_storage()


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_cuda = _names_cuda(device)


class PretendCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self._marked = weakref.WeakSet()

    def holds(self, tensor):
        storage = _storage(tensor)
        return storage is not None and storage in self._marked

    def mark(self, result):
        self._marked.update(x for x in map(_storage, _tensors(result)) if x is not None)
        return result

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._read_property(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name in ("device", "_parse_to", "copy_"):
            return function(*args, **kwargs)

        on_cuda = any(map(self.holds, _tensors(args, kwargs)))
        if on_cuda and name not in _MAY_MIX:
            self._check_devices(name, args, kwargs)
        if kwargs.get("device") is not None:
            on_cuda = _names_cuda(kwargs["device"])
            kwargs["device"] = "cpu" if on_cuda else kwargs["device"]
        generator = kwargs.get("generator")
        if generator is not None and getattr(generator, "on_cuda", False) != on_cuda:
            raise RuntimeError(f"{name} got a generator for another device.")
        result = function(*args, **kwargs)
        return self.mark(result) if on_cuda else result

    def _read_property(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if not self.holds(tensor):
            return getter(tensor)
        return _PROPERTIES[name] if name in _PROPERTIES else self.mark(getter(tensor))

    def _move(self, name, tensor, *args, **kwargs):
        """`to`, `cpu` or `cuda`. A change of device gives a copy, with a storage of its own."""
        to_cuda, moved = name == "cuda", tensor
        if name == "to":
            to_cuda = self.holds(tensor)
            for value in (*args, *kwargs.values()):
                if isinstance(value, Tensor):
                    to_cuda = self.holds(value)
                elif isinstance(value, (str, torch.device)):
                    to_cuda = _names_cuda(value)

            def real(value):
                return "cpu" if not isinstance(value, Tensor) and _names_cuda(value) else value

            moved = tensor.to(*map(real, args), **{key: real(x) for key, x in kwargs.items()})
        if to_cuda != self.holds(tensor):
            moved = moved.clone()
        return self.mark(moved) if to_cuda else moved

    def _check_devices(self, name, args, kwargs):
        """Some argument is on CUDA. A CPU tensor may join it as a scalar, or as its index."""
        if name in _CPU_ONLY:
            raise TypeError(f"{name} needs a tensor on the CPU.")
        if name not in ("__getitem__", "__setitem__"):
            mixed = any(x.dim() and not self.holds(x) for x in _tensors(args, kwargs))
        else:
            indices, values = _tensors(args[1]), _tensors(args[2:])
            # Assigning to a slice is a copy, which may cross devices.
            others = [*filter(self.holds, indices), *(values if indices else [])]
            mixed = any(x.dim() and self.holds(x) != self.holds(args[0]) for x in others)
        if mixed:
            raise RuntimeError(f"{name} got tensors on two devices.")


def install(monkeypatch):
    """Makes `torch.cuda` report one device, and returns the mode to enter."""
    mode = PretendCuda()
    answers = {
        "device_count": 1,
        "get_device_name": "a pretend GPU",
        "is_bf16_supported": True,
        "mem_get_info": (2**34, 2**34),
        "memory_allocated": 0,
        "memory_reserved": 0,
        "get_rng_state": None,
        "set_rng_state": None,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(torch.cuda, "default_generators", (torch.Generator(),))
    monkeypatch.setattr(torch, "Generator", _Generator)

    # The products really run on the CPU, so its autocast stands in for CUDA's.
    for name in ("autocast", "is_autocast_enabled", "get_autocast_dtype"):
        real = getattr(torch, name)
        monkeypatch.setattr(torch, name, lambda _="cpu", *a, real=real, **k: real("cpu", *a, **k))

    # torch leaves the mode for a backward pass, and two of those run code that needs it.
    monkeypatch.setattr("kgc_pyg.nn.kge.reade_scorers.checkpoint", lambda f, *a, **_: f(*a))
    backward = edge_index._TorchSPMM.backward

    def marked_backward(context, *gradients):  # it keeps indices for later forward passes
        with mode:
            return backward(context, *mode.mark(gradients))

    monkeypatch.setattr(edge_index._TorchSPMM, "backward", staticmethod(marked_backward))
    return mode

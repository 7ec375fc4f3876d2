"""A CUDA device made of CPU tensors, whose storage carries a mark. It fails where torch would: on mixed devices."""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)
TO_HOST = {"tolist", "item", "cpu", "nonzero", "__float__", "__int__", "__bool__"}
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
INDEXING = {"__getitem__", "__setitem__"}


def is_marked(tensor):
    return getattr(tensor.untyped_storage(), "on_cuda", False)


def marked(tensor):
    tensor.untyped_storage().on_cuda = True
    return tensor


def is_cuda(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


def tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


class PretendedCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = Counter()  # calls at which the host would wait for the device

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        given = tensors((args, kwargs))
        on_cuda = any(map(is_marked, given))
        if name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        if name == "__get__" and on_cuda:
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if (attribute := func.__self__.__name__) in answers:
                return answers[attribute]
        self.waits[name] += on_cuda and name in TO_HOST
        if name in ("to", "cpu"):
            return self.moved(func, args, kwargs)
        if on_cuda and name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if on_cuda and name not in MAY_MIX:
            # A tensor on the device may be indexed from the host, and a number may come from there.
            strict = tensors((args[0], args[2:])) if name in INDEXING else given
            if any(not is_marked(tensor) and tensor.dim() for tensor in strict):
                raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if kwargs.get("device") is not None:
            on_cuda = is_cuda(kwargs["device"])
            kwargs = kwargs | {"device": "cpu"} if on_cuda else kwargs
        result = func(*args, **kwargs)
        if on_cuda and name not in MAY_MIX:
            for tensor in tensors(result):
                marked(tensor)
        return result

    def moved(self, func, args, kwargs):
        places = [each for each in (*args[1:], *kwargs.values()) if isinstance(each, torch.device | str | torch.Tensor)]
        wanted = any(is_marked(place) if isinstance(place, torch.Tensor) else is_cuda(place) for place in places)
        wanted = wanted or (not places and func.__name__ == "to" and is_marked(args[0]))
        args, kwargs = tree_map(lambda value: "cpu" if is_cuda(value) else value, (args, kwargs))
        result = func(*args, **kwargs)
        result = result.clone() if result is args[0] and wanted != is_marked(result) else result
        return marked(result) if wanted else result

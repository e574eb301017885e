"""A device that is not there: its tensors hold CPU data, and break the rules that a GPU would enforce."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
_COPIES = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        assert held.dtype != torch.float64, "float64 on the device"
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        tensor.held = held
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise AssertionError("Used outside SecondDevice")

    def tolist(self):
        return self.held.tolist()


class SecondDevice(TorchDispatchMode):
    """`used` gathers the operations that ran on the device."""

    def __init__(self):
        super().__init__()
        self.used = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        remote = any(isinstance(each, Remote) for each in tensors)
        if remote and function not in _COPIES:
            assert all(isinstance(each, Remote) or not each.ndim for each in tensors), f"{function} mixes devices"
        plain, options = tree_map_only(Remote, lambda each: each.held, (args, kwargs))
        if kwargs.get("device") is not None:
            remote, options["device"] = kwargs["device"] == DEVICE, torch.device("cpu")
        result = function(*plain, **options)
        if not remote:
            return result
        self.used.add(function.overloadpacket.__name__)
        return return_and_correct_aliasing(function, args, kwargs, tree_map_only(torch.Tensor, Remote, result))

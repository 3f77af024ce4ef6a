"""Where training runs, and in which precision."""

import logging

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

_FAST_BFLOAT16 = ("avx512_bf16", "amx_bf16")


def open_accelerator(*, mixed_precision: bool = True) -> Accelerator:
    """One process, or those of `accelerate launch`."""
    # Accelerate would otherwise hold a process to the precision of its first training.
    AcceleratorState._reset_state()
    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision=_half_precision() if mixed_precision else "no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if not accelerator.is_main_process:
        logging.getLogger("egosense").setLevel(logging.WARNING)
    return accelerator


def _half_precision() -> str:
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Older PyTorch cannot say what the processor has, and emulated bfloat16 is very slow.
    able: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return "bf16" if any(able.get(name) for name in _FAST_BFLOAT16) else "no"

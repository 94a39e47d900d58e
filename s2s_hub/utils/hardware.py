"""Device selection and hardware capabilities. Importing this module does not import torch."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from s2s_hub.errors import UserError, format_suggestion
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    import torch
else:
    torch = lazy_import("torch")

DEVICE_TYPES = ("cpu", "cuda", "mps")


def get_cpu_count(root: Path = Path("/")) -> int:
    """Return the number of CPUs that this process may use, limited by its affinity and by cgroup quotas."""
    return min([os.process_cpu_count() or 1, *map(math.ceil, _read_cpu_quotas(root))])


def select_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device `name`; by default CUDA if it is present, and otherwise the CPU.

    Also limit torch's threads to `get_cpu_count()`, unless OMP_NUM_THREADS is set: torch ignores cgroup quotas.
    """
    if "OMP_NUM_THREADS" not in os.environ and (cpu_count := get_cpu_count()) < torch.get_num_threads():
        torch.set_num_threads(cpu_count)
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device_type, separator, index = str(name).partition(":")
    if device_type not in DEVICE_TYPES or (separator and not index.isdecimal()):
        raise UserError(f"The device {str(name)!r} is unknown. {format_suggestion(device_type, DEVICE_TYPES)}")
    device_count = getattr(torch, device_type).device_count()
    if int(index or 0) >= device_count:
        raise UserError(
            f"The device {name} is not available: torch finds {device_count} of that type. Use the device cpu."
        )
    return torch.device(name)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32, and an LSTM fails in it where oneDNN is limited to AVX2."""
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16")) and can_run_bf16(device)


def can_run_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return device.type == "cpu" and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def estimate_flops(device: torch.device, bf16: bool) -> float:
    """Return the nominal training FLOP/s. Except with CUDA, it grows with the square root of the thread count."""
    if device.type == "cuda":
        return 2e12
    return (180e9 if bf16 else 80e9) * torch.get_num_threads() ** 0.5


def configure_allocator() -> None:
    """Raise glibc's thresholds, so that each step's large tensors are not unmapped and then page-faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From <malloc.h>.
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 256 << 20)


def _read_cpu_quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in CPUs, of this process's cgroup and of each ancestor that has one."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.is_file() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        file_names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)  # cgroup v1 or v2.
        group_path = PurePosixPath(group.lstrip("/"))
        for ancestor in (group_path, *group_path.parents):
            directory = root / "sys/fs/cgroup" / controllers / ancestor
            with suppress(OSError, ValueError):  # Without a quota, the file is absent or has "max" or -1.
                quota, period = map(int, " ".join((directory / name).read_text() for name in file_names).split())
                if quota > 0:
                    yield quota / period

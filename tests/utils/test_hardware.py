import os

import pytest
import torch

from s2s_hub import UserError
from s2s_hub.utils import hardware


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "800000 100000"}, 3),
        (
            "4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cpu_count_follows_cgroup_quota(tmp_path, monkeypatch, memberships, files, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    for name, text in {"../../../proc/self/cgroup": memberships, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert hardware.get_cpu_count(tmp_path) == expected


def test_torch_threads_are_limited_to_cpu_count(monkeypatch):
    thread_counts = []
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(hardware, "get_cpu_count", lambda: 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", thread_counts.append)
    hardware.select_device("cpu")
    assert thread_counts == [3]


def test_mps_is_selected_only_on_request(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    assert (hardware.select_device().type, hardware.select_device("mps").type) == ("cpu", "mps")


@pytest.mark.parametrize(("name", "message"), [("gpu", "unknown"), ("cuda:x", "unknown"), ("cuda:99", "not available")])
def test_unknown_or_unavailable_device_is_refused(name, message):
    with pytest.raises(UserError, match=message):
        hardware.select_device(name)

"""A node whose driver is too old, imitated by stub libraries and the real CUDA build of torch."""

import os
import shutil
import subprocess
import sys

import pytest
import torch

from recli.worker.runtime.forking import ENCODER_MODULES, PYG_MODULES, SEARCH_MODULES, warm_modules
from recli.worker.runtime.job_environment import JOB_ENVIRONMENT
from tests.cli.test_embedded import PLAIN
from tests.support.processes import recli, run, sql

LIBRARIES = {
    "libcuda.so.1": """
        #include <stdlib.h>
        int cuInit(unsigned flags) { if (getenv("NO_CUDA_HERE")) abort(); return 0; }
        int cuDriverGetVersion(int *version) {
            *version = getenv("NO_CUDA_HERE") ? 13000 : 12040;  // an old one is never started
            return 0;
        }
        int cuDeviceGetCount(int *count) { *count = 1; return 0; }""",
    "libnvidia-ml.so.1": """
        int nvmlInit(void) { return 0; }
        int nvmlInit_v2(void) { return 0; }
        int nvmlShutdown(void) { return 0; }
        int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }""",
}
GRID = [*PLAIN, "--epochs", 2]
REMEDY = "+cu126"
STARTS_CUDA = "import torch; torch.__config__.show()"


@pytest.fixture(scope="module")
def stubs(request, tmp_path_factory):
    if not request.config.getoption("--old-driver"):
        pytest.skip("starts torch many times; opt in with --old-driver")
    if not (torch.version.cuda and shutil.which("cc")):
        pytest.skip("needs the CUDA build of torch, and a C compiler")
    folder = tmp_path_factory.mktemp("driver")
    for name, source in LIBRARIES.items():
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / name]
        subprocess.run(command, input=source, text=True, check=True)
    return folder


@pytest.fixture(autouse=True)
def _old_driver(stubs, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stubs))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_doctor_names_the_card_and_the_build_that_would_work():
    found = recli("doctor", status=1).stdout
    assert "FAIL GPU 0" in found and REMEDY in found and "on cpu" in found
    assert REMEDY in recli("doctor", "--gpu", status=1).stdout


def test_the_work_goes_on_without_the_card_and_says_so(tmp_path):
    assert REMEDY in recli(*GRID).stderr
    assert sql("SELECT DISTINCT device FROM runs") == [{"device": "cpu"}]
    assert sql("SELECT 1 FROM jobs WHERE attempts > 1") == []
    for weights in (tmp_path / "home" / "artifacts").glob("*/weights-*"):
        weights.unlink()  # so that the export trains, in its own process
    recli("export", "--out", tmp_path / "model")
    predicted = recli("predict", tmp_path / "model", "<e1>Ada</e1> met <e2>Charles</e2>.")
    assert REMEDY in predicted.stderr and predicted.stdout


def test_a_card_that_was_asked_for_is_refused(monkeypatch):
    monkeypatch.setenv("RECLI_GPUS", "0")
    assert REMEDY in recli(*GRID, status=2).stderr
    assert sql("SELECT 1 FROM jobs WHERE attempts > 0") == []


def test_a_cpu_slot_never_sees_the_card(monkeypatch):
    monkeypatch.setenv("RECLI_GPUS", "none")
    assert REMEDY not in recli(*GRID).stderr
    assert "done" in run("status").stdout and not sql("SELECT 1 FROM jobs WHERE attempts > 1")


def test_nothing_that_the_warm_process_imports_starts_cuda():
    script = "import " + ", ".join(warm_modules(ENCODER_MODULES + PYG_MODULES + SEARCH_MODULES))
    own = os.environ | JOB_ENVIRONMENT | {"NO_CUDA_HERE": "1"}
    assert subprocess.run([sys.executable, "-c", script], env=own).returncode == 0
    assert subprocess.run([sys.executable, "-c", STARTS_CUDA], env=own).returncode < 0


def test_the_warm_process_sees_no_card_and_each_child_its_own(monkeypatch):
    """NVML cannot count a MIG instance, so torch would start CUDA to do it."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1a,MIG-2b")
    script = """
from recli.worker.runtime.forking import Child, warm_up
print(*warm_up([]))
for function, *arguments in ["os:getenv", "CUDA_VISIBLE_DEVICES"], ["torch:cuda._is_in_bad_fork"]:
    with Child(function, "MIG-2b", *arguments) as child:
        child.wait(None)
        print(child.result)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["MIG-1a", "MIG-2b", "MIG-2b", "False"], done.stderr

"""The pins have wheels for every supported Python and platform. uv reads only their metadata."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).parents[1]
PYTHONS = ["3.14.0"]
PLATFORMS = [("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64")]


@pytest.fixture(scope="module")
def packages():
    """One resolution for all platforms, since one for each would be slow."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra=dev"]
    command += ["--constraints=constraints.txt", "--only-binary=:all:", "--system-certs"]
    command += [f"--python={sys.executable}", f"--python-version={PYTHONS[0]}"]
    command += ["--universal", "--format=pylock.toml"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return tomllib.loads(done.stdout)["packages"]


def without_a_wheel(packages, python, system, machine, glibc=28, macos=14):
    platforms = list(tags.mac_platforms((macos, 0), machine))
    if system == "Linux":
        names = [f"_2_{minor}" for minor in range(5, glibc + 1)] + ["1", "2010", "2014"]
        platforms = [f"manylinux{name}_{machine}" for name in names]
    major, minor, _ = map(int, python.split("."))
    usable = {
        *tags.cpython_tags((major, minor), [f"cp{major}{minor}"], platforms),
        *tags.compatible_tags((major, minor), f"cp{major}{minor}", platforms),
    }
    host = {"python_full_version": python, "python_version": f"{major}.{minor}"}
    host |= {"platform_system": system, "sys_platform": system.lower(), "platform_machine": machine}

    def fits(wheel):
        return usable & parse_wheel_filename(wheel.get("name") or wheel["url"].split("/")[-1])[3]

    return [
        package["name"]
        for package in packages
        if "marker" not in package or Marker(package["marker"]).evaluate(host)
        if not any(map(fits, package.get("wheels", ())))
    ]


@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
@pytest.mark.parametrize("python", PYTHONS)
def test_every_pin_has_a_wheel(packages, python, system, machine):
    assert without_a_wheel(packages, python, system, machine) == []


def test_what_the_launcher_refuses_really_lacks_wheels(packages):
    assert "torch" in without_a_wheel(packages, "3.14.0", "Linux", "x86_64", glibc=27)
    assert "torch" in without_a_wheel(packages, "3.14.0", "Darwin", "arm64", macos=13)
    assert "torch" in without_a_wheel(packages, "3.14.0", "Darwin", "x86_64")


def test_the_package_claims_only_those_pythons():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    claimed = SpecifierSet(project["requires-python"])
    assert list(claimed.filter(["3.13.9", *PYTHONS, "3.15.0"])) == PYTHONS

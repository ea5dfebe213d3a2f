"""What can be checked of the compose file without a Docker engine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from recli.shared.downloads.allennlp import ENVIRONMENT
from tests.support.servers import program

ROOT = Path(__file__).parents[2]
PASSWORDS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two", "S3_PASSWORD": "three"}


def resolve(variables):
    command = [program("docker-compose", "docker-compose"), "--file", ROOT / "docker/compose.yaml"]
    command += ["--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    refused = resolve({name: value for name, value in PASSWORDS.items() if name != missing})
    assert refused.returncode and missing in refused.stderr


def test_ports_stay_on_loopback_and_workers_can_scale():
    services = json.loads(resolve(PASSWORDS).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3
    assert not {"ports", "container_name"} & services["worker"].keys()


def test_one_service_builds_each_image_and_the_others_wait_for_it():
    services = json.loads(resolve(PASSWORDS).stdout)["services"]
    own = {name: s for name, s in services.items() if s["image"].startswith("recli:")}
    assert own.keys() == {"migrate", "worker", "gpu-worker", "cli"}
    for name, service in own.items():
        (builder,) = [n for n, s in own.items() if s["image"] == service["image"] and "build" in s]
        assert builder == name or builder in service["depends_on"]
        assert service["pull_policy"] == "never"


def test_the_images_have_the_pinned_versions_and_do_not_run_as_root():
    dockerfile = (ROOT / "docker/Dockerfile").read_text()
    for target in dockerfile.split("\nFROM ")[2:]:
        assert re.findall(r"^USER (\S+)", target, re.MULTILINE)[-1] == "10001"
    assert f"/conda/{ENVIRONMENT}/bin/python" in dockerfile
    allowed = re.search(r'"torch(>=\S+)"', (ROOT / "pyproject.toml").read_text())[1]
    assert f"'pytorch-cpu{allowed}'" in dockerfile
    pythons = set(re.findall(r"python=(\S+)", dockerfile))
    assert pythons == {(ROOT / ".python-version").read_text().strip()}

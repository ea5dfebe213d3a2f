"""The installed command, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
from click.testing import CliRunner

from recli.cli.main import recli as command_line

RECLI = str(Path(sys.executable).with_name("recli"))


def recli(*arguments, status=0, **options):
    done = subprocess.run(
        [RECLI, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run(*arguments, status=0):
    """In this process, which has loaded the libraries already."""
    done = CliRunner().invoke(command_line, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([RECLI, *map(str, arguments)], **(pipes | options))


def sql(statement):
    return json.loads(run("sql", statement, "--format", "json").stdout)


def mark(name):
    """An environment that every process started with it, and all of theirs, can be found by."""
    return {**os.environ, "STARTED_BY_TEST": str(name)}


def marked_processes(name):
    """Redis overwrites its environment with its title, and is found through its parent."""
    found = set()
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get("STARTED_BY_TEST") == str(name):
            found |= family(process)
    return found


def family(process):
    try:
        return {process, *process.children(recursive=True)}
    except psutil.NoSuchProcess:
        return set()


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if is_alive(process)]


def signal_all(processes, number):
    for process in processes:
        try:
            process.send_signal(number)
        except psutil.NoSuchProcess:
            continue


def pip_install(what, target):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--no-build-isolation", "--target", target, what], check=True)
    return target

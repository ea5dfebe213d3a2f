"""The API in a real Jupyter kernel, which has an event loop, threads and no main module."""

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.data import DEMO
from tests.support.processes import alive, family

SET_UP = f"""
import csv, logging, os, random, signal, sys, tempfile, warnings
import numpy as np, pandas as pd, torch

def globals_of_the_host():
    root, ours = logging.getLogger(), logging.getLogger("recli")
    return dict(
        environment=dict(os.environ), path=list(sys.path), folder=os.getcwd(),
        logging=[(log.level, list(log.handlers)) for log in (root, ours)],
        signals=[signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        threads=torch.get_num_threads(), torch=torch.get_rng_state().tolist(),
        random=(random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        others=(csv.field_size_limit(), tempfile.gettempdir(), list(warnings.filters)),
    )

os.environ["CELERY_BROKER_URL"] = "memory://"
torch.manual_seed(7)
torch.set_num_threads(2)
frame = pd.read_csv({str(DEMO)!r})[:200]
frame["label"] = frame.label.replace("no_relation", "<none>")
before = globals_of_the_host()

import recli
one, other = recli.Project("one", slots=1), recli.Project("other", slots=1)
keys = dict(graphs=["syn"], features=["glove"], trials=0, seeds=3, set=dict(hidden=16, epochs=20))
"""


class Notebook:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(cwd=str(folder))

    def run(self, code, interrupt_at=None):
        """The cell's outputs, as pairs of their kind and their text."""
        outputs = []

        def receive(message):
            nonlocal interrupt_at
            content = message["content"]
            shown = content.get("data", {})
            text = shown.get("text/html") or shown.get("text/plain") or content.get("text")
            if text or message["msg_type"] == "error":
                kind = content.get("name", message["msg_type"])
                outputs.append((kind, text or "\n".join(content["traceback"])))
                if interrupt_at and interrupt_at in outputs[-1][1]:
                    interrupt_at = None
                    self.manager.interrupt_kernel()

        self.client.execute_interactive(code, output_hook=receive, timeout=240)
        return outputs

    def value(self, code):
        *_, (kind, text) = outputs = self.run(code)
        assert kind == "execute_result", outputs
        return text


@pytest.fixture
def notebook(tmp_path):
    yield (started := Notebook(tmp_path))
    started.client.stop_channels()
    started.manager.shutdown_kernel(now=True)


def test_from_a_frame_to_predictions_with_an_interruption_and_a_second_project(notebook):
    assert notebook.run(SET_UP) == []
    kernel = psutil.Process(int(notebook.value("os.getpid()")))
    stopped = notebook.run("one.submit_grid(frame, **keys)", interrupt_at="seed 1")
    assert stopped[-1][0] == "error" and "KeyboardInterrupt" in stopped[-1][1]
    assert alive(family(kernel)) == [kernel]
    assert notebook.value("one.grid().state, len(other.grids())") == "('running', 0)"

    notebook.value(
        "beside = other.submit_grid(frame.to_dict('records'), wait=False, **keys)\nbeside"
    )
    outputs = notebook.run("grid = one.submit_grid(frame, **keys)\ngrid")
    kinds = [kind for kind, _ in outputs]
    assert kinds.count("display_data") == 1 and "update_display_data" in kinds
    assert "stderr" not in kinds and '<progress value="6" max="6">' in outputs[-2][1]
    table = outputs[-1][1]
    assert "<table>" in table and "GloVe, syntax" in table and "&lt;none&gt;" in table
    same = "beside.wait().results().test_mean.equals(grid.results().test_mean)"
    assert notebook.value(f"{same}, beside.name == grid.name") == "(True, True)"

    uses = """
grid.compare(), grid.report("report.html"), one.edges("<e1>Ada</e1> met <e2>Bo</e2>.", "syn+sem")
for weights in __import__("pathlib").Path("one").glob("artifacts/*/weights*"):
    weights.unlink()  # so that the export trains in this process
model = recli.load(grid.export("model"))
model.predict(frame[:5], explain=True).columns.tolist()
"""
    assert notebook.value(uses) == "['id', 'predicted', 'confidence', 'gold', 'explanation']"
    changed = "[name for name, now in globals_of_the_host().items() if now != before[name]]"
    assert notebook.value(changed) == "[]"
    assert alive(family(kernel)) == [kernel]

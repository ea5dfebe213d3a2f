"""Fetches what the tests would otherwise fetch on first use, while the other process waits."""

from recli.orchestrator.planning.downloads import fetch_ahead
from recli.shared.site import Site
from tests.support.cluster import fetch_programs
from tests.support.data import SMALL_BERT

if __name__ == "__main__":
    fetch_ahead(["bert", SMALL_BERT], Site.from_environment())
    fetch_programs()

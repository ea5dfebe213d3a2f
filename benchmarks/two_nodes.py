"""Runs a grid on PostgreSQL, Redis and S3, with two workers in their own network namespaces.

    sudo ./in-venv --dev python -m benchmarks.two_nodes --dataset semeval --graphs syn

It takes the flags of `submit-grid`. The namespaces have no way out, so run `recli fetch` first.
"""

import subprocess
import sys

from tests.support import network
from tests.support.cluster import Cluster, fetch_programs
from tests.support.processes import RECLI

STUDIES = """
    SELECT study_name, features, worker, count(*) AS trials,
           count(*) FILTER (WHERE t.state = 'PRUNED') AS pruned
    FROM trials t JOIN studies USING (study_id)
    JOIN recli_run ON optuna_trial_id = t.trial_id
    JOIN runs ON runs.run_id = recli_run.id JOIN jobs USING (run_id)
    GROUP BY 1, 2, 3 ORDER BY 1, 3"""


def main() -> None:
    if not network.can_isolate():
        sys.exit("Network namespaces need Linux, root and iproute2.")
    fetch_programs()
    network.enter_own_network()
    with Cluster(isolated=True) as cluster:
        cluster.add_node()
        cluster.add_node()
        for arguments in (["submit-grid", *sys.argv[1:]], ["status"], ["sql", STUDIES]):
            subprocess.run([RECLI, *arguments], check=True)


if __name__ == "__main__":
    main()

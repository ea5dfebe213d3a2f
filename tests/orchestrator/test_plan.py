import shutil

import pytest

from recli.orchestrator.analysis.published import published
from recli.orchestrator.sources.features import choose_encoding
from recli.orchestrator.sources.named import PARSER, Source
from recli.shared.errors import InputError
from tests.support.data import DEMO
from tests.support.grids import plan


def keys(planned, *kinds):
    return {job.key for job in planned.jobs if not kinds or job.kind in kinds}


def test_more_seeds_cells_or_trials_only_add_jobs():
    base = plan(trials=2)
    assert len(keys(plan(trials=2, seeds=3)) - keys(base)) == 1
    assert keys(base) < keys(plan(trials=2, graphs="chain,syn", features="glove,bert"))
    assert keys(base, "trial") < keys(plan(trials=3), "trial")


def test_the_same_work_is_the_same_grid_however_it_is_asked_for():
    assert plan(graphs="chain,syn+fully").key == plan(graphs="fully+syn,CHAIN").key
    assert plan(set={"lr": "0.01"}).key == plan(vary={"lr": ["1e-2"]}).key != plan().key


def test_another_split_trains_again_but_prepares_nothing():
    one, other = plan(features="bert"), plan(features="bert", split_seed=1)
    assert keys(one) - keys(other) == keys(one, "final")


def test_a_setting_that_is_fixed_or_varied_leaves_the_search():
    cells = plan(trials=2, set={"lr": "0.5"}, vary={"layer": ["gcn", "rgat"]}).cells
    assert [cell.varied for cell in cells] == [{"layer": "gcn"}, {"layer": "rgat"}]
    recipe = cells[0].recipe
    assert not {"lr", "layer"} & recipe.space.keys() and recipe.fixed["lr"] == 0.5


def test_starting_points_differ_and_lie_in_the_users_ranges():
    search = {"lr": {"low": 0.1, "high": 0.2}, "layer": ["gcn"], "hidden": {"low": 4, "high": 9}}
    starts = plan(trials=8, search=search).cells[0].recipe.starts
    assert {(start["lr"], start["layer"], start["hidden"]) for start in starts} == {(0.1, "gcn", 9)}
    assert len({str(start) for start in starts}) == len(starts)


def test_the_paper_preset_uses_its_settings_on_the_last_layer():
    bert, glove = plan(preset="paper", trials=None, features="bert,glove").cells
    assert [job.kind for job in bert.jobs] == ["final", "final"]
    expected = {"layer": "rgcn", "lr": 1e-4, "batch_size": 64, "dropout": 0, "schedule": "constant"}
    assert (
        bert.recipe.fixed.items() >= {**expected, "hidden": 240, "encoder_layers": "12-12"}.items()
    )
    assert glove.recipe.fixed.items() >= {**expected, "hidden": 120}.items()


def test_encoder_layers_is_an_axis_only_for_encoders():
    cells = plan(features="bert,glove", vary={"encoder_layers": ["upper", "5-12", "8"]}).cells
    assert [cell.recipe.fixed.get("encoder_layers") for cell in cells] == ["5-12", "8-8", None]


def test_the_metric_follows_the_negative_class():
    assert (plan().spec.metric, plan().spec.negative_label) == ("micro_f1", "no_relation")
    assert plan(negative_label="").spec.metric == "macro_f1"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"graphs": "sin"}, "Unknown graph 'sin'. Did you mean 'syn'"),
        ({"graphs": "syn+dm"}, "(?s)dm has no source.*parses import.*train-parser"),
        ({"set": {"bilstm": "true"}}, "bilstm is not a setting of --models gnn"),
        ({"dataset": "tacred"}, "(?s)needs a licence.*train.json"),
        ({"graphs": "sem", "srl_archive": __file__}, "not an archive of an AllenNLP"),
        ({"metric": "official_f1"}, "needs SemEval's kind of labels"),
        ({"negative_label": "no_relaton"}, "Did you mean 'no_relation'"),
        ({"features": "bert", "set": {"encoder_layers": "13"}}, "a layer from 0 to 12"),
        ({"trials": 10_000, "vary": {"hidden": list(range(1, 99))}}, "the limit is 200,000"),
    ],
)
def test_impossible_plans_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        plan(**flags)


def test_published_scores_belong_to_the_real_dataset_alone():
    assert published("semeval", "gnn", "syn", "bert", "none", {}).f1 == 0.786
    assert published("", "gnn", "syn", "bert", "none", {}).f1 is None
    assert published("semeval", "gnn", "syn", "roberta-base", "none", {}).f1 is None
    assert published("semeval", "gnn", "syn", "bert", "none", {"prune": 1}).f1 is None
    thesis = ("tacred", "pooled-gcn", "psd", "glove", "none")
    assert published(*thesis, {"self_loops": False})[:2] == (0.598, 0.592)
    assert published(*thesis, {"self_loops": False, "bilstm": True}).f1 is None


def test_the_default_grid_has_the_papers_34_cells_and_the_baselines(tmp_path):
    shutil.copy(DEMO, tmp_path / "mine.csv")
    cells = plan(dataset=str(tmp_path / "mine.csv"), graphs=None, features=None).cells
    assert [c.name for c in cells if c.graph in ("", "none")] == ["none bert", "none glove", "bow"]
    cells = cells[2:-1]
    assert len(cells) == 34
    assert all(published("semeval", "gnn", c.graph, c.features, "none", {}).f1 for c in cells)


def test_the_labeller_reuses_the_features_that_training_needs():
    plain, labelled = plan(features="bert"), plan(features="bert", graphs="sem")
    assert keys(plain, "encode") == keys(labelled, "encode")
    assert keys(plan(graphs="sem"), "edges") == keys(labelled, "edges")


def test_pruning_is_a_graph_job_that_all_runs_share():
    planned = plan(vary={"prune": ["none", "1"], "layer": ["gcn", "sgc"]})
    assert [job.prune for job in planned.jobs if job.kind == "graph"] == [None, 1]


def test_the_thesis_preset_sets_the_tree_against_each_available_graph():
    dm = Source(
        PARSER, "dm", "", choose_encoding("bert", "upper", None).model_dump(), artifact="parser-1"
    )
    cells = plan([dm], preset="thesis", graphs=None, features=None).cells
    assert [cell.name for cell in cells] == [
        f"pooled-gcn {graph} glove self_loops={loops}"
        for graph in ("syn", "sem", "dm")
        for loops in ("true", "false")
    ]
    expected = {"optimiser": "sgd", "lr": 0.3, "hidden": 200, "dropout": 0.5, "pooling_l2": 0.003}
    assert cells[0].recipe.fixed.items() >= expected.items()
    assert plan(preset="thesis", set={"optimiser": "adamw"}).cells[0].recipe.fixed["lr"] < 0.01


def test_a_setting_that_one_model_lacks_makes_no_more_cells_of_it():
    cells = plan(models="gnn,pooled-gcn", vary={"bilstm": ["false", "true"]}).cells
    assert [cell.varied for cell in cells] == [{}, {"bilstm": False}, {"bilstm": True}]


def test_masks_hide_the_mentions_from_an_encoder_too():
    planned = plan(models="pooled-gcn", features="bert", vary={"mask_entities": [False, True]})
    assert [job.features.masked for job in planned.jobs if job.kind == "encode"] == [
        False,
        False,
        True,
        True,
    ]

import pytest

from orchestrator.published import published_f1
from shared.errors import InputError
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
    assert published_f1("semeval", "gnn", "syn", "bert", "none") == 0.786
    assert published_f1("./semeval", "gnn", "syn", "bert", "none") is None
    assert published_f1("semeval", "gnn", "syn", "roberta-base", "none") is None

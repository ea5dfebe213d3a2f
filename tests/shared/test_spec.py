import pytest

from recli.shared.errors import InputError
from recli.shared.specs.grid import build_spec
from recli.shared.specs.settings import Range


def test_names_and_values_are_normalised():
    flags = {
        "graphs": "Syn+fully, fully+syn,none+chain,",
        "set": {"Self-Loops": "No", "lr": "1e-3"},
    }
    spec = build_spec({"dataset": "demo", "epochs": 4, **flags})
    assert spec.graphs == ["fully+syn", "chain"]
    assert spec.set == {"self_loops": False, "lr": 0.001, "epochs": 4}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"graphs": ","}, "graphs cannot be"),
        ({"set": {"hiden": "3"}}, "Did you mean 'hidden'"),
        ({"set": {"layer": "rgatt"}}, "Did you mean 'rgat'"),
        ({"set": {"dropout": "1"}}, "dropout cannot be '1'"),
        ({"set": {"lr": "nan"}}, "lr cannot be 'nan'"),
        ({"set": {"hidden": True}}, "hidden cannot be True"),
        ({"vary": {"hidden": ["64", "wide"]}}, "hidden cannot be 'wide'"),
        ({"set": {"lr": "1"}, "vary": {"lr": ["1", "2"]}}, "lr is given under both set and vary"),
        ({"search": {"epochs": [1, 2]}}, "epochs cannot be searched"),
        ({"search": {"lr": {"low": 1, "high": 0.1}}}, "needs low < high"),
        ({"search": {"lr": {"min": 1}}}, "cannot be read"),
        ({"seeds": 0}, "seeds cannot be 0"),
        ({"preset": "thesys"}, "Unknown preset 'thesys'"),
        ({"dataset": ""}, "Give --dataset"),
    ],
)
def test_mistakes_are_refused_with_the_cause(flags, message):
    with pytest.raises(InputError, match=message):
        build_spec({"dataset": "demo", **flags})


def test_flags_override_the_file_and_its_paths_are_relative_to_it(tmp_path):
    (tmp_path / "mine.csv").touch()
    config = tmp_path / "grid.toml"
    config.write_text(
        'dataset = "mine.csv"\ngraphs = ["syn"]\nseeds = 5\nepochs = 7\nsplit-seed = 2\n'
        "[vary]\nlayer = ['gcn', 'rgcn']\n"
        "[search]\nlr = { low = 1e-4, high = 1, log = true }\nhidden = [8, 16]\n"
    )
    spec = build_spec({"seeds": 2, "set": {"layer": "rgat", "hidden": "4"}}, config)
    assert (spec.dataset, spec.seeds, spec.split_seed) == (str(tmp_path / "mine.csv"), 2, 2)
    assert (spec.set, spec.vary) == ({"epochs": 7, "layer": "rgat", "hidden": 4}, {})
    assert spec.search == {"lr": Range(low=1e-4, high=1.0, log=True)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 3", "grid.toml: Unknown key 'seed'. Did you mean 'seeds'"),
        ("a = ", "not valid TOML"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        build_spec({"dataset": "demo"}, tmp_path / "grid.toml")

import numpy as np
import pytest

from raysearch.errors import InputError
from raysearch.search.ranges import Range
from raysearch.search.spaces import BUNDLED, candidate_of, load_space

CONTRASTIVE = "contrastive:\n  augmentations: [JM, GN]\n  corruption_rate: 0.4\n"
STAB = "stab:\n  drop_rates:\n    first_view: 0.1\n    second_view: [0.2, [0.1, 0.2, 0.3, 0.4]]\n"


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "mine.yaml"
    path.write_text(text, encoding=encoding)
    return load_space(str(path))


def test_bundled_spaces():
    sizes = {path.stem: len(load_space(path.stem).candidates) for path in BUNDLED.glob("*.yaml")}
    assert sizes == {
        "default": 4,
        "paper": 84,
        "temperature": 63,
        "stab": 10,
        "stab-layers": 10,
        "stab-table": 83,
        "stab-small": 15,
        "stab-masks": 6,
        "tcga": 105,
        "ft-transformer": 84,
        "paper-defaults": 84,
        "tcga-defaults": 105,
        "ft-transformer-defaults": 84,
        "stab-exact": 36,
    }
    assert len({candidate.key for candidate in load_space("paper").candidates}) == 84


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_space(tmp_path, encoding):
    text = "contrastive:\n  augmentations: [DO, GN + JM, JM+GN]\n  corruption_rate: [1, random, [0.1, 0.3]]\n"
    space = load(tmp_path, text + "  learning_rate: 3e-4\n" + STAB, encoding)
    assert [candidate.label for candidate in space.candidates] == [
        *(f"{names} {rate}" for names in ("DO", "JM+GN") for rate in ("1", "random", "0.1|0.3")),
        "STab gaussian 0.1/0.2",
        "STab gaussian 0.1/0.1,0.2,0.3,0.4",
    ]
    assert space.candidates[0].learning_rate == 0.0003


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONTRASTIVE + "  temprature: 1\n", "contrastive.temprature: unknown name. Did you mean 'temperature'?"),
        (CONTRASTIVE.replace("contrastive", "contrastiv"), "contrastiv: unknown name. Did you mean 'contrastive'?"),
        (
            CONTRASTIVE.replace("0.4", "[0.4, 40]"),
            "contrastive.corruption_rate: Input should be less than or equal to 1",
        ),
        (CONTRASTIVE.replace("0.4", "yes"), "contrastive.corruption_rate: Input should be a valid number"),
        (CONTRASTIVE.replace("0.4", "[]"), "contrastive.corruption_rate: has no value"),
        (CONTRASTIVE.replace("GN", "GM"), "contrastive.augmentations: GM: unknown name. Choose from DO, GN"),
        (CONTRASTIVE + "  temperature: 0\n", "contrastive.temperature: Input should be greater than 0 (got 0)"),
        (CONTRASTIVE + "  temperature: .nan\n", "contrastive.temperature: Input should be a finite number"),
        (CONTRASTIVE + "  uniformity_t: 1\n" + STAB, "uniformity_t: needs one value for the whole space"),
        (CONTRASTIVE + "  learning_rate: 1..0e-3\n", "contrastive.learning_rate: Input should be a valid number"),
        (CONTRASTIVE + "  pairs: all\n", "contrastive.pairs: expected true or false"),
        (CONTRASTIVE + "  corruption_rate: 0.2\n", "corruption_rate: appears twice"),
        (CONTRASTIVE + f"  width: {list(range(8, 108))}\n  patience: {list(range(1, 99))}\n", "19,600 candidates"),
        ("contrastive:\n  augmentations: JM\n", "contrastive.corruption_rate: Field required"),
        (STAB.replace("0.1\n", "1\n"), "stab.drop_rates: Input should be less than 1"),
        (STAB + "  depth: 3\n", "stab.drop_rates: give one drop rate, or one for each of the 3 layers"),
        (STAB.replace("first_view", "first"), "stab.drop_rates.first: unknown name. Did you mean 'first_view'?"),
        ("stab:\n  drop_rates: [0.1, 0.2]\n", "stab.drop_rates: expected `first_view:`"),
        (CONTRASTIVE + "  temperature: {uniform: [0.1, 1]}\n", "temperature: only the optuna searcher"),
        (CONTRASTIVE + "  temperature: {normal: [0.1, 1]}\n", "temperature: write a range as {uniform:"),
        (CONTRASTIVE + "  temperature: {uniform: [1, 0.1]}\n", "first end must be below its second"),
        (CONTRASTIVE + "  temperature: {log_uniform: [0, 1]}\n", "needs ends above 0"),
        (CONTRASTIVE + "  temperature: [2, {uniform: [0.1, 1]}]\n", "or one range, not both"),
        (CONTRASTIVE + "  depth: {uniform: [1, 3]}\n", "contrastive.depth: takes no range"),
        (CONTRASTIVE.replace("0.4", "{uniform: [0.5, 2]}"), "corruption_rate: Input should be less than or equal to 1"),
        (STAB.replace("0.1\n", "{uniform: [0, 0.1]}\n"), "second_view: beside a range, give one rate"),
        (CONTRASTIVE + "scores: spread\n", "scores: spread: unknown name. Is it your own?"),
        ("stab:\n", "stab: expected fields"),
        ("", "top level"),
        ("stab: [", "is not valid YAML"),
    ],
)
def test_a_mistake_names_the_file_and_the_field(tmp_path, text, message):
    with pytest.raises(InputError) as caught:
        load(tmp_path, text)
    assert str(caught.value).startswith(str(tmp_path / "mine.yaml"))
    assert message in str(caught.value)


def test_an_unknown_name_lists_the_bundled_spaces():
    with pytest.raises(InputError, match=r"'papers' is neither a file nor one of .*paper"):
        load_space("papers")


def test_gaussian_noise_is_left_out_without_a_numeric_column(tmp_path):
    assert len(load_space("paper").for_table(has_numeric=False).candidates) == (5 + 10) * 4
    with pytest.raises(InputError, match="needs a numeric column"):
        load(tmp_path, CONTRASTIVE.replace("JM, ", "")).for_table(has_numeric=False)


def test_a_dict_and_inline_text_give_the_space_of_the_file(tmp_path):
    written = {"contrastive": {"augmentations": ("JM", "GN"), "corruption_rate": np.array([0.4])}}
    inline = "{contrastive: {augmentations: [JM, GN], corruption_rate: 0.4}}"
    assert load_space(written).candidates == load_space(inline).candidates == load(tmp_path, CONTRASTIVE).candidates
    with pytest.raises(InputError, match=r"the space: vime\.widht: unknown name"):
        load_space({"vime": {"widht": range(8, 10)}})
    with pytest.raises(InputError, match="not a value, a range or a registered extension"):
        load_space({"vime": {"width": print}})


def test_tunes_distributions_are_ranges():
    from ray import tune

    fields = {"swap_rate": tune.uniform(0.1, 0.5), "width": tune.lograndint(8, 65), "depth": tune.choice([1, 2])}
    space = load_space({"vime": fields}, ranges=True)
    assert space.ranges == {"vime.swap_rate": Range(0.1, 0.5), "vime.width": Range(8, 64, log=True)}
    assert {each.depth for each in space.candidates} == {1, 2}
    assert list(space.replace(width=16).ranges) == ["vime.swap_rate"]
    with pytest.raises(InputError, match="not a value, a range"):
        load_space({"vime": {"swap_rate": tune.quniform(0.1, 0.5, 0.1)}}, ranges=True)


def test_a_flat_config_is_one_candidate():
    for name in ("temperature", "stab-layers", "stab-table"):
        assert all(candidate_of(each.to_json()) == each for each in load_space(name).candidates)
    assert (
        candidate_of({"method": "contrastive", "augmentations": "GN+JM", "corruption_rate": 0.3}).label == "JM+GN 0.3"
    )
    assert candidate_of({"method": "stab", "drop_rates": (0.2, 0.1)}).label == "STab gaussian 0.1/0.2"
    with pytest.raises(InputError, match="method: is missing"):
        candidate_of({"width": 8})

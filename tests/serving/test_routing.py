"""The routing file, the split, and the table between launcher and router."""

from collections import Counter
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afmgraph.errors import InputError
from afmgraph.serving.routing import Variant, shadows, split
from afmgraph.serving.routing_file import read_routing
from afmgraph.serving.table import Table, current_variants
from serving.toys import toy_bundle

KEYS = [f"sample {number}" for number in range(4000)]


def weighted(**weights):
    return [Variant(name, "1", "y", "y", weight) for name, weight in weights.items()]


@pytest.mark.parametrize("keys", [KEYS, len(KEYS) * [""]])
def test_traffic_follows_the_weights(keys):
    counts = Counter(split(weighted(a=6, b=3, c=1, d=0), key).name for key in keys)
    shares = {name: count / len(keys) for name, count in counts.items()}
    assert shares == pytest.approx({"a": 0.6, "b": 0.3, "c": 0.1}, abs=0.045)


def test_a_raised_weight_moves_keys_only_to_its_variant():
    before, after = weighted(a=5, b=4, c=1), weighted(c=3, b=4, a=5)
    moves = {(split(before, key).name, split(after, key).name) for key in KEYS}
    assert {new for old, new in moves if old != new} == {"c"}


def test_a_shadow_gets_its_share_of_the_others_requests():
    live, candidate = weighted(a=1)[0], Variant("b", "1", "z", "z", weight=1, shadow=0.25)
    assert sum(len(shadows([live, candidate], live)) for _ in KEYS) == pytest.approx(1000, abs=160)
    assert not any(shadows([live, candidate], candidate) for _ in KEYS)


def test_a_file_from_windows_names_orders_and_bundles(tmp_path):
    version = toy_bundle(tmp_path / "Zoë's")
    text = """[variants.z]\nweight = 3\n[variants.old]\norder = "y"
        [variants.mine]\nbundle = "Zoë's"\nweight = 1.0\nshadow = 1"""
    (tmp_path / "r.toml").write_text(text, "utf-8-sig", newline="\r\n")
    routing = read_routing(tmp_path / "r.toml")
    assert [variant.order for variant in routing.variants] == ["z", "y", "random"]
    assert routing.variants[2] == ("mine", version, "random", "Zoë's/random", 1, 1)
    assert len(routing.bundles) == 2
    assert str(routing) == "z 75%, old, mine 25% (shadows 100%)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "variants: Field required"),
        ("[variants.y]\nshadow = 1", "no variant takes requests"),
        ("[variants.y]\nweight = 0,5", "not a routing file.*line 2"),
        ("[variants.y]\nweight = -1", "variants.y.weight"),
        ("[variants.y]\nweight = nan", "variants.y.weight"),
        ("[variants.y]\nweight = true", "variants.y.weight"),
        ("[variants.y]\nwieght = 1", "variants.y.wieght"),
        ("[variants.y]\nweight = 1\nshadow = 50", "variants.y.shadow"),
        ('[variants."a\\n"]\nweight = 1', "should match pattern"),
        ("[variants.Y]\nweight = 1", "no order 'Y'"),
        ("[variants.z]\nweight = 1\nbundle = 'toy'", "no order 'z'"),
        ("[variants.a]\nweight = 1\nbundle = 'absent'", "variant a: .* is not a model"),
        ("format_version = 2\nnew = 1", "later release"),
        pytest.param("#" * 10**5, "larger than 64 KiB", id="huge"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    toy_bundle(tmp_path / "toy")
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)r.toml.*{message}"):
        read_routing(tmp_path / "r.toml")


@given(place=st.integers(0, 60), insert=st.binary(max_size=4))
def test_a_damaged_file_is_usable_or_refused(tmp_path_factory, place, insert):
    good = b"[variants.y]\nweight = 1\n[variants.z]\nshadow = 0.5\norder = 'z'\n"
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_bytes(good[:place] + insert + good[place + 1 :])
    with suppress(InputError):
        assert split(read_routing(path).variants, "key").weight > 0


def test_a_version_is_in_use_until_its_last_request_ends(tmp_path):
    old, new = Variant("a", "old", "y", "y", 1), Variant("a", "new", "y", "y", 1)
    with closing(Table(tmp_path / "table")) as table:
        table.publish([old])
        with current_variants(tmp_path / "table") as early:
            table.publish([new])
            with current_variants(tmp_path / "table") as late:
                assert (early, late) == ([old], [new])
            assert table.versions_in_use() == {"old", "new"}
        assert table.versions_in_use() == {"new"}

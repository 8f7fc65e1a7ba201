import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, contents, date, learnt, orders
from warpwood.io.archive import load_archive, save_archive


@pytest.fixture
def file(tmp_path):
    learnt(2, tmp_path)
    return tmp_path / "2030-01-01.period"


def test_another_models_history_is_refused(file):
    with pytest.raises(
        ww.InputError, match=r"2030-01-01\.period belongs to the history of another"
    ):
        ww.Monitor(forest_of(split(0, 0.0, leaf(), leaf())), file.parent)


def test_any_damage_to_a_file_is_named_or_harmless(file):
    sound, expected = file.read_bytes(), learnt(2).check(orders(2), date(2)).columns
    cut = [sound[:size] for size in range(0, len(sound), 197)]
    flipped = [
        sound[:at] + bytes([sound[at] ^ 64]) + sound[at + 1 :] for at in range(0, len(sound), 61)
    ]
    refusals = []
    for content in [*cut, *flipped]:
        file.write_bytes(content)
        try:
            assert ww.Monitor(FOREST, file.parent).check(orders(2), date(2)).columns == expected
        except ww.InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 0.8 * len([*cut, *flipped])
    assert all(file.name in message for message in refusals)


@pytest.mark.parametrize(
    ("version", "metadata", "arrays", "message"),
    [
        (3, {}, {}, "newer warpwood"),
        (2, {"n_rows": 0}, {}, "is damaged: its description"),
        (2, {"mean": []}, {}, "is damaged: its description"),
        (2, {"unseen": [[99, 1, {}]]}, {}, "is damaged: its list of unseen"),
        (2, {"name": "other"}, {}, "must be called other.period"),
        (2, {}, {"columns": np.zeros((3, 2), np.int64)}, "is damaged: its columns"),
        (2, {}, {"leaves": np.zeros(9, np.uint8)}, "counts of period 2030-01-01 are damaged"),
    ],
)
def test_an_inconsistent_file_is_refused(file, version, metadata, arrays, message):
    sound = load_archive(file, "period", 2)
    save_archive(file, "period", version, sound.metadata | metadata, sound.arrays | arrays)
    with pytest.raises(ww.InputError, match=message):
        ww.Monitor(FOREST, file.parent).check(orders(2), date(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.check(np.empty((0, 6)), date(1)), "holds no rows"),
        (lambda m: m.record(iter([]), date(1)), "holds no rows"),
        (lambda m: m.check(np.zeros((5, 2)), date(1)), "has 2 columns"),
        (lambda m: m.check(orders(0), None), "period must be a date"),
        (lambda m: m.check(orders(0), " "), "period must be a date"),
        (lambda m: m.check(orders(0), "x" * 300), "too long"),
        (lambda m: m.check(orders(0), "01/02/2030"), "day or the month is first.*--date-format"),
        (lambda m: m.check(orders(0), "47848"), "several ways.*--date-format"),
        (lambda m: m.check(orders(0), "2029-12-31"), "no period to judge 2029-12-31 against"),
        (lambda m: m.check(orders(5), date(5), np.zeros(399)), "399 labels, but X has 400 rows"),
        (lambda m: m.check(orders(5), date(5), np.zeros((400, 2))), "needs 1 label"),
        (lambda m: m.check(orders(5), date(5), ["much"] * 400), "'much', but the model's labels"),
        (lambda m: m.check(orders(5), date(5), "label"), "has no column 'label'"),
        (lambda m: m.outcomes(orders(5), np.zeros(400), date(5)), "no period '2030-01-06'"),
        (lambda m: m.outcomes(orders(1), [None] * 400, date(1)), "no row of the period"),
        (lambda m: m.accept("2031-01-01"), "no period '2031-01-01'. Its latest are"),
        (lambda m: ww.Monitor(FOREST, ignore=["prise"]), "cannot ignore 'prise'"),
    ],
)
def test_a_bad_call_changes_nothing(file, call, message):
    before = contents(file.parent)
    with pytest.raises(ww.InputError, match=message):
        call(ww.Monitor(FOREST, file.parent))
    assert contents(file.parent) == before


def test_a_file_is_not_a_history(file):
    with pytest.raises(ww.InputError, match="as a history folder"):
        ww.Monitor(FOREST, file)


def test_a_period_after_only_alarmed_ones_cannot_pass():
    monitor = ww.Monitor(FOREST)
    assert monitor.check(orders(0) | {"city": ["Bern"] * 400}, date(0)).alarms
    with pytest.raises(ww.InputError, match="all before it alarmed, up to 2030-01-01"):
        monitor.check(orders(1), date(1))


def test_a_damaged_file_of_outcomes_is_named(tmp_path):
    ww.Monitor(FOREST, tmp_path).record(orders(0), date(0), "price")
    (file,) = tmp_path.glob("*.outcomes")
    sound = load_archive(file, "outcomes", 1)
    save_archive(file, "outcomes", 1, sound.metadata | {"sums": ["1/0"] * 7}, sound.arrays)
    with pytest.raises(ww.InputError, match=f"{file.name} is damaged"):
        ww.Monitor(FOREST, tmp_path)

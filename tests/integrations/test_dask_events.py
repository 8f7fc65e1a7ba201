"""Event features on a cluster equal one machine's."""

import pandas as pd
import pytest

import warpwood as ww
from tests.graphs.features.definition import COLUMNS, OPTIONS, sample

dd = pytest.importorskip("dask.dataframe")
event_features = ww.integrations.dask.event_features


def test_on_a_local_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    frame = pd.DataFrame(sample(200, nodes=12), index=range(1000, 1200))
    found = event_features(dd.from_pandas(frame, 3), *COLUMNS, **OPTIONS, engine="numpy")
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "n_workers": 2}
    with distributed.Client(**options, threads_per_worker=1, local_directory=tmp_path):
        computed = found.compute()
    expected = ww.event_features(frame, *COLUMNS, **OPTIONS, engine="numpy").to_pandas()
    pd.testing.assert_frame_equal(computed, expected, check_exact=True)
    assert found.known_divisions


def test_text_ids_dates_and_empty_partitions():
    frame = pd.DataFrame(sample(40)).astype({"a": str})
    frame["t"] = pd.to_datetime(frame["t"], unit="D")
    events = dd.from_pandas(frame, 8).query("index >= 10")
    options = {"windows": ["3d"], "bipartite": True, "engine": "numpy"}
    found = event_features(events, *COLUMNS, **options).compute(scheduler="synchronous")
    expected = ww.event_features(frame[10:], *COLUMNS, **options).to_pandas()
    pd.testing.assert_frame_equal(found, expected)


def test_bad_input_names_its_place():
    frame = pd.DataFrame(sample(40))
    with pytest.raises(ww.InputError, match="must be a Dask data frame"):
        event_features(frame, *COLUMNS)
    with pytest.raises(ww.InputError, match="no column 'when'"):
        event_features(dd.from_pandas(frame, 2), "a", "b", "when")
    frame.loc[23, "t"] = None
    with pytest.raises(ww.InputError, match=r"chunk 1 .* row 3: column 't' holds nothing"):
        event_features(dd.from_pandas(frame, 2), *COLUMNS).compute(scheduler="synchronous")

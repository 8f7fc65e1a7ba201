"""Build gradient histograms of any set of rows, from bins that stay with the engine."""

from dataclasses import replace
from typing import Any

from warpwood import arrays, device, scalars
from warpwood.errors import InputError
from warpwood.histograms import fixed_point
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.fixed_point import Scale
from warpwood.histograms.histogram import Contents, Histogram
from warpwood.histograms.layout import MAX_BINS, BinLayout
from warpwood.histograms.partition import OPERATION as PARTITION
from warpwood.histograms.partition import Rule
from warpwood.histograms.row_lists import Lineage, RowSet, read_rows
from warpwood.runtime import cuda

# A builder chooses once, and is used again and again: its work is this many passes over the bins.
EXPECTED_PASSES = 16
OPERATION = device.Operation(__name__, small=150_000, gpu_from=EXPECTED_PASSES * 2_000_000)


class HistogramBuilder:
    """Holds binned rows and their gradients, and builds histograms of subsets of the rows.

    `binned` is (n_rows, n_features), uint8 or uint16, in any memory order; the builder keeps a
    copy. `n_bins` is one number, or one per feature. `hessians=None` means 1 for every row.
    `scale` fixes the fixed-point scale, so that histograms of different builders can be combined.
    Every engine and thread count gives the same bits.
    """

    def __init__(
        self,
        binned: object,
        gradients: object,
        hessians: object = None,
        *,
        n_bins: object = 256,
        scale: Scale | tuple[float, float | None] | None = None,
        engine: str | None = None,
    ) -> None:
        matrix = arrays.integer_array(binned, "binned", ndim=2)
        self.n_rows: int = matrix.shape[0]
        self.n_features: int = matrix.shape[1]
        if self.n_features == 0 or self.n_rows > arrays.INT32_MAX:
            raise InputError(
                f"binned has shape {matrix.shape}, but needs at least one feature "
                f"and at most {arrays.INT32_MAX:,} rows"
            )
        self._layout = BinLayout.read(n_bins, self.n_features)
        self._on_device = arrays.on_device(matrix)
        self._fixed_scale = None if scale is None else fixed_point.read_scale(scale)

        def load(chosen: device.Engine) -> None:
            self.engine = chosen
            OPERATION.module(chosen)  # once loaded, it is what auto prefers
            self._bins = BinMatrix(matrix, self._layout, device=chosen == "cuda")
            self.set_gradients(gradients, hessians)

        OPERATION.run(engine, matrix.size * EXPECTED_PASSES, load, on_device=self._on_device)

    @property
    def scale(self) -> Scale:
        """The scale of the histograms that `build` gives now."""
        return self._gradients.scale

    def set_gradients(
        self,
        gradients: object,
        hessians: object = None,
        *,
        scale: Scale | tuple[float, float | None] | None = None,
    ) -> None:
        """Replace the gradients and hessians. Histograms built so far keep their values.

        A `scale` given here or to the constructor holds until another is given.
        """
        self._check_device()
        fixed = self._fixed_scale if scale is None else fixed_point.read_scale(scale)
        columns = fixed_point.read_columns(gradients, hessians)
        arrays.check_length(columns[0], "gradients", self.n_rows, "row of binned")
        self._gradients = fixed_point.quantise(columns, fixed, self.engine)
        self._fixed_scale = fixed

    def build(
        self, rows: object = None, *, features: object = None, n_folds: int | None = None
    ) -> Histogram:
        """The histogram of `rows`, which are distinct and in any order; None means all.

        Features that `features` leaves out are zero. Row i belongs to fold `i % n_folds`.
        """
        checked, lineage = self._read_rows(rows)
        layout = self._layout if features is None else self._layout.select(features)
        if n_folds is not None:
            n_folds = scalars.integer(n_folds, "n_folds", low=1)
            layout.check_size(n_folds)
        held = self._gradients  # read once: another thread may replace it
        engine = OPERATION.module(self.engine)
        cells = engine.build(self._bins, held.values, checked, layout, n_folds or 1)
        n_terms = self.n_rows if checked is None else len(checked)
        contents = Contents(
            layout, n_folds, held.scale, n_terms, held.magnitude, held.token, lineage
        )
        return Histogram(cells, contents, self.engine, self._on_device)

    def partition(
        self,
        rows: object,
        feature: int,
        bin: int,
        *,
        missing_bin: int | None = None,
        missing_left: bool = False,
    ) -> tuple[RowSet, RowSet]:
        """Split `rows` (None means all) into those whose `feature` is at most `bin`, and the rest.

        Both sides keep their order. Rows in `missing_bin` go left only if `missing_left`.
        """
        feature = scalars.integer(feature, "feature", high=self.n_features - 1)
        bin = scalars.integer(bin, "bin", high=int(self._layout.n_bins[feature]) - 1)
        if missing_bin is not None:
            missing_bin = scalars.integer(missing_bin, "missing_bin", high=MAX_BINS - 1)
        return self._partition(rows, Rule.of(feature, bin, missing_bin, missing_left))

    def _partition(
        self, rows: object, rule: Rule, n_left: int | None = None
    ) -> tuple[RowSet, RowSet]:
        """A caller that knows `n_left` from a histogram saves waiting for the GPU to count it."""
        checked, lineage = self._read_rows(rows)
        engine = PARTITION.module(self.engine)
        ordered, counted = engine.partition(self._bins, checked, rule)
        arrays.frozen(ordered)
        n_left = int(counted) if n_left is None else n_left
        left, right = object(), object()

        def side(part: slice, own: object, sibling: object) -> RowSet:
            family = Lineage(own, lineage.own, sibling)
            return RowSet(ordered[part], self.n_rows, family, on_device=self._on_device)

        return side(slice(n_left), left, right), side(slice(n_left, None), right, left)

    def _check_device(self) -> None:
        if self.engine == "cuda":
            cuda.check_current_device(self._bins.by_row, "the builder")

    def _read_rows(self, rows: object) -> tuple[arrays.Array | None, Lineage]:
        self._check_device()
        return read_rows(rows, self.n_rows, device=self.engine == "cuda")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_bins": arrays.to_host(self._bins.by_row)[:, : self.n_features],
            "_gradients": replace(self._gradients, values=arrays.to_host(self._gradients.values)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        device.require(self.engine)
        on_gpu = self.engine == "cuda"
        values = arrays.placed(self._gradients.values, device=on_gpu)
        self._gradients = replace(self._gradients, values=values)
        self._bins = BinMatrix(state["_bins"], self._layout, device=on_gpu)

    def __repr__(self) -> str:
        size = f"{self.n_rows:,} rows x {self.n_features:,} features"
        return f"<HistogramBuilder of {size}, engine {self.engine}>"

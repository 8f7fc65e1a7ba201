"""Build gradient histograms of any set of rows, from bins that stay with the engine."""

from warpwood import arrays, device
from warpwood.errors import InputError
from warpwood.histograms import fixed_point
from warpwood.histograms.bin_matrix import BinMatrix
from warpwood.histograms.builder.core import EXPECTED_PASSES, OPERATION
from warpwood.histograms.builder.many import ManyNodes
from warpwood.histograms.fixed_point import Scale
from warpwood.histograms.histogram import Histogram
from warpwood.histograms.layout import BinLayout
from warpwood.histograms.partition.rules import read_missing_bin, read_rule
from warpwood.histograms.row_lists import RowSet
from warpwood.runtime import cuda
from warpwood.runtime.costs import Call


class HistogramBuilder(ManyNodes):
    """Holds binned rows and their gradients, and builds histograms of subsets of the rows.

    Every engine and thread count gives the same bits.

    Parameters
    ----------
    binned : array of int, shape (n_rows, n_features)
        Each value's bin, in any memory order. The builder keeps a copy.
    gradients : array of float, shape (n_rows,)
        Finite numbers.
    hessians : array of float, shape (n_rows,), optional
        None means 1 for every row, and is faster.
    n_bins : int or array of int
        The number of bins of all features, or of each.
    scale : Scale or (float, float), optional
        Fixes the fixed-point scale, so that histograms of different builders can be combined.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Chosen once, except that `auto` moves a much used builder from NumPy to Numba.

    Examples
    --------
    >>> builder = ww.HistogramBuilder([[0, 1], [1, 1]], [0.5, 2.0], n_bins=2)
    >>> builder.build().sum_gradients.tolist()
    [[0.5, 2.0], [0.0, 2.5]]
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
        self.n_rows, self.n_features = matrix.shape
        if self.n_features == 0 or self.n_rows > arrays.INT32_MAX:
            raise InputError(
                f"binned has shape {matrix.shape}, but needs at least one feature "
                f"and at most {arrays.INT32_MAX:,} rows"
            )
        self._layout = BinLayout.read(n_bins, self.n_features)
        self._on_device = arrays.on_device(matrix)
        self._is_auto = device.named_engine(engine) is None
        self._fixed_scale = None if scale is None else fixed_point.read_scale(scale)

        def load(chosen: device.Engine) -> None:
            self.engine = chosen
            OPERATION.module(chosen)  # once loaded, it is what auto prefers
            self._bins = BinMatrix(matrix, self._layout, device=chosen == "cuda")
            self.set_gradients(gradients, hessians)

        work, call = matrix.size * EXPECTED_PASSES, Call(matrix.nbytes + 16 * self.n_rows)
        OPERATION.run(engine, work, load, on_device=self._on_device, call=call)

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

        Parameters
        ----------
        gradients, hessians : array of float, shape (n_rows,)
            As for the constructor.
        scale : Scale or (float, float), optional
            One given here or to the constructor holds until another is given.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1]], [1.0, 1.0], n_bins=2)
        >>> builder.set_gradients([3.0, -1.0], [0.5, 0.25])
        >>> builder.build().sum_hessians
        array([[0.5 , 0.25]])
        """
        self._check_device()
        fixed = self._fixed_scale if scale is None else fixed_point.read_scale(scale)
        columns = fixed_point.read_columns(gradients, hessians)
        arrays.check_length(columns[0], "gradients", self.n_rows, "row of binned")
        quantised = fixed_point.quantise(columns, fixed, self.engine)
        if self.engine == "cuda":
            cuda.synchronize()  # the next reader may be on another stream
        self._gradients, self._fixed_scale = quantised, fixed

    def build(
        self, rows: object = None, *, features: object = None, n_folds: int | None = None
    ) -> Histogram:
        """Build the histogram of a set of rows.

        Parameters
        ----------
        rows : RowSet or array of int, optional
            Distinct rows, in any order. None means all.
        features : array of int, optional
            The features to fill in. The others are zero.
        n_folds : int, optional
            Keep sums for each fold apart. Row i belongs to fold `i % n_folds`.

        Returns
        -------
        Histogram
            Sums and counts for each feature and bin.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[0], [1], [1]], [1.0, 2.0, 4.0], n_bins=2)
        >>> builder.build([0, 2]).sum_gradients
        array([[1., 4.]])
        """
        return self._build([self._read_rows(rows)], *self._read_shape(features, n_folds))[0]

    def partition(
        self,
        rows: object,
        feature: int,
        bin: int,
        *,
        missing_bin: int | None = None,
        missing_left: bool = False,
    ) -> tuple[RowSet, RowSet]:
        """Split rows into those whose `feature` is at most `bin`, and the rest.

        Parameters
        ----------
        rows : RowSet or array of int or None
            Distinct rows, in any order. None means all.
        feature, bin : int
            The feature to test, and its last bin that goes left.
        missing_bin : int, optional
            The bin of missing values.
        missing_left : bool
            Whether rows in `missing_bin` go left.

        Returns
        -------
        left, right : RowSet
            Read-only row numbers in their given order, which work like int32 arrays. The builder
            takes them back without checking or moving them.

        Examples
        --------
        >>> builder = ww.HistogramBuilder([[2], [0], [1]], np.ones(3))
        >>> [side.tolist() for side in builder.partition(None, feature=0, bin=1)]
        [[1, 2], [0]]
        """
        split = (feature, bin, missing_left)
        rule = read_rule(split, "the split", self._layout, read_missing_bin(missing_bin))
        return self._partition([self._read_rows(rows)], [rule])[0]

    def __repr__(self) -> str:
        size = f"{self.n_rows:,} rows x {self.n_features:,} features"
        return f"<HistogramBuilder of {size}, engine {self.engine}>"

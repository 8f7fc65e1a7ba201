"""What the kernels that include advance.cuh need from the host."""

from warpwood.arrays import Array
from warpwood.errors import InputError
from warpwood.graphs.csr import Csr
from warpwood.runtime import cuda


def node_bits(successors: Csr) -> int:
    """The low bits of a tally, which count nodes. The others count edges."""
    bits = successors.n_nodes.bit_length()
    if bits + successors.n_entries.bit_length() > 64:
        raise InputError("this graph is too large for a GPU search; pass engine='numba'")
    return bits


def new_queues(successors: Csr) -> Array:
    return cuda.cupy().empty(4 * successors.n_nodes, dtype=successors.indptr.dtype)

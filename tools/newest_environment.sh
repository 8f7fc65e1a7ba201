#!/usr/bin/env bash
# Make FOLDER an environment of the newest libraries, on the first VERSION of Python that has them.
# Usage: newest_environment.sh FOLDER VERSION...
set -euo pipefail
folder=$1
shift

create() {
    rm -rf "$folder"
    if "python$1" -c '' 2>/dev/null; then
        "python$1" -m venv "$folder"
    elif command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "python=$1" pip
    else
        echo "There is no python$1 on the PATH, and no micromamba to install it with." >&2
        return 1
    fi
}

pip() {
    "$folder/bin/python" -m pip --quiet "$@"
}

# The extra names xgboost-cpu, whose releases lag behind the xgboost that users install. Both fill
# the same folder, so one goes before the other comes. Its NCCL is only for training on GPUs.
upgrade() {
    pip install --upgrade --upgrade-strategy eager --only-binary :all: --editable ".[test-cpu]" &&
        pip uninstall --yes xgboost-cpu xgboost &&
        pip install --no-deps --only-binary :all: xgboost
}

if [[ -x $folder/bin/python ]] && upgrade; then
    exit
fi
for version; do
    if create "$version" && upgrade; then
        exit
    fi
done
echo "The libraries could not be installed on any of Python $*." >&2
echo "Install one of those, or micromamba, and run this again." >&2
exit 1

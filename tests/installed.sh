#!/usr/bin/env bash
# installed.sh PYTHON SOURCE: install a wheel or a git URL in a new environment, and run the demo far from the checkout.
# The new environment borrows PYTHON's dependencies, which would take minutes to install again.
set -euo pipefail
python=$1 source=$2

folder=$(mktemp -d /tmp/raysearch.XXXXXX) # short, since Ray's sockets go there
trap 'rm -rf "$folder"' EXIT
packages='import sysconfig; print(sysconfig.get_path("purelib"))'

"$python" -m venv --without-pip "$folder/env"
"$python" -m pip --python "$folder/env/bin/python" install --quiet --no-deps "$source"
# Python does not follow the .pth files in a borrowed folder, so an editable install there stays out of sight.
"$python" -c "$packages" >"$("$folder/env/bin/python" -c "$packages")/dependencies.pth"

spaces=$(ls "$(dirname "$0")/../raysearch/search_spaces")
cd "$folder"
unset PYTHONPATH
export TMPDIR=$folder RAY_worker_niceness=0 # or its workers would wait for the tests that run beside it
env/bin/python - $spaces <<'PYTHON'
import sys
from pathlib import Path

import raysearch
from raysearch.search.spaces import load_space

assert Path(raysearch.__file__).is_relative_to(sys.prefix), raysearch.__file__
for file in sys.argv[1:]:
    load_space(Path(file).stem)
PYTHON
env/bin/raysearch demo --local --max-steps 3 --no-mlflow
test -s runs/demo/report.html
test -s runs/demo/embeddings.parquet
test -s runs/demo/predictions.csv

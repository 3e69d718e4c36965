#!/bin/bash
# Installs raysearch into ~/raysearch-venv on a node of a cluster. The cluster files run it at `ray up`:
#
#     install.sh head [PACKAGE...]      builds one wheel from the upload, and records the versions that it got
#     install.sh worker [PACKAGE...]    installs that wheel, with those versions
#
# Ray copies this folder, and so the head's `built`, from the head to each worker.
set -euo pipefail

role=$1
shift
venv=~/raysearch-venv
upload=~/raysearch-upload
built=$(dirname "$0")/built
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
pip() { "$venv/bin/python" -m pip --disable-pip-version-check "$@"; }

# Ray refuses a worker whose Python differs from the head's, even by a patch release.
if [ "$role" = head ]; then python=$(cat "$upload/.python-version"); else python=$(cat "$built/python.txt"); fi
if ! { "$venv/bin/python" --version | grep -qwF "$python" && pip --version; } > /dev/null 2>&1; then
    # A system's own Python is often older. uv finds the right one, or downloads it.
    python3 -m venv "$scratch/uv"
    "$scratch/uv/bin/pip" --disable-pip-version-check install --quiet uv
    "$scratch/uv/bin/uv" venv --quiet --clear --seed --python "$python" "$venv"
fi
# Ray and raysearch look for `ray` and `python` in a login shell.
grep -qs raysearch-venv ~/.bashrc || echo 'export PATH=~/raysearch-venv/bin:$PATH' >> ~/.bashrc

if [ "$role" = head ]; then
    source=$scratch/source
    cp -R "$upload/." "$source"
    # Ray's rsync never deletes. Emptied now, the folder will hold no module that the next upload lacks.
    find "$upload/raysearch" -mindepth 1 -delete
    rm -rf "$built"
    pip wheel --quiet --no-deps --wheel-dir "$built" "$source"
    # A worker may still hold the wheel of an earlier version.
    basename "$built"/*.whl > "$built/wheel.txt"
    constraints=$upload/constraints.txt
else
    constraints=$built/versions.txt
fi

wheel=$built/$(cat "$built/wheel.txt")
# The code changes while its version number stays.
pip install --quiet --force-reinstall --no-deps "$wheel"
pip install --quiet --constraint "$constraints" "$wheel" "$@"

if [ "$role" = head ]; then
    # Without a build's label, such as torch's +cpu, which PyPI does not have.
    pip list --format=freeze --exclude raysearch | sed 's/+.*//' > "$built/versions.txt"
    "$venv/bin/python" --version | cut -d ' ' -f 2 > "$built/python.txt"
fi

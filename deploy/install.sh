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
pip() { "$venv/bin/python" -m pip --disable-pip-version-check "$@"; }

pip --version > /dev/null 2>&1 || python3 -m venv "$venv"
# Ray and raysearch look for `ray` and `python` in a login shell.
grep -qs raysearch-venv ~/.bashrc || echo 'export PATH=~/raysearch-venv/bin:$PATH' >> ~/.bashrc

if [ "$role" = head ]; then
    source=$(mktemp -d)
    trap 'rm -rf "$source"' EXIT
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
fi

#!/usr/bin/env bash
# Loads the sketches that $WEIRSTAT exports in Apache DataSketches.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/lib/common.sh"
source "$(dirname "$0")/../../scripts/lib/tools.sh"
here=$root/tests/export

need_weirstat
# DataSketches has no build for a Python after 3.13, so this check alone uses the system's.
need_venv export-venv "$here/requirements.txt" /usr/bin/python3

python "$here/sketches.py"

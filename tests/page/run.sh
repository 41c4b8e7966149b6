#!/usr/bin/env bash
# Uses the web page in Chromium. $WEIRSTAT is the binary that serves it, and arguments go to pytest.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/lib/common.sh"
source "$(dirname "$0")/../../scripts/lib/tools.sh"
here=$root/tests/page

need_weirstat
has chromium || need_debian chromium
need_venv page-venv "$here/requirements.txt"

pytest -q -p no:cacheprovider --rootdir "$here" "$here" "$@"

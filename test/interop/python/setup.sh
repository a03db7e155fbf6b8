#!/usr/bin/env bash
# Installs the pinned libraries into .cache/python, or with the argument `phoenix` that server into
# .cache/python-phoenix. Needs Python 3.11 or later.
set -euo pipefail
cd "$(dirname "$0")"
suffix=${1:+-$1}
requirements=requirements$suffix.txt
venv="$(cd ../../.. && pwd)/.cache/python$suffix"

# The path counts because a virtual environment cannot be moved.
wanted="$(cat setup.sh "$requirements" | cksum) $(python3 --version) $venv"
if [[ -x $venv/bin/python && -f $venv/stamp && $(<"$venv/stamp") == "$wanted" ]]; then
  exit 0
fi

echo "Installing $requirements into $venv." >&2
python3 -m venv --clear "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check uv==0.14.0
"$venv/bin/uv" pip install --quiet --python "$venv/bin/python" --requirement "$requirements"
echo "$wanted" >"$venv/stamp"

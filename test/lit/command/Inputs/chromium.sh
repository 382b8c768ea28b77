# Usage: chromium.sh ARGUMENT...
#
# Runs Chromium without a window, in a profile of its own.
set -eu
profile=$(mktemp -d)
trap 'rm -rf "$profile"' EXIT
# Chromium has no sandbox for root.
[ "$(id -u)" != 0 ] || set -- --no-sandbox "$@"
HOME=$profile chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$profile" "$@"

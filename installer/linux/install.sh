#!/bin/sh
# Installs Closeout for this user alone.
#
#   ./install.sh [--no-autostart]
#   ./install.sh --uninstall [--purge]     --purge also deletes the settings
set -eu

here=$(cd "$(dirname "$0")" && pwd -P)
data=${XDG_DATA_HOME:-$HOME/.local/share}
app=$HOME/.local/lib/closeout
bin=$HOME/.local/bin
entry=$data/applications/closeout.desktop
icon=$data/icons/hicolor/scalable/apps/closeout.svg

case ${1:-} in
--uninstall)
    shift
    [ ! -x "$app/closeout" ] || "$app/closeout" uninstall "$@" || echo "Not everything could be undone; see above." >&2
    rm -rf "$app"
    rm -f "$bin/closeout" "$bin/dsh-closeout" "$bin/closeout-tray" "$entry" "$icon"
    exit
    ;;
"" | --no-autostart) ;;
*) sed -n '2,5s/^# \{0,1\}//p' "$0" >&2; exit 2 ;;
esac

upgrade=
if [ -x "$app/closeout-tray" ]; then
    upgrade=yes
    "$app/closeout-tray" --quit || true
fi
mkdir -p "$(dirname "$app")" "$bin" "$(dirname "$entry")" "$(dirname "$icon")"
rm -rf "$app.new"
cp -R "$here" "$app.new"
rm -rf "$app"
mv "$app.new" "$app"
ln -sf "$app/closeout" "$bin/closeout"
ln -sf "$app/closeout" "$bin/dsh-closeout"
ln -sf "$app/closeout-tray" "$bin/closeout-tray"
cp "$app/closeout.svg" "$icon"
# Through $HOME, so that no character in its path needs escaping for the desktop.
sed 's|^Exec=.*|Exec=/bin/sh -c "exec \\\\"\\\\$HOME/.local/lib/closeout/closeout-tray\\\\""|' "$app/closeout.desktop" >"$entry"
[ -n "${1:-}$upgrade" ] || "$app/closeout" autostart install
echo "Installed. Start Closeout from your applications, or run: $bin/closeout-tray"
echo "To uninstall: $app/install.sh --uninstall"

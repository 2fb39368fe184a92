#!/usr/bin/env bash
# Usage: browser_test.sh TILECAST
# Loads a report in headless Chromium: it must log nothing, keep labels as text, and show values on hover.
set -euo pipefail
tilecast=$(readlink -f "$1")
skipped=77

browser=
for name in chromium chromium-browser google-chrome; do
  # A snap cannot read the test's folder, and Ubuntu's package is only a stub for one.
  if version=$("$name" --version 2>/dev/null) && [[ $version != *snap* ]]; then browser=$name && break; fi
done
if [[ -z $browser ]]; then
  echo "Skipped: there is no Chromium here, other than a snap."
  exit $skipped
fi

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

fail() {
  echo "Failed: $1" >&2
  exit 1
}

# Leaves the page as it stands after loading in NAME.dom, and its console in NAME.console. The sandbox cannot start as
# root or in most containers, and no host name resolves, so the page has no network.
load() {
  HOME=$folder timeout 120 "$browser" --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run \
    --disable-background-networking --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
    --no-proxy-server --user-data-dir="$folder/profile" --enable-logging=stderr --dump-dom "file://$folder/$1.html" \
    >"$1.dom" 2>"$1.log" || fail "Chromium did not run: $(tail -n 5 "$1.log")"
  grep -a ':CONSOLE' "$1.log" >"$1.console" || true
}

label='</title></svg><script>console.error(1)</script><img src=x> & more'
{
  echo label,impl,m,tile_m,tile_n,measured_us
  for row in 512,64,64,50 512,128,128,40 1024,128,128,70; do echo "$label,triton,$row"; done
} >cases.csv
"$tilecast" validate --replay cases.csv --db results.db --tag "$label" --report report.html >/dev/null

load report
[[ ! -s report.console ]] || fail "the page logged $(cat report.console)"
for picture in accuracy throughput tiles roofline breakdown waves history; do
  grep -q "<section id=\"$picture\">" report.dom || fail "there is no $picture picture"
done
grep -qF '&lt;img src=x&gt; &amp; more</b>' report.dom || fail "the label is not shown as text"

# The same page, with a pointer moved over a mark, and an error to prove that errors are seen.
{
  cat report.html
  echo '<script>document.querySelector("#accuracy [data-hover]").dispatchEvent('
  echo 'new PointerEvent("pointermove", {bubbles: true})); undefined_on_purpose();</script>'
} >hovered.html
load hovered
grep -q undefined_on_purpose hovered.console || fail "this Chromium's console does not reach the test"
hover=$(sed -n '/<div id="hover"/,/<\/div>/p' hovered.dom)
[[ $hover == *'&lt;img src=x&gt;'*'measured 50 '* && $hover != *' hidden'* ]] || fail "hovering showed $hover"

#!/usr/bin/env bash
# Runs other projects' test suites, unchanged, on fasthttp and then on compat.
#
#   compat/suites.sh [fiber] [router] [websocket]     (no name means all three)
#
# It fails unless enough of the top-level tests that pass on fasthttp pass on
# compat. After the download, all runs in a network namespace with only loopback,
# which takes Linux, unshare and ip. Set SUITES_DIR to keep the copies and the
# logs; the results on fasthttp that are found there are used again.
set -euo pipefail
export LC_ALL=C GOWORK=off TINE_RUN_DIR=off

reference=github.com/valyala/fasthttp@v1.80.0
declare -A module=(
	[fiber]=github.com/gofiber/fiber/v3@v3.7.0
	[router]=github.com/fasthttp/router@v1.5.4
	[websocket]=github.com/fasthttp/websocket@v1.5.12
)
declare -A percent=([fiber]=99 [router]=100 [websocket]=100)
# Far fewer than this on fasthttp means that the run is broken, and proves nothing.
declare -A least=([fiber]=2700 [router]=40 [websocket]=60)

compat=$(cd "$(dirname "$0")" && pwd)
work=${SUITES_DIR:-$(mktemp -d)}
[[ -n ${SUITES_DIR:-} ]] || trap 'rm -rf "$work"' EXIT

# fetch MODULE DIR makes a writable copy of a module, on the reference version.
fetch() {
	local source
	source=$(cd / && go mod download -json "$1" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p')
	rm -rf "$2"
	cp -R "$source" "$2"
	chmod -R u+w "$2"
	go -C "$2" get "$reference"
}

isolated() {
	local as=()
	[[ $(id -u) == 0 ]] || as=(--map-root-user)
	unshare --net "${as[@]}" sh -c 'ip link set lo up && exec "$@"' - "$@"
}

# run DIR writes the log to DIR.json, and the top-level tests that passed to DIR.passed.
run() {
	go -C "$1" mod tidy
	GOPROXY=off isolated go -C "$1" test -json -vet=off -ldflags="-s -w" -count=1 -timeout=10m ./... >"$1.json" || true # the count decides
	sed -n 's/.*"Action":"pass","Package":"\([^"]*\)","Test":"\([^"/]*\)".*/\1 \2/p' "$1.json" | sort -u >"$1.passed"
}

check() {
	local theirs=$work/$1-fasthttp ours=$work/$1-tine wanted missed
	if [[ ! -s $theirs.passed ]]; then
		fetch "${module[$1]}" "$theirs"
		run "$theirs"
	fi
	fetch "${module[$1]}" "$ours"
	go -C "$ours" mod edit -replace "github.com/valyala/fasthttp=$compat" -replace "github.com/tinehttp/tine=${compat%/*}"
	run "$ours"

	comm -23 "$theirs.passed" "$ours.passed" | tee "$ours.missed" | sed 's/^/  not passed: /'
	sed -n 's/.*"Action":"build-output","Output":"\(.*\)\\n"}$/  \1/p' "$ours.json"
	wanted=$(wc -l <"$theirs.passed") missed=$(wc -l <"$ours.missed")
	echo "$1: $((wanted - missed)) of the $wanted tests that pass on fasthttp pass on tine; ${percent[$1]}% must"
	if ((wanted < least[$1] || (wanted - missed) * 100 < wanted * percent[$1])); then
		status=1
	fi
}

(($#)) || set -- router websocket fiber
mkdir -p "$work"
status=0
for suite; do
	[[ -v module[$suite] ]] || { echo "no suite is named $suite" >&2 && exit 2; }
	check "$suite"
done
exit $status

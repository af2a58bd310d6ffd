#!/usr/bin/env bash
# Runs other projects' test suites, unchanged, on compat.
#
#   compat/suites.sh [router] [websocket] [contrib] [fiber2] [fiber]     (no name means all)
#
# It fails if a test hangs, or if too few of the top-level tests that pass on fasthttp
# pass on compat. After the download, all runs in a network namespace with only
# loopback, which takes Linux, unshare and ip.
#
#   PACKAGES     runs only these packages of a suite, such as ". ./middleware/cache"
#   SUITES_DIR   keeps the copies and the logs; results on fasthttp found there are used again
set -euo pipefail
export LC_ALL=C GOWORK=off TINE_RUN_DIR=off

declare -A module=(
	[fiber]=github.com/gofiber/fiber/v3@v3.8.0
	[fiber2]=github.com/gofiber/fiber/v2@v2.52.16
	[contrib]=github.com/gofiber/contrib/v3/websocket@v1.2.16
	[router]=github.com/fasthttp/router@v1.5.4
	[websocket]=github.com/fasthttp/websocket@v1.5.12
)
# The fasthttp to compare with. A suite that has none counts against all of its tests.
declare -A reference=([fiber2]=v1.51.0 [contrib]=v1.80.0 [router]=v1.80.0 [websocket]=v1.80.0)
declare -A permille=([fiber]=990 [fiber2]=987 [contrib]=1000 [router]=1000 [websocket]=1000)
# Far fewer tests than this in a whole suite means that the run is broken, and proves nothing.
declare -A least=([fiber]=3000 [fiber2]=640 [contrib]=100 [router]=40 [websocket]=60)

# These give a real dialer an address beyond loopback. compat/fiber covers the proxy.
left_out_package=/middleware/proxy
left_out_tests=(
	Test_Client_Agent_Json_Error
	Test_Client_Agent_XML_Error
	Test_Client_SetRetryConfig
	Test_Client_Unsupported_Protocol
	Test_Execute_TimeoutEndsProxyDial
	Test_ProxyDialTimeout_BoundsADialWithoutTimeout
	Test_Request_Error_Body_With_Server
	Test_Request_URL_Format
)
skip=$(IFS='|' && echo "^(${left_out_tests[*]})\$")

brotli=github.com/molecule-man/go-brrr
compat=$(cd "$(dirname "$0")" && pwd)
work=${SUITES_DIR:-$(mktemp -d)}
[[ -n ${SUITES_DIR:-} ]] || trap 'rm -rf "$work"' EXIT
read -ra patterns <<<"${PACKAGES:-./...}"

# fetch MODULE DIR makes a writable copy of a module.
fetch() {
	local source
	source=$(cd / && go mod download -json "$1" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p')
	rm -rf "$2"
	cp -R "$source" "$2"
	chmod -R u+w "$2"
}

isolated() {
	local as=()
	[[ $(id -u) == 0 ]] || as=(--map-root-user)
	unshare --net "${as[@]}" sh -c 'ip link set lo up && exec "$@"' - "$@"
}

# packages DIR prints the packages to test.
packages() {
	go -C "$1" list "${patterns[@]}" | grep -v "$left_out_package\$"
}

# run DIR writes the log to DIR.json.
run() {
	local list parallel=8
	# A test of Fiber v2 releases a client twice, which tests that run side by side then share.
	[[ ${1##*/} != fiber2-* ]] || parallel=1
	go -C "$1" mod tidy
	mapfile -t list < <(packages "$1")
	GOPROXY=off isolated go -C "$1" test -json -vet=off -ldflags="-s -w" -count=1 -parallel="$parallel" -timeout=4m \
		-skip "$skip" "${list[@]}" >"$1.json" || true # the count decides
}

# ended DIR ACTION prints the top-level tests that ended with pass, fail or skip.
ended() {
	sed -n 's/.*"Action":"'"$2"'","Package":"\([^"]*\)","Test":"\(Test[^"/]*\)".*/\1 \2/p' "$1.json" | sort -u
}

# declared DIR prints the top-level tests in the source, so that those count which never start.
declared() {
	local package files
	packages "$1" | xargs go -C "$1" list -f '{{.ImportPath}} {{range .TestGoFiles}}{{$.Dir}}/{{.}} {{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}} {{end}}' |
		while read -r package files; do
			xargs -r sed -n 's|^func \(Test\w*\)(\w* \*testing\.T).*|'"$package"' \1|p' <<<"$files"
		done | awk -v skip="$skip" '$2 !~ skip' | sort -u
}

# wanted SUITE prints the tests that should pass on compat.
wanted() {
	local ours=$work/$1-tine theirs=$work/$1-fasthttp
	if [[ ! -v reference[$1] ]]; then
		comm -23 <(declared "$ours") <(ended "$ours" skip)
		return
	fi
	theirs+=-$(cksum <<<"${module[$1]} ${reference[$1]} $skip ${patterns[*]}" | cut -d' ' -f1)
	if [[ ! -s $theirs.passed ]]; then
		fetch "${module[$1]}" "$theirs"
		go -C "$theirs" get "github.com/valyala/fasthttp@${reference[$1]}"
		run "$theirs"
		ended "$theirs" pass >"$theirs.passed"
	fi
	cat "$theirs.passed"
}

check() {
	local ours=$work/$1-tine total passed needed minimum=${least[$1]}
	fetch "${module[$1]}" "$ours"
	go -C "$ours" mod edit -replace "github.com/valyala/fasthttp=$compat" -replace "github.com/tinehttp/tine=${compat%/*}"
	# Fiber asks for an untagged commit of this library, which not every module proxy has.
	go -C "$ours" mod edit -replace "$brotli=$(go -C "$compat/.." list -m -f '{{.Path}}@{{.Version}}' "$brotli")"
	run "$ours"
	wanted "$1" >"$ours.wanted"

	ended "$ours" pass | comm -23 "$ours.wanted" - | tee "$ours.missed" | sed 's/^/  not passed: /'
	sed -n 's/.*"Action":"build-output","Output":"\(.*\)\\n"}$/  \1/p' "$ours.json"
	if grep -q 'panic: test timed out' "$ours.json"; then
		echo "$1: a test hangs"
		status=1
	fi
	total=$(wc -l <"$ours.wanted")
	passed=$((total - $(wc -l <"$ours.missed")))
	needed=$(((total * permille[$1] + 999) / 1000))
	echo "$1: $passed of $total tests pass on tine; $needed must"
	[[ -z ${PACKAGES:-} ]] || minimum=1
	if ((total < minimum || passed < needed)); then
		status=1
	fi
}

(($#)) || set -- router websocket contrib fiber2 fiber
mkdir -p "$work"
status=0
for suite; do
	[[ -v module[$suite] ]] || { echo "no suite is named $suite" >&2 && exit 2; }
	check "$suite"
done
exit $status

#!/usr/bin/env bash
# Runs the fault campaign on three Apache Kafka brokers and a PostgreSQL server of its own, on loopback.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

usage() {
	cat >&2 <<'USAGE'
usage: scripts/campaign.sh short|long [FLAG ...]

-campaign.seed=N        which calls and which faults (1)
-campaign.deliveries=N  at least so many acknowledged copies of events, and as many effects
-campaign.faults=N      at least so many faults
-campaign.rate=N        at most so many new events a second
-campaign.growths=N     1 grows the partitions to 8, and 2 then grows them to 24
-campaign.break=NAME    build a product that must fail; docs/how-it-works/fault-campaign.md has the names

KAFKA_PORT   the first broker's port (19292); the 29 ports after it must be free too
USAGE
	exit 2
}

case ${1:-} in
short) size=(-timeout 15m -campaign.deliveries=8000 -campaign.faults=24 -campaign.rate=120) ;;
long) size=(-timeout 3h -campaign.deliveries=1000000 -campaign.faults=200 -campaign.rate=3000 -campaign.growths=2) ;;
*) usage ;;
esac

# The campaign begins on the last release, and upgrades it under load. The other tests that need that release follow it.
last_release=c31db94
release_dir=$(mktemp -d)
trap 'rm -rf "$release_dir"' EXIT
if git cat-file -e "$last_release" 2>/dev/null; then
	git archive "$last_release" | tar -x -C "$release_dir"
	go build -C "$release_dir" -o ringonce ./cmd/ringonce
	size+=(-campaign.from="$release_dir/ringonce")
elif [ "$1" = long ]; then
	echo "the long campaign needs the commit $last_release, which this clone lacks; run 'git fetch --unshallow'" >&2
	exit 1
else
	echo "this clone lacks the commit $last_release, so the campaign has no upgrade" >&2
fi

export KAFKA_PORT=${KAFKA_PORT:-19292} KAFKA_DATA
KAFKA_DATA=$(mktemp -d)
trap 'scripts/kafka.sh stop; rm -rf "$release_dir"' EXIT
scripts/kafka.sh start 3
brokers=$(scripts/kafka.sh env)
eval "$brokers"
if ! go test ./test -count=1 -v -run '^TestCampaign$|OfTheLastRelease' "${size[@]}" "${@:2}"; then
	kept=$(mktemp -d)
	cp -R "$KAFKA_DATA/." "$kept" || true # a running broker may delete a file meanwhile
	echo "the brokers' data is kept in $kept" >&2
	exit 1
fi

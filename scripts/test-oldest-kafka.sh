#!/usr/bin/env bash
# Runs the tests of transactions, takeovers and topics on one broker of the oldest Apache Kafka that
# the docs claim. KAFKA_VERSION chooses another release.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Its own ports and data, so that a broker that a developer has running is left alone.
export KAFKA_VERSION=${KAFKA_VERSION:-3.3.2} KAFKA_PORT=${KAFKA_PORT:-19292} KAFKA_DATA
KAFKA_DATA=$(mktemp -d)
trap 'scripts/kafka.sh stop' EXIT
scripts/kafka.sh start
brokers=$(scripts/kafka.sh env)
eval "$brokers"
go test -count=1 -timeout 5m ./test "$@" \
	-run 'KillNineAtEachStep|AnswerIsLost|FormerOwnerThatWakes|MarkersThatKafkaDropped|PartialCommits|GoOnAfterAKill|TopicsAreCreatedOnce'

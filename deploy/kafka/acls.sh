#!/usr/bin/env bash
# Grants a Kafka user the least that a role needs. A process with several roles needs each one's.
set -euo pipefail

if [ $# -lt 4 ]; then
	cat >&2 <<'USAGE'
usage: acls.sh NAME ROLE PRINCIPAL COMMAND...
e.g.:  acls.sh ringonce gateway User:hooks kafka-acls.sh --bootstrap-server kafka:9093 --command-config admin.properties

NAME     the installation's `name`
ROLE     gateway, processor or relay; installer, for `topics create`; checker, for `audit`, `drill`, `tail`
         and `topics backup`; grower, for `topics grow`; or restorer, for `topics restore`
COMMAND  Kafka's tool with its connection flags, or echo to see what it would get
USAGE
	exit 2
fi
name=$1 role=$2 principal=$3
shift 3
command=("$@")

# allow OPERATIONS KIND SUFFIX...
allow() {
	local operation suffix flags=()
	for operation in $1; do flags+=(--operation "$operation"); done
	for suffix in "${@:3}"; do flags+=("--$2" "$name$suffix"); done
	[ "$2" != transactional-id ] || flags+=(--resource-pattern-type prefixed)
	"${command[@]}" --add --allow-principal "$principal" "${flags[@]}"
}

topics=(.events .outbox .dead .processor-changelog .relay-changelog .meta)

# Each process checks the topics, reads the secret, may be the first to see a new destination, and answers the API.
allow_a_process() {
	allow "Describe DescribeConfigs" topic "${topics[@]}"
	allow "Read Write" topic .meta
	allow Describe group -gateway -processor -relay
	# With this, `status` can name a producer whose open transaction stalls a partition.
	"${command[@]}" --add --allow-principal "$principal" --operation Describe --transactional-id '*'
}

case $role in
gateway)
	allow_a_process
	allow Write topic .events
	allow Read group -gateway
	;;
processor)
	allow_a_process
	# It writes events to move them to their partition, and reads its outputs to end a transaction that hangs.
	allow "Read Write" topic .events .processor-changelog .outbox .dead
	allow Read group -processor -alerts
	allow Write transactional-id -processor-
	;;
relay)
	allow_a_process
	allow Read topic .outbox
	allow "Read Write" topic .relay-changelog .dead
	allow Read group -relay -alerts
	allow Write transactional-id -relay-
	;;
installer)
	allow "Create Describe DescribeConfigs" topic "${topics[@]}"
	allow "Read Write" topic .meta
	;;
checker)
	allow "Read DescribeConfigs" topic "${topics[@]}"
	allow Describe group -processor
	;;
grower)
	allow "Describe DescribeConfigs" topic "${topics[@]}"
	allow Alter topic .events .outbox .dead .processor-changelog .relay-changelog
	allow "Read Write" topic .meta
	# It reads the changelog of a role that is stopped, to find a replay.
	allow Read topic .processor-changelog .relay-changelog
	allow Describe group -gateway -processor -relay
	;;
restorer)
	allow "Create Read Write Delete DescribeConfigs AlterConfigs" topic "${topics[@]}"
	allow Describe group -gateway -processor -relay
	;;
*)
	echo "acls.sh: there is no role '$role'; use gateway, processor, relay, installer, checker, grower or restorer" >&2
	exit 2
	;;
esac

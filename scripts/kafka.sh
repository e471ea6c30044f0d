#!/usr/bin/env bash
# Fetches Apache Kafka from Maven Central and runs it on loopback, for tests.
# Needs Java 17 or later, and Maven for the first run.
set -euo pipefail

usage() {
	cat >&2 <<'USAGE'
usage: scripts/kafka.sh start [1|3]     start one broker, or three
       scripts/kafka.sh env             print the variables that point the tests at them
       scripts/kafka.sh stop            stop them and delete their data
       scripts/kafka.sh kill NODE       kill -9 one of them: 0, 1 or 2
       scripts/kafka.sh revive NODE     start it again with its data
       scripts/kafka.sh restart NODE    stop it in good order, and start it again
       scripts/kafka.sh tool CLASS ...  run one of Kafka's own tools

KAFKA_PORT   the first broker's port (19092); the 29 ports after it must be free too
KAFKA_DATA   where data and logs go (.kafka in the checkout)
KAFKA_VERSION
             the release of Apache Kafka, from 3.3 on (the one in scripts/kafka/pom.xml)
KAFKA_RETENTION_CHECK_MS
             how often the brokers delete expired records (once a day, which most tests need)
USAGE
	exit 2
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
pom=$here/kafka/pom.xml
version=${KAFKA_VERSION:-$(sed -n 's:.*<kafka.version>\(.*\)</kafka.version>.*:\1:p' "$pom")}
jars=${XDG_CACHE_HOME:-$HOME/.cache}/ringonce/kafka-$version
data=${KAFKA_DATA:-$(dirname "$here")/.kafka}
port=${KAFKA_PORT:-19092}
secure_port=$((port + 10))
controller_port=$((port + 20))

die() {
	echo "kafka.sh: $*" >&2
	exit 1
}

fetch() {
	[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || die "KAFKA_VERSION must be a whole release number, such as 3.3.2"
	command -v java >/dev/null || die "java is not on PATH; install Java 17 or later"
	[ -d "$jars" ] && return
	command -v mvn >/dev/null || die "mvn is not on PATH; install Maven"
	echo "fetching Apache Kafka $version" >&2
	mvn -q -B -f "$pom" dependency:copy-dependencies -Dkafka.version="$version" -DoutputDirectory="$jars.partial" >&2
	mv "$jars.partial" "$jars"
}

tool() {
	java -XX:TieredStopAtLevel=1 -cp "$jars/*" "$@"
}

make_certificate() {
	local store=(-keystore "$data/broker.p12" -storepass test-only -alias broker)
	keytool -genkeypair "${store[@]}" -keyalg EC -dname CN=localhost -ext SAN=ip:127.0.0.1 -validity 365
	keytool -exportcert "${store[@]}" -rfc -file "$data/ca.pem"
}

# Node 0 is the only controller, so while it is down no partition gets another leader.
write_properties() {
	local node=$1 count=$2 roles=broker
	local listeners=PLAINTEXT://127.0.0.1:$((port + node)),SECURE://127.0.0.1:$((secure_port + node))
	local security=org.apache.kafka.common.security
	echo "advertised.listeners=$listeners"
	if [ "$node" = 0 ]; then
		roles=broker,controller
		listeners+=,CONTROLLER://127.0.0.1:$controller_port
	fi
	cat <<PROPERTIES
node.id=$node
process.roles=$roles
listeners=$listeners
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
controller.listener.names=CONTROLLER
controller.quorum.voters=0@127.0.0.1:$controller_port
log.dirs=$data/$node/log
auto.create.topics.enable=false
offsets.topic.replication.factor=$count
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=$count
transaction.state.log.min.isr=$((count / 2 + 1))
transaction.state.log.num.partitions=4
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
# Tests with a window of seconds need their records to outlive it.
log.retention.check.interval.ms=${KAFKA_RETENTION_CHECK_MS:-86400000}
log.initial.task.delay.ms=${KAFKA_RETENTION_CHECK_MS:-86400000}
log.cleaner.backoff.ms=2000
# Only the users that a test makes for itself are held to their ACLs.
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:tester
ssl.keystore.type=PKCS12
ssl.keystore.location=$data/broker.p12
ssl.keystore.password=test-only
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.secure.plain.sasl.jaas.config=$security.plain.PlainLoginModule required user_tester="test-only";
listener.name.secure.scram-sha-256.sasl.jaas.config=$security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=$security.scram.ScramLoginModule required;
listener.name.secure.oauthbearer.sasl.jaas.config=$security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
PROPERTIES
}

listening() {
	(exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# A pid file can outlive its process, and the number can go to another one.
running() {
	ps -ww -p "$(cat "$1/pid" 2>/dev/null)" -o args= 2>/dev/null | grep -qF "$1/server.properties"
}

launch() {
	local dir=$data/$1
	nohup java "@$data/java.options" -Dlog4j2.level=WARN -cp "$jars/*" kafka.Kafka "$dir/server.properties" >>"$dir/output.log" 2>&1 </dev/null &
	echo $! >"$dir/pid"
}

await() {
	until listening $((port + $1)); do
		sleep 0.5
		running "$data/$1" || die "broker $1 exited; see $data/$1/output.log"
		[ "$SECONDS" -lt 600 ] || die "broker $1 did not start; see $data/$1/output.log"
	done
}

kill_node() {
	local its_port
	running "$1" || return 0
	its_port=$(sed -n 's|^listeners=PLAINTEXT://127.0.0.1:\([0-9]*\),.*|\1|p' "$1/server.properties")
	kill "-${2:-KILL}" "$(cat "$1/pid")"
	# A dying process loses its command line before it closes its sockets.
	while running "$1" || listening "$its_port"; do sleep 0.1; done
}

need_node() {
	[ -f "$data/$1/server.properties" ] || die "there is no broker '$1' in $data"
}

start() {
	local count=${1:-1} node dir cluster brokers=
	local scram=(--add-scram 'SCRAM-SHA-256=[name=tester,password=test-only]' --add-scram 'SCRAM-SHA-512=[name=tester,password=test-only]')
	[[ $version != 3.[0-4].* ]] || scram=() # Without ZooKeeper, Kafka has had SCRAM only since 3.5.
	[ "$count" = 1 ] || [ "$count" = 3 ] || usage
	! listening "$port" || die "port $port is in use; run 'scripts/kafka.sh stop', or set KAFKA_PORT"
	fetch
	stop
	mkdir -p "$data"
	[ -z "$(ls -A "$data")" ] || die "$data is not empty; set KAFKA_DATA to a new directory"
	touch "$data/made-by-kafka.sh"
	echo -Xmx1g >"$data/java.options"
	# Three brokers would spend a small machine on their optimising compilers, for minutes after each start.
	[ "$count" = 1 ] || echo -XX:TieredStopAtLevel=1 -XX:+UseSerialGC >>"$data/java.options"
	make_certificate >"$data/keytool.log" 2>&1 || die "keytool failed; see $data/keytool.log"
	cluster=$(tool kafka.tools.StorageTool random-uuid 2>/dev/null)
	for ((node = 0; node < count; node++)); do
		dir=$data/$node
		mkdir "$dir"
		write_properties "$node" "$count" >"$dir/server.properties"
		tool kafka.tools.StorageTool format --cluster-id="$cluster" --config "$dir/server.properties" ${scram[@]+"${scram[@]}"} \
			>"$dir/output.log" 2>&1 || die "formatting failed; see $dir/output.log"
		launch "$node"
		brokers+=${brokers:+,}127.0.0.1:$((port + node))
	done
	for ((node = 0; node < count; node++)); do
		await "$node"
	done
	printf 'export %s=%q\n' RINGONCE_TEST_KAFKA "$brokers" \
		RINGONCE_TEST_KAFKA_SECURE "127.0.0.1:$secure_port" RINGONCE_TEST_KAFKA_CA "$data/ca.pem" >"$data/env"
	echo "Apache Kafka $version is listening on $brokers" >&2
}

stop() {
	local dir
	[ -e "$data/made-by-kafka.sh" ] || return 0
	for dir in "$data"/[0-9]; do
		kill_node "$dir"
	done
	rm -rf "$data"
}

case ${1:-} in
start) start "${2:-1}" ;;
stop) stop ;;
kill) need_node "${2:-}"; kill_node "$data/$2" ;;
revive) need_node "${2:-}"; running "$data/$2" || launch "$2"; await "$2" ;;
restart) need_node "${2:-}"; kill_node "$data/$2" TERM; launch "$2"; await "$2" ;;
env) cat "$data/env" 2>/dev/null || die "no broker is running; run 'scripts/kafka.sh start'" ;;
tool) [ $# -ge 2 ] || usage; fetch; tool "${@:2}" ;;
*) usage ;;
esac

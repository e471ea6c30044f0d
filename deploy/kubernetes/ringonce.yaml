data_dir: /var/lib/ringonce
kafka:
  brokers: [kafka.example.com:9093]
  tls: true
  sasl: {mechanism: SCRAM-SHA-512, username: ringonce, password: "${file:/run/secrets/ringonce/kafka-password}"}
  standby_replicas: 1
  rack: "${ZONE}"
gateway:
  listen: 0.0.0.0:8080
  public_url: https://hooks.example.com
  spool: true
  drain_timeout: 5m
admin:
  listen: 0.0.0.0:8081
  users: [{name: ops, token: "${file:/run/secrets/ringonce/ops-token}", role: operator}]
sources:
  voice: {provider: twilio, secrets: ["${file:/run/secrets/ringonce/twilio-auth-token}"]}
destinations:
  billing:
    url: https://billing.example.com/calls
    types: [call.ended, call.corrected]
    idempotent: false # true only if it honours Idempotency-Key

# Each test has series that must raise its alert, and some that must not.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ringonce",instance="a"}', values: '0x40'}
      - {series: 'up{job="ringonce",instance="b"}', values: '1x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceDown
        exp_alerts:
          - exp_labels: {job: ringonce, instance: a, severity: page}
            exp_annotations: {summary: "a does not answer.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncedown"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_gateway_requests_total{job="ringonce",code="503",source="voice"}', values: '0+1x40'}
      - {series: 'ringonce_gateway_requests_total{job="quiet",code="503",source="_drill"}', values: '0+1x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceGatewayFailing
        exp_alerts:
          - exp_labels: {job: ringonce, severity: page}
            exp_annotations: {summary: "The gateway answers 503, which a sender may not repeat.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegatewayfailing"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_gateway_request_seconds_bucket{job="ringonce",source="voice",le="0.3"}', values: '0+980x40'}
      - {series: 'ringonce_gateway_request_seconds_bucket{job="ringonce",source="voice",le="0.5"}', values: '0+1000x40'}
      - {series: 'ringonce_gateway_request_seconds_bucket{job="ringonce",source="voice",le="+Inf"}', values: '0+1000x40'}
      - {series: 'ringonce_gateway_request_seconds_bucket{job="quiet",source="voice",le="0.3"}', values: '0+995x40'}
      - {series: 'ringonce_gateway_request_seconds_bucket{job="quiet",source="voice",le="0.5"}', values: '0+1000x40'}
      - {series: 'ringonce_gateway_request_seconds_bucket{job="quiet",source="voice",le="+Inf"}', values: '0+1000x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceGatewaySlow
        exp_alerts:
          - exp_labels: {job: ringonce, severity: warn}
            exp_annotations: {summary: "The gateway's p99 is over 300 ms.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegatewayslow"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_gateway_requests_total{job="ringonce",code="401",source="voice"}', values: '0+10x40'}
      - {series: 'ringonce_gateway_requests_total{job="ringonce",code="204",source="voice"}', values: '0+90x40'}
      - {series: 'ringonce_gateway_requests_total{job="ringonce",code="401",source="quiet"}', values: '0+1x40'}
      - {series: 'ringonce_gateway_requests_total{job="ringonce",code="204",source="quiet"}', values: '0+99x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceSignaturesRefused
        exp_alerts:
          - exp_labels: {job: ringonce, source: voice, severity: page}
            exp_annotations: {summary: "The source voice refuses over 5% of its requests.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncesignaturesrefused"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_lost_offsets_total{job="ringonce",role="relay"}', values: '0x70 5x30'}
      - {series: 'ringonce_gateway_unrecorded_total{job="quiet",source="voice"}', values: '3x100'}
    alert_rule_test:
      - eval_time: 90m
        alertname: RingonceEventsLost
        exp_alerts:
          - exp_labels: {job: ringonce, severity: page}
            exp_annotations: {summary: "Events or effects were lost.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceeventslost"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_spool_bytes{instance="a"}', values: '60x40'}
      - {series: 'ringonce_spool_capacity_bytes{instance="a"}', values: '100x40'}
      - {series: 'ringonce_spool_bytes{instance="quiet"}', values: '40x40'}
      - {series: 'ringonce_spool_capacity_bytes{instance="quiet"}', values: '100x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceSpoolFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: page}
            exp_annotations: {summary: "The spool of a is over half full.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncespoolfilling"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_spool_records{instance="a"}', values: '5x40'}
      - {series: 'ringonce_spool_records{instance="quiet"}', values: '5x25 0 5x15'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceSpoolNotDraining
        exp_alerts:
          - exp_labels: {instance: a, severity: warn}
            exp_annotations: {summary: "a has had events only in its spool for 10 minutes.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncespoolnotdraining"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_partition_state{job="ringonce",role="relay",partition="1",state="stopped"}', values: '1x40'}
      - {series: 'ringonce_partition_state{job="ringonce",role="processor",partition="1",state="running"}', values: '1x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingoncePartitionNotRunning
        exp_alerts:
          - exp_labels: {job: ringonce, role: relay, severity: page}
            exp_annotations: {summary: "Partitions of the relay are not running.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncepartitionnotrunning"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_partition_count{job="ringonce"}', values: '8x40'}
      - {series: 'ringonce_open_partition_count{job="ringonce"}', values: '4x40'}
      - {series: 'ringonce_partition_count{job="finished"}', values: '4x19 8x20'}
      - {series: 'ringonce_open_partition_count{job="finished"}', values: '4x21 8x18'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceGrowthUnfinished
        exp_alerts:
          - exp_labels: {job: ringonce, severity: warn}
            exp_annotations: {summary: "A growth of the partitions has been unfinished for 15 minutes.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegrowthunfinished"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_call_lists_incomplete{job="ringonce", partition="4"}', values: '1x40'}
      - {series: 'ringonce_call_lists_incomplete{job="ringonce", partition="5"}', values: '1x2 0x37'}
      - {series: 'ringonce_call_lists_incomplete{job="complete", partition="4"}', values: '1x20 0x19'}
    alert_rule_test:
      - eval_time: 35m
        alertname: RingonceCallListsIncomplete
        exp_alerts:
          - exp_labels: {job: ringonce, severity: warn}
            exp_annotations: {summary: "New partitions have sent every event through their ancestors for 30 minutes.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncecalllistsincomplete"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_spool_capacity_bytes{job="ringonce"}', values: '1x40'}
      - {series: 'ringonce_spool_capacity_bytes{job="quiet"}', values: '1x40'}
      - {series: 'ringonce_partition_state{job="quiet",role="processor",state="running"}', values: '1x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceNoProcessor
        exp_alerts:
          - exp_labels: {job: ringonce, severity: page}
            exp_annotations: {summary: "Gateways run, and no processor does.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncenoprocessor"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_relay_needed{job="ringonce"}', values: '1x40'}
      - {series: 'ringonce_relay_needed{job="quiet"}', values: '1x40'}
      - {series: 'ringonce_relay_needed{job="outbox-only"}', values: '0x40'}
      - {series: 'ringonce_partition_state{job="quiet",role="relay",state="running"}', values: '1x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceNoRelay
        exp_alerts:
          - exp_labels: {job: ringonce, severity: page}
            exp_annotations: {summary: "There are destinations, and no relay runs.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncenorelay"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_lag_records{job="ringonce",role="processor",partition="0"}', values: '6000x40'}
      - {series: 'ringonce_lag_records{job="ringonce",role="processor",partition="1"}', values: '6000x40'}
      - {series: 'ringonce_lag_records{job="ringonce",role="relay",partition="0"}', values: '4000x40'}
      - {series: 'ringonce_lag_records{job="ringonce",role="relay",partition="1"}', values: '4000x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceLagging
        exp_alerts:
          - exp_labels: {job: ringonce, role: processor, severity: warn}
            exp_annotations: {summary: "The processor is over 10,000 records behind.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncelagging"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_unstable_records{job="ringonce",topic="t",partition="1"}', values: '1+1x40'}
      - {series: 'ringonce_unstable_records{job="ringonce",topic="t",partition="2"}', values: '5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9 5 9'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceTransactionHanging
        exp_alerts:
          - exp_labels: {job: ringonce, topic: t, partition: "1", severity: page}
            exp_annotations: {summary: "Readers of partition 1 of t are stalled.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncetransactionhanging"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_topic_faults{job="ringonce",role="relay"}', values: '1x40'}
      - {series: 'ringonce_topic_faults{job="quiet",role="relay"}', values: '0x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceTopicFault
        exp_alerts:
          - exp_labels: {job: ringonce, severity: page}
            exp_annotations: {summary: "A topic is no longer as the guarantees need.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncetopicfault"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_oldest_waiting_seconds{job="ringonce",destination="billing"}', values: '1000x40'}
      - {series: 'ringonce_paused_partitions{job="ringonce",destination="billing"}', values: '0x40'}
      - {series: 'ringonce_oldest_waiting_seconds{job="ringonce",destination="paused"}', values: '1000x40'}
      - {series: 'ringonce_paused_partitions{job="ringonce",destination="paused"}', values: '3x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceDestinationBehind
        exp_alerts:
          - exp_labels: {job: ringonce, destination: billing, severity: page}
            exp_annotations: {summary: "An effect has waited over 15 minutes for billing.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncedestinationbehind"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_dead_letters_unclosed{job="ringonce",reason="key_conflict"}', values: '2x40'}
      - {series: 'ringonce_dead_letters_unclosed{job="ringonce",reason="undecodable"}', values: '0x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceDeadLetters
        exp_alerts:
          - exp_labels: {job: ringonce, reason: key_conflict, severity: warn}
            exp_annotations: {summary: "Dead letters wait for a person: key_conflict.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncedeadletters"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_unknown_values_total{job="ringonce",source="a",field="reason",value="first"}', values: '_x85 1x10'}
      - {series: 'ringonce_unknown_values_total{job="ringonce",source="a",field="reason",value="again"}', values: '1x85 2x10'}
      - {series: 'ringonce_unknown_values_total{job="ringonce",source="a",field="reason",value="quiet"}', values: '1x95'}
    alert_rule_test:
      - eval_time: 90m
        alertname: RingonceUnknownValues
        exp_alerts:
          - exp_labels: {job: ringonce, source: a, field: reason, value: first, severity: warn}
            exp_annotations: {summary: "The source a has sent an unknown reason: first.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceunknownvalues"}
          - exp_labels: {job: ringonce, source: a, field: reason, value: again, severity: warn}
            exp_annotations: {summary: "The source a has sent an unknown reason: again.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceunknownvalues"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_config_stale{instance="a"}', values: '1x40'}
      - {series: 'ringonce_config_stale{instance="quiet"}', values: '0x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceConfigStale
        exp_alerts:
          - exp_labels: {instance: a, severity: warn}
            exp_annotations: {summary: "a has refused an edit of its configuration.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceconfigstale"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_sources_digest{job="ringonce",instance="a"}', values: '7x40'}
      - {series: 'ringonce_sources_digest{job="ringonce",instance="b"}', values: '9x40'}
      - {series: 'ringonce_sources_digest{job="quiet",instance="c"}', values: '7x40'}
      - {series: 'ringonce_sources_digest{job="quiet",instance="d"}', values: '7x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceSourcesDiffer
        exp_alerts:
          - exp_labels: {job: ringonce, severity: warn}
            exp_annotations: {summary: "Running processes have different sources.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncesourcesdiffer"}
  - interval: 1m
    input_series:
      # The books move to another process after 20 minutes.
      - {series: 'ringonce_reconcile_differences{job="ringonce",instance="a",source="voice",difference="extra"}', values: '2x20 stale'}
      - {series: 'ringonce_reconcile_differences{job="ringonce",instance="b",source="voice",difference="extra"}', values: '_x21 2x19'}
      - {series: 'ringonce_reconcile_differences{job="ringonce",instance="a",source="quiet",difference="differs"}', values: '0x20 1x5 0x15'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceBooksDiffer
        exp_alerts:
          - exp_labels: {job: ringonce, source: voice, difference: extra, severity: warn}
            exp_annotations: {summary: "The source voice differs from its provider: 2 extra.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncebooksdiffer"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_reconcile_failures{job="ringonce",source="refused"}', values: '1+1x40'}
      - {series: 'ringonce_reconcile_overdue{job="ringonce",source="refused"}', values: '0x40'}
      - {series: 'ringonce_reconcile_failures{job="ringonce",source="slow"}', values: '0x40'}
      - {series: 'ringonce_reconcile_overdue{job="ringonce",source="slow"}', values: '1x40'}
      - {series: 'ringonce_reconcile_failures{job="ringonce",source="quiet"}', values: '0x20 1x5 0x15'}
      - {series: 'ringonce_reconcile_overdue{job="ringonce",source="quiet"}', values: '0x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceReconcileFailing
        exp_alerts:
          - exp_labels: {job: ringonce, source: refused, severity: warn}
            exp_annotations: {summary: "Reconciling the source refused fails or is overdue.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncereconcilefailing"}
          - exp_labels: {job: ringonce, source: slow, severity: warn}
            exp_annotations: {summary: "Reconciling the source slow fails or is overdue.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncereconcilefailing"}
  - interval: 1m
    input_series:
      - {series: 'ringonce_spool_aside_files{instance="a"}', values: '1x40'}
      - {series: 'ringonce_spool_aside_files{instance="quiet"}', values: '0x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceSpoolSetAside
        exp_alerts:
          - exp_labels: {instance: a, severity: page}
            exp_annotations: {summary: "The spool of a has set events aside.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncespoolsetaside"}
  # A single 503 counts, even before the first scrape. An old one does not, even after a gap in the scrapes.
  - interval: 1m
    input_series:
      - {series: 'ringonce_gateway_requests_total{job="from-zero",code="503",source="voice"}', values: '0x27 1x12'}
      - {series: 'ringonce_gateway_requests_total{job="new",code="503",source="voice"}', values: '_x28 1x12'}
      - {series: 'ringonce_gateway_requests_total{job="new-at-zero",code="503",source="voice"}', values: '_x28 0x12'}
      - {series: 'ringonce_gateway_requests_total{job="old",code="503",source="voice"}', values: '1x40'}
      - {series: 'ringonce_gateway_requests_total{job="gap",code="503",source="voice"}', values: '1x15 stale _x10 1x13'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceGatewayFailing
        exp_alerts:
          - exp_labels: {job: from-zero, severity: page}
            exp_annotations: {summary: "The gateway answers 503, which a sender may not repeat.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegatewayfailing"}
          - exp_labels: {job: new, severity: page}
            exp_annotations: {summary: "The gateway answers 503, which a sender may not repeat.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegatewayfailing"}
  # A process finds a loss as it starts, before its first scrape.
  - interval: 1m
    input_series:
      - {series: 'ringonce_lost_offsets_total{job="processor",role="processor"}', values: '_x28 5x12'}
      - {series: 'ringonce_gateway_unrecorded_total{job="gateway",source="voice"}', values: '_x28 1x12'}
      - {series: 'ringonce_lost_offsets_total{job="quiet",role="relay"}', values: '_x28 0x12'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceEventsLost
        exp_alerts:
          - exp_labels: {job: gateway, severity: page}
            exp_annotations: {summary: "Events or effects were lost.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceeventslost"}
          - exp_labels: {job: processor, severity: page}
            exp_annotations: {summary: "Events or effects were lost.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceeventslost"}
  # The test begins at the time 0, so these certificates began at negative times.
  - interval: 1m
    input_series:
      - {series: 'ringonce_certificate_start_timestamp_seconds{instance="late",listener="admin"}', values: '-6912000x40'}
      - {series: 'ringonce_certificate_expiry_timestamp_seconds{instance="late",listener="admin"}', values: '864000x40'}
      - {series: 'ringonce_certificate_start_timestamp_seconds{instance="short-lived-and-late",listener="admin"}', values: '-75600x40'}
      - {series: 'ringonce_certificate_expiry_timestamp_seconds{instance="short-lived-and-late",listener="admin"}', values: '10800x40'}
      - {series: 'ringonce_certificate_start_timestamp_seconds{instance="expired",listener="admin"}', values: '-86400x40'}
      - {series: 'ringonce_certificate_expiry_timestamp_seconds{instance="expired",listener="admin"}', values: '0x40'}
      - {series: 'ringonce_certificate_start_timestamp_seconds{instance="fresh",listener="admin"}', values: '-5184000x40'}
      - {series: 'ringonce_certificate_expiry_timestamp_seconds{instance="fresh",listener="admin"}', values: '2592000x40'}
      - {series: 'ringonce_certificate_start_timestamp_seconds{instance="short-lived",listener="admin"}', values: '-57600x40'}
      - {series: 'ringonce_certificate_expiry_timestamp_seconds{instance="short-lived",listener="admin"}', values: '28800x40'}
      - {series: 'ringonce_certificate_start_timestamp_seconds{instance="long-lived",listener="admin"}', values: '-29376000x40'}
      - {series: 'ringonce_certificate_expiry_timestamp_seconds{instance="long-lived",listener="admin"}', values: '2160000x40'}
    alert_rule_test:
      - eval_time: 30m
        alertname: RingonceCertificateExpiring
        exp_alerts:
          - exp_labels: {instance: late, listener: admin, severity: warn}
            exp_annotations: {summary: "The admin certificate of late has not been renewed, and is about to expire.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncecertificateexpiring"}
          - exp_labels: {instance: short-lived-and-late, listener: admin, severity: warn}
            exp_annotations: {summary: "The admin certificate of short-lived-and-late has not been renewed, and is about to expire.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncecertificateexpiring"}
          - exp_labels: {instance: expired, listener: admin, severity: warn}
            exp_annotations: {summary: "The admin certificate of expired has not been renewed, and is about to expire.", runbook_url: "https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncecertificateexpiring"}

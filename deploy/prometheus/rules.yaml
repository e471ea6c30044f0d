# They take one scrape job for each installation, with "ringonce" in its name.
#
# rate() and increase() miss what a counter has counted before it is first scraped, such as a loss that a process finds
# as it starts. A rule that fires on a single count therefore also looks for a series that is new and above zero.
groups:
  - name: ringonce
    rules:
      - alert: RingonceDown
        expr: up{job=~".*ringonce.*"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncedown
      - alert: RingonceGatewayFailing
        expr: >-
          count by (job) (
            rate(ringonce_gateway_requests_total{code="503",source!="_drill"}[5m]) > 0
            or (ringonce_gateway_requests_total{code="503",source!="_drill"} > 0 unless last_over_time(ringonce_gateway_requests_total{code="503"}[1d] offset 5m))
          )
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The gateway answers 503, which a sender may not repeat."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegatewayfailing
      - alert: RingonceGatewaySlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(ringonce_gateway_request_seconds_bucket{source!="_drill"}[5m]))) > 0.3
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "The gateway's p99 is over 300 ms."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegatewayslow
      - alert: RingonceSignaturesRefused
        expr: sum by (job, source) (rate(ringonce_gateway_requests_total{code="401",source!="_drill"}[10m])) / sum by (job, source) (rate(ringonce_gateway_requests_total[10m])) > 0.05
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "The source {{ $labels.source }} refuses over 5% of its requests."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncesignaturesrefused
      - alert: RingonceEventsLost
        expr: >-
          count by (job) (
            increase(ringonce_gateway_unrecorded_total[1h]) > 0
            or (ringonce_gateway_unrecorded_total > 0 unless last_over_time(ringonce_gateway_unrecorded_total[1d] offset 1h))
            or increase(ringonce_lost_offsets_total[1h]) > 0
            or (ringonce_lost_offsets_total > 0 unless last_over_time(ringonce_lost_offsets_total[1d] offset 1h))
          )
        labels: {severity: page}
        annotations:
          summary: "Events or effects were lost."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceeventslost
      - alert: RingonceSpoolFilling
        expr: ringonce_spool_bytes / ringonce_spool_capacity_bytes > 0.5
        labels: {severity: page}
        annotations:
          summary: "The spool of {{ $labels.instance }} is over half full."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncespoolfilling
      - alert: RingonceSpoolNotDraining
        expr: ringonce_spool_records > 0
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.instance }} has had events only in its spool for 10 minutes."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncespoolnotdraining
      - alert: RingoncePartitionNotRunning
        expr: count by (job, role) (ringonce_partition_state{state=~"stopped|restoring"} == 1) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Partitions of the {{ $labels.role }} are not running."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncepartitionnotrunning
      - alert: RingonceGrowthUnfinished
        expr: max by (job) (ringonce_partition_count - ringonce_open_partition_count) > 0
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: "A growth of the partitions has been unfinished for 15 minutes."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncegrowthunfinished
      - alert: RingonceCallListsIncomplete
        expr: sum by (job) (ringonce_call_lists_incomplete) > 0
        for: 30m
        labels: {severity: warn}
        annotations:
          summary: "New partitions have sent every event through their ancestors for 30 minutes."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncecalllistsincomplete
      - alert: RingonceNoProcessor
        expr: count by (job) (ringonce_spool_capacity_bytes) unless count by (job) (ringonce_partition_state{role="processor"})
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Gateways run, and no processor does."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncenoprocessor
      - alert: RingonceNoRelay
        expr: max by (job) (ringonce_relay_needed) == 1 unless count by (job) (ringonce_partition_state{role="relay"})
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "There are destinations, and no relay runs."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncenorelay
      - alert: RingonceLagging
        expr: sum by (job, role) (ringonce_lag_records) > 10000
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "The {{ $labels.role }} is over 10,000 records behind."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncelagging
      - alert: RingonceTransactionHanging
        expr: max by (job, topic, partition) (ringonce_unstable_records) > 0 and max by (job, topic, partition) (resets(ringonce_unstable_records[10m])) == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Readers of partition {{ $labels.partition }} of {{ $labels.topic }} are stalled."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncetransactionhanging
      - alert: RingonceTopicFault
        expr: max by (job) (ringonce_topic_faults) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A topic is no longer as the guarantees need."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncetopicfault
      - alert: RingonceDestinationBehind
        expr: max by (job, destination) (ringonce_oldest_waiting_seconds) > 900 unless max by (job, destination) (ringonce_paused_partitions) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "An effect has waited over 15 minutes for {{ $labels.destination }}."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncedestinationbehind
      - alert: RingonceDeadLetters
        expr: sum by (job, reason) (ringonce_dead_letters_unclosed) > 0
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: "Dead letters wait for a person: {{ $labels.reason }}."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncedeadletters
      - alert: RingonceUnknownValues
        expr: >-
          count by (job, source, field, value) (
            increase(ringonce_unknown_values_total[1h]) > 0
            or (ringonce_unknown_values_total unless last_over_time(ringonce_unknown_values_total[1d] offset 1h))
          )
        labels: {severity: warn}
        annotations:
          summary: "The source {{ $labels.source }} has sent an unknown {{ $labels.field }}: {{ $labels.value }}."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceunknownvalues
      - alert: RingonceSourcesDiffer
        expr: count by (job) (count_values by (job) ("digest", ringonce_sources_digest)) > 1
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "Running processes have different sources."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncesourcesdiffer
      - alert: RingonceBooksDiffer
        expr: max by (job, source, difference) (ringonce_reconcile_differences) > 0
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: "The source {{ $labels.source }} differs from its provider: {{ $value }} {{ $labels.difference }}."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncebooksdiffer
      - alert: RingonceReconcileFailing
        expr: max by (job, source) (ringonce_reconcile_failures + ringonce_reconcile_overdue) > 0
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: "Reconciling the source {{ $labels.source }} fails or is overdue."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncereconcilefailing
      - alert: RingonceSpoolSetAside
        expr: ringonce_spool_aside_files > 0
        labels: {severity: page}
        annotations:
          summary: "The spool of {{ $labels.instance }} has set events aside."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncespoolsetaside
      - alert: RingonceConfigStale
        expr: ringonce_config_stale == 1
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.instance }} has refused an edit of its configuration."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringonceconfigstale
      # Issuers renew with a third of the lifetime left, so this stays quiet for short-lived certificates too.
      - alert: RingonceCertificateExpiring
        expr: >-
          ringonce_certificate_expiry_timestamp_seconds - time()
          < clamp_max((ringonce_certificate_expiry_timestamp_seconds - ringonce_certificate_start_timestamp_seconds) / 5, 14 * 86400)
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "The {{ $labels.listener }} certificate of {{ $labels.instance }} has not been renewed, and is about to expire."
          runbook_url: https://github.com/ringonce/ringonce/blob/main/docs/runbook.md#ringoncecertificateexpiring

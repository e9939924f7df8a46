# Each `runbook` is an entry of docs/runbook.md. The scrape job's name must start with keepwatch.
groups:
  - name: keepwatch
    rules:
      - alert: KeepwatchDown
        expr: up{job=~"keepwatch.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook: docs/runbook.md#keepwatchdown

      - alert: KeepwatchNoLeader
        expr: |
          min by (service, mode, chain_id, core, wallet) (
            keepwatch_profile_info * on (job, instance) group_left keepwatch_standby
          ) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Every {{ $labels.service }} of {{ $labels.core }} stands by"
          runbook: docs/runbook.md#keepwatchnoleader

      - alert: KeepwatchHalted
        expr: keepwatch_halted == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is halted until an operator answers"
          runbook: docs/runbook.md#keepwatchhalted

      - alert: KeepwatchNotAccepted
        expr: keepwatch_awaits_acceptance == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} starts nothing until keepwatch accept passes"
          runbook: docs/runbook.md#keepwatchnotaccepted

      - alert: KeepwatchConfigDrift
        expr: keepwatch_config_drift == 1 unless keepwatch_awaits_acceptance == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The chain or contracts of {{ $labels.instance }} are not as configured"
          runbook: docs/runbook.md#keepwatchconfigdrift

      - alert: KeepwatchBlocksStalled
        expr: keepwatch_last_block_age_seconds > keepwatch_last_block_age_limit_seconds
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has processed no block for {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#keepwatchblocksstalled

      - alert: KeepwatchUnhealthy
        expr: keepwatch_healthy == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is unhealthy; /healthz says why"
          runbook: docs/runbook.md#keepwatchunhealthy

      - alert: KeepwatchRpcErrors
        expr: sum without (class) (increase(keepwatch_rpc_errors_total[10m])) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Calls from {{ $labels.instance }} to its nodes keep failing"
          runbook: docs/runbook.md#keepwatchrpcerrors

      - alert: KeepwatchSimulationErrors
        expr: increase(keepwatch_simulation_errors_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "An action of {{ $labels.instance }} simulates to an unexpected result"
          runbook: docs/runbook.md#keepwatchsimulationerrors

      - alert: KeepwatchTransactionStuck
        expr: keepwatch_pending_transaction_age_seconds > 600
        labels: { severity: critical }
        annotations:
          summary: "A transaction of {{ $labels.instance }} has waited {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#keepwatchtransactionstuck

      - alert: KeepwatchJobOverdue
        expr: keepwatch_action_overdue == 1
        labels: { severity: critical }
        annotations:
          summary: "A job of {{ $labels.action }} is overdue; /healthz says why"
          runbook: docs/runbook.md#keepwatchjoboverdue

      - alert: KeepwatchRunsMissed
        expr: increase(keepwatch_missed_runs_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A job of {{ $labels.instance }} stopped being due without a run"
          runbook: docs/runbook.md#keepwatchrunsmissed

      - alert: KeepwatchPaused
        expr: keepwatch_pause_age_seconds > 300
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot explain a nonce of its wallet"
          runbook: docs/runbook.md#keepwatchpaused

      - alert: KeepwatchGasWasted
        expr: sum without (outcome) (increase(keepwatch_receipts_total{outcome!="success"}[1h])) > 3
        labels: { severity: warning }
        annotations:
          summary: "Transactions of {{ $labels.instance }} revert, do nothing or are cancelled"
          runbook: docs/runbook.md#keepwatchgaswasted

      - alert: KeepwatchGasLow
        expr: keepwatch_wallet_actions_left < 20
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The wallet of {{ $labels.instance }} pays for {{ $value }} more actions"
          runbook: docs/runbook.md#keepwatchgaslow

      - alert: KeepwatchPostHeld
        expr: keepwatch_destination_held == 1
        labels: { severity: critical }
        annotations:
          summary: "A post to {{ $labels.destination }} waits for an operator's answer"
          runbook: docs/runbook.md#keepwatchpostheld

      - alert: KeepwatchPostsWaiting
        expr: keepwatch_destination_wait_seconds > 900
        labels: { severity: warning }
        annotations:
          summary: "A post has waited {{ $value | humanizeDuration }} for {{ $labels.destination }}"
          runbook: docs/runbook.md#keepwatchpostswaiting

      - alert: KeepwatchPostsParked
        expr: delta(keepwatch_destination_parked_posts[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} refused a post for good"
          runbook: docs/runbook.md#keepwatchpostsparked

      - alert: KeepwatchRelayLagging
        expr: keepwatch_relay_lag_blocks > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} blocks behind the finalized head"
          runbook: docs/runbook.md#keepwatchrelaylagging

      - alert: KeepwatchFinalityStalled
        expr: keepwatch_finality_age_seconds > 15 * keepwatch_last_block_age_limit_seconds
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has seen no block finalized for {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#keepwatchfinalitystalled

      - alert: KeepwatchUndecodableLogs
        expr: increase(keepwatch_undecodable_logs_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} met an event that it cannot word"
          runbook: docs/runbook.md#keepwatchundecodablelogs

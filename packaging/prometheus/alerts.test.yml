# For `promtool test rules`. Each rule fires for the instance "bad", and not for "good", which
# comes as close as a working service does.
rule_files: [alerts.yml]

tests:
  - name: both services
    interval: 1m
    input_series:
      - { series: 'up{job="keepwatch",instance="bad"}', values: 0x60 }
      - { series: 'up{job="keepwatch",instance="good"}', values: 1x58 0 0 }
      - { series: 'up{job="other",instance="good"}', values: 0x60 }
      - { series: 'keepwatch_halted{instance="bad"}', values: 0x59 1 }
      - { series: 'keepwatch_halted{instance="good"}', values: 1x59 0 }
      - { series: 'keepwatch_awaits_acceptance{instance="new"}', values: 0x58 1 1 }
      - { series: 'keepwatch_config_drift{instance="new"}', values: 0x58 1 1 }
      - { series: 'keepwatch_awaits_acceptance{instance="good"}', values: 0x59 1 }
      - { series: 'keepwatch_config_drift{instance="bad"}', values: 0x58 1 1 }
      - { series: 'keepwatch_config_drift{instance="good"}', values: 0x59 1 }
      - { series: 'keepwatch_last_block_age_seconds{instance="bad"}', values: 0x55 60+60x4 }
      - { series: 'keepwatch_last_block_age_limit_seconds{instance="bad"}', values: 120x60 }
      - { series: 'keepwatch_last_block_age_seconds{instance="good"}', values: 0x55 60+60x4 }
      - { series: 'keepwatch_last_block_age_limit_seconds{instance="good"}', values: 1800x60 }
      - { series: 'keepwatch_healthy{instance="bad"}', values: 1x40 0x19 }
      - { series: 'keepwatch_healthy{instance="good"}', values: 1x50 0x9 }
      - { series: 'keepwatch_rpc_errors_total{instance="bad",class="lagging"}', values: 0+1x60 }
      - { series: 'keepwatch_rpc_errors_total{instance="bad",class="quota"}', values: 0+1x60 }
      - { series: 'keepwatch_rpc_errors_total{instance="good",class="quota"}', values: 0x55 99x4 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchDown"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchHalted"}' }
          - { value: 1, labels: '{instance="new",alertname="KeepwatchNotAccepted"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchConfigDrift"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchBlocksStalled"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchUnhealthy"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchRpcErrors"}' }

  - name: standbys
    interval: 1m
    input_series:
      - { series: 'keepwatch_standby{instance="a"}', values: 0x60 }
      - { series: 'keepwatch_standby{instance="b"}', values: 1x60 }
      - { series: 'keepwatch_standby{instance="c"}', values: 1x60 }
      - { series: 'keepwatch_profile_info{instance="a",service="keeper",core="0x1"}', values: 1x60 }
      - { series: 'keepwatch_profile_info{instance="b",service="keeper",core="0x1"}', values: 1x60 }
      - { series: 'keepwatch_profile_info{instance="c",service="relay",core="0x1"}', values: 1x60 }
    alert_rule_test:
      - alertname: KeepwatchNoLeader
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: critical, service: relay, core: "0x1" }
            exp_annotations:
              summary: Every relay of 0x1 stands by
              runbook: docs/runbook.md#keepwatchnoleader

  - name: keeper
    interval: 1m
    input_series:
      - { series: 'keepwatch_simulation_errors_total{instance="bad"}', values: 0x55 1x4 }
      - { series: 'keepwatch_simulation_errors_total{instance="good"}', values: 0x10 5x49 }
      - { series: 'keepwatch_pending_transaction_age_seconds{instance="bad"}', values: 0+11x60 }
      - { series: 'keepwatch_pending_transaction_age_seconds{instance="good"}', values: 36x60 }
      - { series: 'keepwatch_action_overdue{instance="bad",action="a"}', values: 0x59 1 }
      - { series: 'keepwatch_action_overdue{instance="good",action="a"}', values: 1x59 0 }
      - { series: 'keepwatch_missed_runs_total{instance="bad"}', values: 0x55 1x4 }
      - { series: 'keepwatch_missed_runs_total{instance="good"}', values: 5x60 }
      - { series: 'keepwatch_pause_age_seconds{instance="bad"}', values: 0x50 60+60x9 }
      - { series: 'keepwatch_pause_age_seconds{instance="good"}', values: 0x59 60 }
      - { series: 'keepwatch_receipts_total{instance="bad",outcome="reverted"}', values: 0x9 2x50 }
      - { series: 'keepwatch_receipts_total{instance="bad",outcome="cancelled"}', values: 0x9 2x50 }
      - { series: 'keepwatch_receipts_total{instance="good",outcome="reverted"}', values: 0x9 1x50 }
      - { series: 'keepwatch_receipts_total{instance="good",outcome="success"}', values: 0+5x60 }
      - { series: 'keepwatch_wallet_actions_left{instance="bad"}', values: 70-1x60 }
      - { series: 'keepwatch_wallet_actions_left{instance="good"}', values: 90x58 9 9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchSimulationErrors"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchTransactionStuck"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchJobOverdue"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchRunsMissed"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchPaused"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchGasWasted"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchGasLow"}' }

  - name: relay
    interval: 1m
    input_series:
      - { series: 'keepwatch_destination_held{instance="bad"}', values: 0x59 1 }
      - { series: 'keepwatch_destination_held{instance="good"}', values: 0x60 }
      - { series: 'keepwatch_destination_wait_seconds{instance="bad"}', values: 0x40 60+60x19 }
      - { series: 'keepwatch_destination_wait_seconds{instance="good"}', values: 120x60 }
      - { series: 'keepwatch_destination_parked_posts{instance="bad"}', values: 0x50 1x9 }
      - { series: 'keepwatch_destination_parked_posts{instance="good"}', values: 3x60 }
      - { series: 'keepwatch_relay_lag_blocks{instance="bad"}', values: 0x40 32+5x19 }
      - { series: 'keepwatch_relay_lag_blocks{instance="good"}', values: 0x58 32 32 }
      - { series: 'keepwatch_finality_age_seconds{instance="bad"}', values: 0+60x60 }
      - { series: 'keepwatch_finality_age_seconds{instance="good"}', values: 768x60 }
      - { series: 'keepwatch_last_block_age_limit_seconds{instance="bad"}', values: 120x60 }
      - { series: 'keepwatch_last_block_age_limit_seconds{instance="good"}', values: 120x60 }
      - { series: 'keepwatch_undecodable_logs_total{instance="bad"}', values: 0x50 1x9 }
      - { series: 'keepwatch_undecodable_logs_total{instance="good"}', values: 4x60 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchPostHeld"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchPostsWaiting"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchPostsParked"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchRelayLagging"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchFinalityStalled"}' }
          - { value: 1, labels: '{instance="bad",alertname="KeepwatchUndecodableLogs"}' }

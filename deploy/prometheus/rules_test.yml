rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: a healthy gateway raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="postern", instance="a"}', values: 1x20}
      - {series: 'webhook_requests_total{source="shop"}', values: 0+1000x20}
      - {series: 'postern_unavailable_total{source="shop"}', values: 0+1x20}
      - {series: 'postern_config_reloads_total{instance="a", result="failed"}', values: 0x14 1x5}
      - {series: 'postern_config_reloads_total{instance="a", result="ok"}', values: 0x14 1x5}
      - {series: 'postern_alert_notices_total{channel="slack", result="failed"}', values: 0+1x20}
      - {series: 'postern_alert_notices_total{channel="slack", result="sent"}', values: 0+1x20}
      - {series: 'postern_alerts_firing{alert="dead_letters", severity="critical", source="shop"}', values: 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="postern", instance="a"}', values: 1x20}
      - {series: 'up{job="postern", instance="b"}', values: 1x14 0x5}
      - {series: 'webhook_requests_total{source="shop"}', values: 0+100x20}
      - {series: 'postern_unavailable_total{source="shop"}', values: 0x10 0+50x9}
      - {series: 'postern_config_reloads_total{instance="a", result="failed"}', values: 0x14 1x5}
      - {series: 'postern_config_reloads_total{instance="a", result="ok"}', values: 0x20}
      - {series: 'postern_config_restart_needed{instance="a"}', values: 1x20}
      - {series: 'postern_alert_notices_total{channel="slack", result="failed"}', values: 0+1x20}
      - {series: 'postern_alert_notices_total{channel="slack", result="sent"}', values: 4x20}
      - {series: 'postern_alerts_firing{instance="a", alert="dead_letters", severity="critical", source="shop"}', values: 1x20}
      - {series: 'postern_alerts_firing{instance="c", alert="dead_letters", severity="critical", source="shop"}', values: 1x20}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="PosternDown", alertstate="firing", severity="critical", job="postern", instance="b"}'}
          - {value: 1, labels: 'ALERTS{alertname="PosternCannotCommit", alertstate="firing", severity="critical", source="shop"}'}
          - {value: 1, labels: 'ALERTS{alertname="PosternReloadFailed", alertstate="firing", severity="warning", instance="a", result="failed"}'}
          - {value: 1, labels: 'ALERTS{alertname="PosternRestartNeeded", alertstate="firing", severity="warning", instance="a"}'}
          - {value: 1, labels: 'ALERTS{alertname="PosternAlertsUndelivered", alertstate="firing", severity="warning", channel="slack"}'}
          - {value: 1, labels: 'ALERTS{alertname="PosternAlert", alertstate="firing", severity="critical", alert="dead_letters", source="shop"}'}

  - name: a job that is not scraped at all counts as down
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: ALERTS
        eval_time: 5m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="PosternDown", alertstate="firing", severity="critical", job="postern"}'}

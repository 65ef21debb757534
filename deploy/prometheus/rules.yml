# Alerting rules for Postern. Scrape each node's admin listener, with the job name "postern".
#
# The first group detects problems that a gateway cannot report itself. The second group repeats the gateway's own
# alerts. Leave the second group out if those alerts already reach you by webhook, Slack or Telegram.
groups:
  - name: postern-outside
    rules:
      - alert: PosternDown
        expr: up{job="postern"} == 0 or absent(up{job="postern"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A Postern node does not respond.
          next_step: Start the node. If no other node is receiving, callbacks are failing. Some providers never retry.
      - alert: PosternCannotCommit
        expr: sum by (source) (rate(postern_unavailable_total[2m])) > 0.01 * sum by (source) (rate(webhook_requests_total[2m]))
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Callbacks to {{ $labels.source }} get 503."
          next_step: Check the database, its disk, and /readyz. The gateway cannot send alerts while the store is down.
      - alert: PosternReloadFailed
        expr: >-
          increase(postern_config_reloads_total{result="failed"}[10m]) > 0
          unless ignoring (result) increase(postern_config_reloads_total{result="ok"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Postern rejected a changed configuration, and still runs with the old configuration.
          next_step: Find "reload failed" in that node's log. With this file, the node may fail to restart.
      - alert: PosternRestartNeeded
        expr: postern_config_restart_needed > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A setting has changed, and Postern still runs with its old value.
          next_step: Find the setting in the log. Restart that node, or undo the change.
      - alert: PosternAlertsUndelivered
        expr: >-
          sum by (channel) (increase(postern_alert_notices_total{result!="sent"}[15m])) > 3
          unless sum by (channel) (increase(postern_alert_notices_total{result="sent"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Postern cannot send its alerts to {{ $labels.channel }}."
          next_step: Find the service's response in the log. Run "postern alerts list" to see the firing alerts.
  - name: postern-own
    rules:
      - alert: PosternAlert
        # Every node reports the whole cluster's alerts.
        expr: max by (alert, severity, source) (postern_alerts_firing) > 0
        annotations:
          summary: "Postern reports {{ $labels.alert }}."
          next_step: Run "postern alerts list" to see the details and the next step.

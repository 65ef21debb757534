{{- if .Values.serviceMonitor.enabled }}
{{- if and .Values.adminTLS.secret (not .Values.serviceMonitor.tlsConfig) }}
{{- fail "With adminTLS, Prometheus needs serviceMonitor.tlsConfig. Give at least the certificate's name in serverName." }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "postern.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "postern.selector" . | nindent 6 }}
      app.kubernetes.io/component: admin
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The rules for Prometheus expect job="postern".
      relabelings:
        - {action: replace, targetLabel: job, replacement: postern}
      {{- if .Values.adminTLS.secret }}
      scheme: https
      tlsConfig:
        {{- toYaml .Values.serviceMonitor.tlsConfig | nindent 8 }}
      {{- else }}
      scheme: http
      {{- end }}
{{- end }}

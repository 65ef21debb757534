{{- if .Values.networkPolicy.enabled }}
{{- $adminFrom := .Values.networkPolicy.adminFrom }}
{{- if .Values.serviceMonitor.enabled }}
{{- $adminFrom = concat $adminFrom .Values.serviceMonitor.from }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "postern.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
        {{- range include "postern.apiPorts" . | fromJsonArray }}
        - port: {{ . }}
        {{- end }}
    {{- /* A rule without peers would let everybody in. */}}
    {{- with $adminFrom }}
    - ports:
        - port: 8081
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}

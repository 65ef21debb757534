apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
data:
  postern.yaml: |
    {{- include "postern.config" . | nindent 4 }}

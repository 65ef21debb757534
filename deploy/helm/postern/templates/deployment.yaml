{{- if eq .Values.store "postgres" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "postern.selector" . | nindent 6 }}
  template:
    {{- include "postern.pod" . | nindent 4 }}
{{- end }}

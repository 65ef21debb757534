{{- if eq .Values.store "sqlite" }}
# Unlike a Deployment, a StatefulSet never starts a new pod before the old one has ended, not even after an eviction.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  serviceName: {{ include "postern.name" . }}-admin
  # With the default policy, an upgrade would not replace a pod that fails to start.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "postern.selector" . | nindent 6 }}
  template:
    {{- include "postern.pod" . | nindent 4 }}
{{- end }}

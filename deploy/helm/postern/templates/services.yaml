apiVersion: v1
kind: Service
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  # This keeps the address of the sender, for allow_ips and the log.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "postern.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "postern.name" . }}-admin
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  selector:
    {{- include "postern.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8081, targetPort: admin}
{{- with include "postern.apiPorts" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "postern.name" $ }}-apis
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "postern.selector" $ | nindent 4 }}
  ports:
    {{- range . }}
    - {name: api-{{ . }}, port: {{ . }}}
    {{- end }}
{{- end }}

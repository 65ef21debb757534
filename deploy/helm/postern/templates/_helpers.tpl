{{/* The name leaves room for "-admin", and for the hash that a StatefulSet adds in a label. */}}
{{- define "postern.name" -}}
{{- ternary .Release.Name (printf "%s-postern" .Release.Name) (contains "postern" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "postern.selector" -}}
app.kubernetes.io/name: postern
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "postern.labels" -}}
{{ include "postern.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The names of the Secrets to mount, as a JSON list. */}}
{{- define "postern.secrets" -}}
{{- $names := concat (list .Values.adminToken.secret .Values.masterKey.secret .Values.adminTLS.secret) .Values.secrets }}
{{- if eq .Values.store "postgres" }}
{{- $names = append $names .Values.postgres.secret }}
{{- end }}
{{- $names | compact | uniq | sortAlpha | toJson }}
{{- end }}

{{/* The ports of the guarded APIs, as a JSON list. */}}
{{- define "postern.apiPorts" -}}
{{- $ports := list }}
{{- range $name, $api := .Values.config.apis }}
{{- $port := $api.listen | toString | splitList ":" | last | atoi }}
{{- if not $port }}
{{- fail (printf "config.apis.%s.listen must end in a port, such as \":8090\"." $name) }}
{{- end }}
{{- $ports = append $ports $port }}
{{- end }}
{{- toJson $ports }}
{{- end }}

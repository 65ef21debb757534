{{/* Refuses the values that would lose events, or with which Postern would not start. */}}
{{- define "postern.check" -}}
{{- $config := .Values.config }}
{{- if eq .Values.store "sqlite" }}
  {{- if gt (int .Values.replicaCount) 1 }}
    {{- fail "SQLite allows only one replica, because only one process can use its file. Set replicaCount to 1, or set store to postgres." }}
  {{- end }}
  {{- if hasKey $config "store_file" }}
    {{- fail "config.store_file is for PostgreSQL. Set store to postgres." }}
  {{- end }}
{{- else if eq (empty .Values.postgres.secret) (empty $config.store_file) }}
  {{- fail "Give the database's URL once: either in postgres.secret, or in config.store_file with postgres.secret set to \"\"." }}
{{- end }}
{{- range $setting, $advice := dict
  "listen" "Use service.port." "admin_listen" "The admin port is 8081." "admin_tls" "Use adminTLS.secret."
  "store" "Use store and postgres.secret." "shutdown_timeout" "Use shutdown.timeoutSeconds."
  "admin_token" "Use adminToken." "master_key" "Use masterKey." }}
  {{- if hasKey $config $setting }}
    {{- fail (printf "The chart sets config.%s itself. %s" $setting $advice) }}
  {{- end }}
{{- end }}
{{- if eq (empty .Values.adminToken.secret) (empty $config.admin_token_file) }}
  {{- fail "Give the admin token once: either in adminToken.secret, or in config.admin_token_file with adminToken.secret set to \"\"." }}
{{- end }}
{{- if and .Values.masterKey.secret $config.master_key_file }}
  {{- fail "To use config.master_key_file, set masterKey.secret to \"\"." }}
{{- end }}
{{- if and $config.encrypt_payloads (not .Values.masterKey.secret) (not $config.master_key_file) }}
  {{- fail "config.encrypt_payloads needs a master key. Name its Secret in masterKey.secret." }}
{{- end }}
{{- if and $config.node_name (gt (int .Values.replicaCount) 1) (not (contains "${" (toString $config.node_name))) }}
  {{- fail "config.node_name would give every replica the same name. Remove it, and each pod uses its own." }}
{{- end }}
{{- if not (or $config.sources $config.apis) }}
  {{- fail "config.sources needs at least one source. The chart's file ci/sqlite-values.yaml is an example." }}
{{- end }}
{{- end }}

{{/* The text of postern.yaml. */}}
{{- define "postern.config" -}}
{{- include "postern.check" . }}
{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "listen" ":8080" }}
{{- $_ = set $config "admin_listen" ":8081" }}
{{- $_ = set $config "shutdown_timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds)) }}
{{- if eq .Values.store "sqlite" }}
  {{- $_ = set $config "store" "/var/lib/postern/postern.db" }}
{{- else if .Values.postgres.secret }}
  {{- $_ = set $config "store_file" (printf "/secrets/%s/%s" .Values.postgres.secret .Values.postgres.key) }}
{{- end }}
{{- with .Values.adminToken.secret }}
  {{- $_ = set $config "admin_token_file" (printf "/secrets/%s/%s" . $.Values.adminToken.key) }}
{{- end }}
{{- with .Values.masterKey.secret }}
  {{- $files := list }}
  {{- range $.Values.masterKey.keys }}
    {{- $files = append $files (printf "/secrets/%s/%s" $.Values.masterKey.secret .) }}
  {{- end }}
  {{- $_ = set $config "master_key_file" $files }}
{{- end }}
{{- with .Values.adminTLS.secret }}
  {{- $_ = set $config "admin_tls" (dict "cert_file" (printf "/secrets/%s/tls.crt" .) "key_file" (printf "/secrets/%s/tls.key" .)) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/*
A change of this text replaces the pods. On PostgreSQL that is any change, so a wrong configuration stops the rollout.
On SQLite a restart refuses callbacks, so it is only a change that a reload cannot apply.
*/}}
{{- define "postern.restartOn" -}}
{{- $config := .Values.config }}
{{- if eq .Values.store "postgres" }}
  {{- include "postern.config" . }}
{{- else }}
  {{- empty $config.tls }} {{ empty (or $config.replay_cache $config.replay_cache_file) }}
  {{- range $name, $api := $config.apis }} {{ $name }} {{ empty $api.tls }}{{ end }}
{{- end }}
{{- end }}

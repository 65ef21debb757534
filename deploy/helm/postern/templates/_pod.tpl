{{/* The pod template, for both stores. */}}
{{- define "postern.pod" -}}
{{- $sqlite := eq .Values.store "sqlite" }}
{{- $delay := ternary 0 (int .Values.shutdown.delaySeconds) $sqlite }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.adminTLS.secret) }}
{{- $secrets := include "postern.secrets" . | fromJsonArray -}}
metadata:
  labels:
    {{- merge (include "postern.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    checksum/config: {{ include "postern.restartOn" . | sha256sum | quote }}
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "postern.name" . }}
  automountServiceAccountToken: {{ .Values.serviceAccount.automountToken }}
  # Otherwise a Service named postern would add variables that start with POSTERN_.
  enableServiceLinks: false
  # The last 10 seconds are for closing the store.
  terminationGracePeriodSeconds: {{ add $delay .Values.shutdown.timeoutSeconds 10 }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $.Values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if not $sqlite }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "postern.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  containers:
    - name: postern
      image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [serve, -c, /etc/postern/postern.yaml]
      {{- with .Values.env }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: http, containerPort: 8080}
        - {name: admin, containerPort: 8081}
        {{- range include "postern.apiPorts" . | fromJsonArray }}
        - {name: api-{{ . }}, containerPort: {{ . }}}
        {{- end }}
      startupProbe:
        httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
        periodSeconds: 1
        failureThreshold: {{ int .Values.startupSeconds }}
      # This does not depend on the store, because a restart would not bring the store back.
      livenessProbe:
        httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 3
      {{- if $delay }}
      lifecycle:
        preStop:
          sleep: {seconds: {{ $delay }}}
      {{- end }}
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      # Whole directories are mounted, because the kubelet never updates a single mounted file.
      volumeMounts:
        - {name: config, mountPath: /etc/postern, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if $sqlite }}
        - {name: data, mountPath: /var/lib/postern}
        {{- end }}
        {{- range $i, $name := $secrets }}
        - {name: secret-{{ $i }}, mountPath: /secrets/{{ $name }}, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "postern.name" . }}}
    - name: tmp
      emptyDir: {}
    {{- if $sqlite }}
    - name: data
      persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default (include "postern.name" .) | quote }}}
    {{- end }}
    {{- range $i, $name := $secrets }}
    - name: secret-{{ $i }}
      secret: {secretName: {{ quote $name }}, defaultMode: 288} # That is 0440.
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

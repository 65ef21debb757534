{{- if and (eq .Values.store "sqlite") (not .Values.persistence.existingClaim) }}
# This is not a claim template. With one, "kubectl scale" would make a second store, and events would be delivered twice.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "postern.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "postern.labels" . | nindent 4 }}
  annotations:
    # The volume may hold payments that are not delivered yet.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}

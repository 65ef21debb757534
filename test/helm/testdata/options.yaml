adminToken: {secret: ""}
masterKey: {secret: keys.v2, keys: [new, old]}
persistence: {existingClaim: mine}
service: {type: LoadBalancer, port: 443, annotations: {example.com/internal: "true"}}
serviceAccount: {automountToken: true, annotations: {example.com/role: postern}}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
podDisruptionBudget: {maxUnavailable: 0}
imagePullSecrets: [{name: registry}]
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: payments, operator: Exists}]
podLabels: {team: payments}
podAnnotations: {example.com/note: "1"}
env: [{name: OTEL_SERVICE_NAME, value: payments}]
extraVolumes:
  - name: csi
    csi: {driver: secrets-store.csi.k8s.io, readOnly: true, volumeAttributes: {secretProviderClass: postern}}
extraVolumeMounts: [{name: csi, mountPath: /mnt/csi, readOnly: true}]
config:
  admin_token_file: /mnt/csi/token
  alerts:
    telegram: {token_file: /mnt/csi/telegram, chat_id: -1001234567890}
  apis:
    payouts: {listen: ":8090", upstream: "http://payouts", clients: {billing: {keys: stored}}}

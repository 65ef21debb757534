# docs/kubernetes.md explains these values. The directory ci has two complete examples.

# No image is published. Build the Dockerfile, and push the image to your registry.
image:
  repository: postern
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

# sqlite runs one pod with a volume. postgres runs any number of pods.
store: sqlite
replicaCount: 1

# The content of postern.yaml. It goes into a ConfigMap, so give each secret as a file, such as
# secret_file: /secrets/stripe/webhook-secret. The chart sets the addresses and the store.
config:
  encrypt_payloads: true

# The chart makes no Secret. It mounts each existing Secret that is named here at /secrets/NAME.
# To take one of the next three from elsewhere, set its secret to "", and name its file in config.
adminToken:
  secret: postern
  key: admin-token
masterKey:
  secret: postern
  # The first one encrypts. List two while you replace the master key.
  keys: [master-key]
# The postgres:// URL. It is used only with store: postgres.
postgres:
  secret: postern
  key: database-url
# A Secret with tls.crt and tls.key turns on HTTPS for the admin port.
adminTLS:
  secret: ""
# More Secrets, for the files that config names.
secrets: []

# The volume of the SQLite store. It must not be a network file system, such as NFS.
persistence:
  size: 10Gi
  storageClass: ""
  # Use ReadWriteOnce only if your storage does not offer ReadWriteOncePod.
  accessMode: ReadWriteOncePod
  existingClaim: ""

# The Service for callbacks. The admin port has its own, which is always inside the cluster.
service:
  type: ClusterIP
  port: 8080
  annotations: {}

networkPolicy:
  enabled: true
  # The peers that may reach the admin port. With none, use kubectl port-forward.
  adminFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # How Prometheus checks the certificate of adminTLS.
  tlsConfig: {}
  # The network policy lets these peers reach the admin port too.
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}

podDisruptionBudget:
  enabled: true
  # On SQLite, 0 stops a drain of the pod's node until you delete the pod yourself.
  maxUnavailable: 1

shutdown:
  # On PostgreSQL, a pod goes on serving for this long, while load balancers stop using it.
  delaySeconds: 10
  # Requests and attempts then get this long to finish.
  timeoutSeconds: 10

# How long a start may take. It includes the migration of the store.
startupSeconds: 600

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}

# These two meet the restricted Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccount:
  annotations: {}
  # Postern does not call the Kubernetes API. An injected Vault Agent needs the token.
  automountToken: false

env: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

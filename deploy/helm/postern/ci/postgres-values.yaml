# Two pods on PostgreSQL, with HTTPS on the admin port. The Secret postern also has database-url.
store: postgres
replicaCount: 2
adminTLS: {secret: postern-admin-tls}
secrets: [stripe]
config:
  sources:
    stripe:
      provider: stripe
      keys: [{id: v1, secret_file: /secrets/stripe/webhook-secret}]
      deliver: {url_file: /secrets/stripe/app-url, secret_file: /secrets/stripe/app-secret}
networkPolicy:
  adminFrom:
    - podSelector:
        matchLabels: {app: shop}
serviceMonitor:
  enabled: true
  tlsConfig:
    serverName: postern-admin
    ca:
      secret: {name: postern-admin-tls, key: ca.crt}

# One pod on SQLite. The Secret postern has admin-token and master-key.
secrets: [stripe]
config:
  sources:
    stripe:
      provider: stripe
      keys: [{id: v1, secret_file: /secrets/stripe/webhook-secret}]
      deliver: {url_file: /secrets/stripe/app-url, secret_file: /secrets/stripe/app-secret}

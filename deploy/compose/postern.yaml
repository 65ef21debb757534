# yaml-language-server: $schema=../postern.schema.json
listen: :8080
admin_listen: :8081 # compose.yaml publishes this port only on the host's loopback address.
admin_token: ${ADMIN_TOKEN}
master_key: ${MASTER_KEY}
encrypt_payloads: true
store: ${DATABASE_URL}

sources:
  shop: # POST /hooks/shop. Events are only stored until you add "deliver".
    provider: stripe
    keys: [{id: v1, secret: "${STRIPE_SECRET}"}]

# Only "postern send" reads this file. It uses the key to sign events like the payment processor does.
listen: 127.0.0.1:8080
sources:
  deposits:
    provider: generic
    keys: [{id: v1, secret: "${LEDGER_SECRET}"}]

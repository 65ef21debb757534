# Only for "postern send", to sign events as the processor would.
listen: 127.0.0.1:8080
sources:
  deposits:
    provider: generic
    keys: [{id: v1, secret: "${LEDGER_SECRET}"}]

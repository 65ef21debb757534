title: GitLab, with a signing token
algorithm: hmac-sha256
secret:
  encoding: base64
  prefix: whsec_
  mistakes:
    glpat-: a GitLab access token; use the webhook's signing token, which starts with whsec_
signed: "{header:webhook-id}.{timestamp}.{body}"
signature: {header: webhook-signature, separator: " ", prefix: "v1,", encoding: base64}
timestamp: {header: webhook-timestamp, format: unix}
event_id: header:webhook-id
own_event_id: true
event_type: object_kind|event_name
forward_headers: [X-Gitlab-Event, X-Gitlab-Instance]
max_body: 25MiB
notes:
  - >-
    GitLab's older secret token is not a signature, so Postern rejects requests that have only that token. The token's
    header is never stored or forwarded.
sample:
  headers: {webhook-id: "{id}", X-Gitlab-Event: Push Hook}
  body: '{"object_kind":"push","ref":"refs/heads/main","project_id":4200}'

title: GitHub
algorithm: hmac-sha256
secret:
  mistakes:
    ghp_: &token a GitHub access token; use the secret from the webhook's settings
    github_pat_: *token
signed: "{body}"
signature: {header: X-Hub-Signature-256, prefix: "sha256=", encoding: hex}
insecure_unsigned_headers: {event_type: X-GitHub-Event}
forward_headers: [X-GitHub-Event, X-GitHub-Delivery, X-GitHub-Hook-ID]
max_body: 25MiB
notes:
  - GitHub signs no id and no timestamp, so Postern dedupes on the body. Two equal bodies are treated as one event.
  - GitHub never retries automatically. After an outage, redeliver the events from GitHub's settings page.
sample:
  headers: {X-GitHub-Event: ping, X-GitHub-Delivery: "{id}"}
  body: '{"zen":"Sample {id}","hook_id":1}'

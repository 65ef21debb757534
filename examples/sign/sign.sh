#!/bin/sh
# Usage: sign.sh BASE_URL METHOD TARGET BODY
# Set the environment variables AUDIENCE, KEY_ID and SECRET first.
# The secret is visible in the process list while openssl runs, so use this script only on your own machine.
set -eu
method=$(printf %s "$2" | tr a-z A-Z)
base=$1 target=$3 body=$4 type=application/json idempotency=${IDEMPOTENCY_KEY:-}
timestamp=$(date +%s)
nonce=$(openssl rand -hex 16)
digest=$(printf %s "$body" | openssl dgst -sha256 -r | cut -d' ' -f1)
signature=$(printf 'postern-v1\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s' \
	"$AUDIENCE" "$KEY_ID" "$timestamp" "$nonce" "$method" "$target" "$type" "$idempotency" "$digest" |
	openssl dgst -sha256 -hmac "$SECRET" -r | cut -d' ' -f1)
printf %s "$body" | curl -sS --fail-with-body --globoff --path-as-is -X "$method" "$base$target" --data-binary @- \
	-H "Content-Type: $type" -H "Idempotency-Key: $idempotency" \
	-H "X-Key-Id: $KEY_ID" -H "X-Timestamp: $timestamp" -H "X-Nonce: $nonce" -H "X-Signature: $signature"

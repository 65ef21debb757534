#!/bin/sh
# Run it:    sign.sh BASE_URL METHOD TARGET [BODY]
# Source it: . ./sign.sh, and then call signed_curl with the same arguments.
# Set the environment variables AUDIENCE, KEY_ID and SECRET first.
# The secret is visible in the process list while openssl runs, so use this script only on your own machine.

# The function runs in a subshell, so it changes no variable or option of the caller.
signed_curl() (
	set -eu
	: "${3:?usage: BASE_URL METHOD TARGET [BODY]}" "${AUDIENCE:?}" "${KEY_ID:?}" "${SECRET:?}"
	method=$(printf %s "$2" | tr a-z A-Z)
	base=$1 target=$3 body=${4:-} idempotency=${IDEMPOTENCY_KEY:-}
	type=${body:+application/json}
	timestamp=$(date +%s)
	nonce=$(openssl rand -hex 16)
	digest=$(printf %s "$body" | openssl dgst -sha256 -r | cut -d' ' -f1)
	signature=$(printf 'postern-v1\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s' \
		"$AUDIENCE" "$KEY_ID" "$timestamp" "$nonce" "$method" "$target" "$type" "$idempotency" "$digest" |
		openssl dgst -sha256 -hmac "$SECRET" -r | cut -d' ' -f1)
	set --
	[ -z "$body" ] && [ "$method" = GET ] || set -- --data-binary @-
	printf %s "$body" | curl -sS --fail-with-body --globoff --path-as-is -X "$method" "$base$target" "$@" \
		-H "Content-Type: $type" -H "Idempotency-Key: $idempotency" \
		-H "X-Key-Id: $KEY_ID" -H "X-Timestamp: $timestamp" -H "X-Nonce: $nonce" -H "X-Signature: $signature"
)

# A shell cannot tell whether a file is sourced. So a request is sent only if the program that runs is this file.
case ${ZSH_EVAL_CONTEXT:-} in *:file) return ;; esac
if grep -qs '^signed_curl() ($' "$0"; then signed_curl "$@"; fi

"""Run it: python3 sign.py BASE_URL METHOD TARGET [BODY]

Import it: from sign import signed_request
Set the environment variables AUDIENCE, KEY_ID and SECRET first.
"""
import hashlib
import hmac
import os
import secrets
import sys
import time
import urllib.error
import urllib.request


def signed_request(base: str, method: str, target: str, body: bytes = b"",
                   idempotency_key: str = "") -> urllib.request.Request:
    """Call this function again for each attempt, because each attempt needs a new nonce.

    The target is the path and query, already percent-encoded.
    """
    key_id, content_type = os.environ["KEY_ID"], "application/json" if body else ""
    timestamp, nonce = str(time.time_ns() // 1_000_000), secrets.token_hex(16)
    signed = "\n".join(["postern-v1", os.environ["AUDIENCE"], key_id, timestamp, nonce, method.upper(), target,
                        content_type, idempotency_key, hashlib.sha256(body).hexdigest()])
    headers = {"X-Key-Id": key_id, "X-Timestamp": timestamp, "X-Nonce": nonce,
               "X-Signature": hmac.new(os.environ["SECRET"].encode(), signed.encode(), "sha256").hexdigest()}
    if content_type:
        headers["Content-Type"] = content_type
    if idempotency_key:
        headers["Idempotency-Key"] = idempotency_key
    request = urllib.request.Request(base + target, data=body or None, method=method.upper())
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    return request


def main(base: str, method: str, target: str, body: str = "") -> int:
    request = signed_request(base, method, target, body.encode(), os.environ.get("IDEMPOTENCY_KEY", ""))
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        sys.stdout.buffer.write(response.read())
        return 0 if response.status < 300 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (4, 5) else __doc__)

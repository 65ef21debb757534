# A consumer that pulls. It needs POSTERN_PULL_URL (…/pull/SOURCE/NAME), POSTERN_PULL_TOKEN and APP_SECRET.
import base64, hmac, http.client, json, os, sys, time, urllib.error, urllib.request

key = base64.b64decode(os.environ["APP_SECRET"].removeprefix("whsec_"))
lease = "lease?max=10&wait=20s&for=" + os.environ.get("LEASE", "30s")


def handle(id, body):
    # In your app, insert the id under a unique index, in the transaction that does the work.
    print(id, body.decode(), flush=True)


def call(operation, body):
    url = os.environ["POSTERN_PULL_URL"] + "/" + operation
    token = {"Authorization": "Bearer " + os.environ["POSTERN_PULL_TOKEN"]}
    while True:
        try:
            with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), token), timeout=40) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as refusal:
            if refusal.code < 500 and refusal.code != 429:
                sys.exit(f"{refusal}: {refusal.read().decode()}")
            print("trying again after", refusal, file=sys.stderr)
        except (OSError, http.client.HTTPException) as error:
            print("trying again after", repr(error), file=sys.stderr)  # The gateway is restarting, or the network is down.
        time.sleep(1)


def check(headers, body):
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    want = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    if not any(hmac.compare_digest(given, want) for given in headers["webhook-signature"].split()):
        raise ValueError("the signature is wrong")


while True:
    for message in call(lease, {})["messages"]:
        body, receipts = base64.b64decode(message["body_b64"]), [message["receipt"]]
        try:
            check(message["headers"], body)
            handle(message["headers"]["webhook-id"], body)
        except Exception as error:
            call("nack", {"receipts": receipts, "error": repr(error)})
        else:
            call("ack", {"receipts": receipts})

import base64, decimal, hmac, http.server, json, os, time

key = base64.b64decode(os.environ["APP_SECRET"].removeprefix("whsec_"))
books, seen = {}, set()  # In your app, these are two tables that change in one transaction.
decimal.getcontext().prec = 80  # No floats, and no rounding.

class App(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        id, sent, signatures = (self.headers.get("webhook-" + name, "") for name in ("id", "timestamp", "signature"))
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        want = b"v1," + base64.b64encode(hmac.digest(key, f"{id}.{sent}.".encode() + body, "sha256"))
        signed = any(hmac.compare_digest(s.encode(), want) for s in signatures.split())
        if not signed or abs(time.time() - int(sent)) > 300: return self.send_error(401)
        if id not in seen:
            data = (message := json.loads(body))["data"]
            payment = data["source"], data["kind"], data["payment_id"]
            held = books.get(payment, decimal.Decimal(data.get("opening_credit", {}).get("amount", 0)))
            credit = decimal.Decimal(data.get("credit", {}).get("amount", held))
            if credit != held: print("book", f"{credit - held:f}", data["credit"].get("currency"), flush=True)
            if message["type"] == "payment.paid": print("ship", data.get("order_id"), flush=True)
            books[payment] = credit; seen.add(id)
        self.send_response(204); self.end_headers()

http.server.HTTPServer(("127.0.0.1", int(os.environ.get("PORT", 3000))), App).serve_forever()

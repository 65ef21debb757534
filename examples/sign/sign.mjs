// Usage: node sign.mjs BASE_URL METHOD TARGET BODY
// Set the environment variables AUDIENCE, KEY_ID and SECRET first.
import { createHash, createHmac, randomBytes } from "node:crypto";

const { AUDIENCE, KEY_ID, SECRET, IDEMPOTENCY_KEY } = process.env;

// Call this function again for each attempt, because each attempt needs a new nonce.
function signedFetch(url, method, body, idempotencyKey = "") {
  const { pathname, search } = new URL(url); // The path and query, exactly as fetch will send them.
  const type = "application/json", timestamp = String(Date.now()), nonce = randomBytes(16).toString("hex");
  const signed = ["postern-v1", AUDIENCE, KEY_ID, timestamp, nonce, method.toUpperCase(), pathname + search,
    type, idempotencyKey, createHash("sha256").update(body).digest("hex")].join("\n");
  const headers = {
    "Content-Type": type, "X-Key-Id": KEY_ID, "X-Timestamp": timestamp, "X-Nonce": nonce,
    "X-Signature": createHmac("sha256", SECRET).update(signed).digest("hex"),
  };
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  return fetch(url, { method: method.toUpperCase(), headers, body: body || undefined, redirect: "manual" });
}

const [base, method, target, body] = process.argv.slice(2);
const response = await signedFetch(base + target, method, body, IDEMPOTENCY_KEY);
process.stdout.write(await response.text());
process.exitCode = response.ok ? 0 : 1;

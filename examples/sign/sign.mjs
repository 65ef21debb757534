// Run it:    node sign.mjs BASE_URL METHOD TARGET [BODY]
// Import it: import { signedFetch } from "./sign.mjs";
// Set the environment variables AUDIENCE, KEY_ID and SECRET first.
import { createHash, createHmac, randomBytes } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";

// Call this function again for each attempt, because each attempt needs a new nonce.
export function signedFetch(url, method = "GET", body = "", idempotencyKey = "") {
  const { AUDIENCE, KEY_ID, SECRET } = process.env;
  if (!AUDIENCE || !KEY_ID || !SECRET) throw new Error("set AUDIENCE, KEY_ID and SECRET");
  const { pathname, search } = new URL(url); // The path and query, exactly as fetch will send them.
  const type = body ? "application/json" : "", timestamp = String(Date.now()), nonce = randomBytes(16).toString("hex");
  const signed = ["postern-v1", AUDIENCE, KEY_ID, timestamp, nonce, method.toUpperCase(), pathname + search,
    type, idempotencyKey, createHash("sha256").update(body).digest("hex")].join("\n");
  const headers = {
    "X-Key-Id": KEY_ID, "X-Timestamp": timestamp, "X-Nonce": nonce,
    "X-Signature": createHmac("sha256", SECRET).update(signed).digest("hex"),
  };
  if (type) headers["Content-Type"] = type;
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  return fetch(url, { method: method.toUpperCase(), headers, body: body || undefined, redirect: "manual" });
}

const [script = "", base, method, target, body] = process.argv.slice(1);
if (existsSync(script) && realpathSync(script) === fileURLToPath(import.meta.url)) {
  if (!target) {
    console.error("usage: node sign.mjs BASE_URL METHOD TARGET [BODY]");
    process.exit(2);
  }
  const response = await signedFetch(base + target, method, body, process.env.IDEMPOTENCY_KEY);
  process.stdout.write(await response.text());
  process.exitCode = response.ok ? 0 : 1;
}

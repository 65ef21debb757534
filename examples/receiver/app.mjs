import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const key = Buffer.from(process.env.APP_SECRET.replace("whsec_", ""), "base64");
const books = new Map(), seen = new Set(); // In your app, these are two tables that change in one transaction.
const exact = (amount) => BigInt(amount.split(".")[0] + (amount.split(".")[1] ?? "").padEnd(40, "0")); // No floats.
const text = (n) => n < 0 ? "-" + text(-n) : `${n}`.padStart(41, "0").replace(/\d{40}$/, ".$&").replace(/\.?0*$/, "");

createServer(async (request, response) => {
  const { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": signatures = "" } = request.headers;
  const body = await buffer(request).catch(() => "");
  const want = Buffer.from("v1," + createHmac("sha256", key).update(`${id}.${time}.`).update(body).digest("base64"));
  const signed = signatures.split(" ").some((s) => Buffer.byteLength(s) === want.length && timingSafeEqual(Buffer.from(s), want));
  if (!signed || Math.abs(Date.now() / 1000 - time) > 300) return response.writeHead(401).end();
  if (seen.has(id)) return response.end();
  const { type, data } = JSON.parse(body), payment = `${data.source}/${data.kind}/${data.payment_id}`;
  const held = books.get(payment) ?? exact(data.opening_credit?.amount ?? "0");
  const credit = data.credit ? exact(data.credit.amount) : held;
  if (credit !== held) console.log("book", text(credit - held), data.credit.currency);
  if (type === "payment.paid") console.log("ship", data.order_id);
  books.set(payment, credit), seen.add(id), response.end();
}).listen(process.env.PORT ?? 3000, "127.0.0.1");

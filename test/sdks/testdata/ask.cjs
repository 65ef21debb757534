// Asks a mock through a provider's own SDK, and prints what the SDK has read.
//
//     node ask.cjs PROVIDER URL KEY SECRET SINCE
const https = require("node:https");
const { request } = https;
const net = require("node:net");

const [provider, url, rightKey, secret, start] = process.argv.slice(2);
const mock = new URL(url);
const since = new Date(start);
const seconds = since.getTime() / 1000;

// A new version of an SDK may ignore the address that it is given. It must then fail, and not reach its provider.
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const { host, port } = Array.isArray(args[0]) ? args[0][0] : args[0];
  if (host !== mock.hostname || String(port) !== mock.port) {
    console.error(`${provider} tried to connect to ${host}:${port}`);
    process.exit(1);
  }
  return connect.apply(this, args);
};

// This is for an SDK that has no setting for the address.
function replaceAddress() {
  https.request = (...args) => {
    const options = args.find((arg) => typeof arg === "object");
    const done = args.find((arg) => typeof arg === "function");
    return request({ ...options, host: mock.hostname, hostname: mock.hostname, port: mock.port }, done);
  };
}

async function ids(items) {
  const found = [];
  for await (const item of items) found.push(item.id);
  return found;
}

// Each SDK has order, which returns a payment's order id. It may have list, and others, which returns the id of the
// object that each further request finds.
const sdks = {
  bitpay(key) {
    const client = require("bitpay-sdk").Client.createPosClient(key);
    client.bitPayClient.baseUrl = `${url}/`;
    return { order: async (id) => (await client.getInvoice(id, "pos", false)).orderId };
  },

  async "checkout-com"(key) {
    const { Checkout } = await import("checkout-sdk-node");
    const client = new Checkout(key, { host: url });
    return { order: async (id) => (await client.payments.get(id)).reference };
  },

  gocardless(key) {
    const { GoCardlessClient } = require("gocardless-nodejs");
    const client = new GoCardlessClient(key);
    client._api._baseUrl = url;
    return {
      order: async (id) => (await client.payments.find(id)).metadata.order_id,
      list: () => ids(client.payments.all({ created_at: { gte: start } })),
      others: async () => [(await client.payouts.find("x")).id, (await client.refunds.find("x")).id],
    };
  },

  mercadopago(key) {
    const sdk = require("mercadopago");
    require("./node_modules/mercadopago/dist/utils/config").AppConfig.BASE_URL = url;
    const config = new sdk.MercadoPagoConfig({ accessToken: key });
    return {
      order: async (id) => (await new sdk.Payment(config).get({ id })).external_reference,
      others: async () => [(await new sdk.Chargeback(config).get({ id: "x" })).id],
    };
  },

  midtrans(key) {
    require("midtrans-client/lib/apiConfig").CORE_PRODUCTION_BASE_URL = url;
    const client = new (require("midtrans-client").CoreApi)({ isProduction: true, serverKey: key, clientKey: "unused" });
    return { order: async (id) => (await client.transaction.status(id)).order_id };
  },

  mollie(key) {
    const client = require("@mollie/api-client").createMollieClient({ apiKey: key, apiEndpoint: `${url}/v2/` });
    return {
      order: async (id) => (await client.payments.get(id)).metadata.order_id,
      others: async () => ids(await client.paymentChargebacks.page({ paymentId: "tr_1" })),
    };
  },

  nowpayments(key) {
    replaceAddress();
    const client = new (require("@nowpaymentsio/nowpayments-api-js"))({ apiKey: key });
    return { order: async (id) => (await client.getPaymentStatus({ payment_id: id })).order_id };
  },

  opennode(key) {
    const client = new (require("opennode/dist/client").OpenNodeClient)(key);
    client.instanceV1.defaults.baseURL = `${url}/v1`;
    return {
      order: async (id) => (await client.chargeInfo(id)).order_id,
      others: async () => [(await client.withdrawalInfo("x")).id],
    };
  },

  paddle(key) {
    const client = new (require("@paddle/paddle-node-sdk").Paddle)(key, { environment: url, logLevel: "none" });
    const include = ["adjustments_totals"];
    return {
      order: async (id) => (await client.transactions.get(id, { include })).customData.order_id,
      list: () => ids(client.transactions.list({ include, "updatedAt[GTE]": start })),
      others: () => ids(client.adjustments.list({ transactionId: ["tr_1"] })),
    };
  },

  paypal(key) {
    replaceAddress();
    const sdk = require("@paypal/paypal-server-sdk");
    const client = new sdk.Client({ clientCredentialsAuthCredentials: { oAuthClientId: key, oAuthClientSecret: secret } });
    const payments = new sdk.PaymentsController(client);
    return {
      order: async (id) => (await payments.getCapturedPayment({ captureId: id })).result.customId,
      others: async () => [(await payments.getRefund({ refundId: "x" })).result.id],
    };
  },

  paystack(key) {
    replaceAddress();
    const client = new (require("@paystack/paystack-sdk"))(key);
    return {
      order: async (id) => (await client.transaction.verify({ reference: id })).data.metadata.order_id,
      others: async () => [(await client.transfer.fetch({ code: "x" })).data.id],
    };
  },

  razorpay(key) {
    const client = new (require("razorpay"))({ key_id: key, key_secret: secret });
    client.api.rq.defaults.baseURL = url;
    return {
      order: async (id) => (await client.payments.fetch(id)).notes.order_id,
      async list() {
        const found = [];
        for (;;) {
          const { items } = await client.payments.all({ from: seconds, skip: found.length });
          if (items.length === 0) return found;
          found.push(...(await ids(items)));
        }
      },
      others: async () => [(await client.orders.fetch("x")).id],
    };
  },

  square(key) {
    const client = new (require("square").SquareClient)({ token: key, baseUrl: url, maxRetries: 0 });
    return {
      order: async (id) => (await client.payments.get({ paymentId: id })).payment.referenceId,
      others: async () => [(await client.payouts.get({ payoutId: "x" })).payout.id],
    };
  },

  xendit(key) {
    // This SDK complains on its standard output about a key of another form.
    const { InvoiceApi } = require("xendit-node/invoice/apis");
    const client = new InvoiceApi({ secretKey: key, xenditURL: url });
    return { order: async (id) => (await client.getInvoiceById({ invoiceId: id })).externalId };
  },
};

async function main() {
  const right = await sdks[provider](rightKey);
  const wrong = await sdks[provider]("another-key");
  const fails = (attempt) => attempt.then((order) => order === undefined, () => true);
  console.log(JSON.stringify({
    order: await right.order("tr_1"),
    unknownFails: await fails(right.order("tr_unknown")),
    wrongKeyFails: await fails(wrong.order("tr_1")),
    list: await right.list?.(),
    others: await right.others?.(),
  }));
}

main().then(() => process.exit(0), (error) => {
  console.error(error);
  process.exit(1);
});

title: Robokassa
algorithm: [md5, sha256, sha512]
methods: [POST, GET]
signed: "{field:OutSum}:{field:InvId}:{secret}{sorted_pairs:Shp_}"
signature: {field: SignatureValue, encoding: hex}
# An invoice has only one callback. Without InvId, the identity is that of the signed fields.
event_id: InvId?
object_id: InvId
answer: {body: "OK{field:InvId}"}
addresses: [185.59.216.65, 185.59.217.65]
max_body: 64KiB
weak_evidence: The addresses are from third parties. The retry schedule is not known.
notes:
  - The key is password 2, and the URL is the Result URL. The shop's hash may be MD5, SHA-256 or SHA-512.
  - >-
    Robokassa signs no currency, so a payment has no amount until you name your shop's currency on the source, as in
    payment: {price: {amount: OutSum, currency: "fixed:RUB"}}.
  - Nothing signed marks a test payment. Tests have their own password 2, so give it its own source.
  - >-
    The whole query of a GET is stored and delivered, with your own parameters. If your Result URL holds a secret, choose
    POST, whose query Postern drops.
  - Your app must read OutSum and InvId. The copies in out_summ and inv_id are not signed.
payment:
  id: InvId
  order_id: InvId
  # Robokassa calls only after a payment has succeeded.
  outcome: {field: "fixed:paid", paid: [paid]}
sample:
  body: OutSum=990.50&InvId={id}&Fee=34.67&PaymentMethod=BankCard&Shp_item=1

decimals: {CLP: 2, ISK: 2, CVE: 0, IDR: 0}
body: |
  {"live": "true", "notificationItems": [{"NotificationRequestItem": {
    "eventCode": "{code}", "success": "true", "eventDate": "{time}", {references},
    "merchantAccountCode": "Shop", "merchantReference": "{order}",
    "amount": {"value": {amount}, "currency": "{currency}"}}}]}
callbacks:
  AUTHORISATION: &first {code: AUTHORISATION, references: '"pspReference": "{id}"', amount: "{price:minor}"}
  OFFER_CLOSED: {<<: *first, code: OFFER_CLOSED}
  CAPTURE: &capture {<<: *first, code: CAPTURE, references: '"pspReference": "{event}", "originalReference": "{id}"'}
  REFUND: {<<: *capture, code: REFUND}
scenarios:
  paid: [AUTHORISATION, CAPTURE]
  expired: [OFFER_CLOSED]
  refunded: [AUTHORISATION, CAPTURE, REFUND]
impossible:
  underpaid: a card is authorised for the whole price, or not at all
  overpaid: a card is not charged more than was authorised

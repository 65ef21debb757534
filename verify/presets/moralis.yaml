title: Moralis Streams
algorithm: keccak-256
signed: "{body}{secret}"
signature: {header: x-signature, prefix: "0x", encoding: hex}
# Each block is sent twice. Before that, every Bitcoin transaction is sent with the block hash "mempool".
event_id: [streamId, chainId, block.hash, confirmed, "txs[].txid?"]
former_event_ids:
  - [streamId, chainId, block.hash, confirmed]
varies: retries
event_type: tag
object_id: [streamId, chainId, block.hash]
status: confirmed
statuses:
  ranks: ["false"]
  final: ["true"]
max_body: 16MiB
notes:
  - The key is the streams secret. If you have not set one, it is the API key.
  - An event is final only when its confirmed field is true.
  - >-
    Moralis sends a test event with empty ids when you save a stream. Postern accepts and delivers it like any other
    event.
sample:
  body: '{"confirmed":true,"chainId":"0x1","streamId":"stream1","tag":"deposits","retries":0,"block":{"number":"20000001","hash":"0x{id}"},"erc20Transfers":[]}'

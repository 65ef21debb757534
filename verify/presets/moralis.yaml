title: Moralis Streams
algorithm: keccak-256
signed: "{body}{secret}"
signature: {header: x-signature, prefix: "0x", encoding: hex}
# Each block comes twice. Before that, every Bitcoin transaction comes with the
# block hash "mempool".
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
  - The key is the streams secret, or the API key if none is set. Only confirmed true is final.
  - The test event that comes when a stream is saved has empty ids. It is accepted and delivered like any other.
sample:
  body: '{"confirmed":true,"chainId":"0x1","streamId":"stream1","tag":"deposits","retries":0,"block":{"number":"20000001","hash":"0x{id}"},"erc20Transfers":[]}'

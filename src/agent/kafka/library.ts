/**
 * All that howdah takes from `@platformatic/kafka`: its SASL mechanisms, message codecs and error table.
 * The build bundles this file as `#kafka-library`, which runs on Node 20 and is loaded only by a flow that uses Kafka.
 *
 * The library's `Consumer` and `Producer` are left out. The first commits no offset metadata, rejoins its group without
 * waiting for a last commit, and checks no CRC, and exactly once needs all three. Both make several objects and bigints
 * for each record, which costs several times the CPU of `records/`. For its `Connection`, see `call-stream.ts`.
 */
export {
  type API,
  addOffsetsToTxnV1,
  addPartitionsToTxnV1,
  apiVersionsV1,
  type Connection,
  createAPI,
  decodeConsumerProtocolAssignment,
  decodeConsumerProtocolSubscription,
  encodeConsumerProtocolAssignment,
  encodeConsumerProtocolSubscription,
  endTxnV1,
  findCoordinatorV2,
  heartbeatV2,
  initProducerIdV1,
  joinGroupV3,
  joinGroupV4,
  leaveGroupV2,
  listOffsetsV4,
  metadataV7,
  metadataV10,
  offsetCommitV6,
  offsetFetchV5,
  offsetFetchV7,
  protocolErrors,
  protocolErrorsCodesById,
  Reader,
  ResponseError,
  saslAuthenticateV0,
  saslAuthenticateV1,
  saslHandshakeV1,
  saslPlain,
  saslScramSha,
  syncGroupV2,
  txnOffsetCommitV2,
  Writer,
} from "@platformatic/kafka";

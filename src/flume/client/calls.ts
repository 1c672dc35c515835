/** What a sender that makes its own calls through a `HostSender` needs to know of Avro RPC. */
export { CallChain, SkippedError } from "../../avro/call-chain.ts";
export { type AvroCallOptions, DEFAULT_TIMEOUT_MS } from "../../avro/client/requestor.ts";
export { KEEPS_ORDER } from "../../avro/wire/envelope.ts";
export { limitsOf } from "../../net/options.ts";

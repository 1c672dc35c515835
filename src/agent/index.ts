/// <reference types="node" preserve="true" />

export { describeOrigin, describeRejecter } from "./aside/record.ts";
export type { AsideOptions } from "./aside-tool/places.ts";
export { readSetAside, type SetAsideEvent } from "./aside-tool/read.ts";
export { replaySetAside } from "./aside-tool/replay.ts";
export { type ChannelReport, inspectChannel, repairChannel } from "./channels/file/repair.ts";
export { type CheckOptions, checkConfig } from "./config/plan.ts";
export { ConfigError, type Problem } from "./config/problem.ts";
export { formatLogEntry, type LogEntry } from "./contracts/reporter.ts";
export { linesOf } from "./framing/streams.ts";
export type { InterceptorModule, SinkModule, SourceModule } from "./modules/modules.ts";
export { findAgents, type LocalAgent, type TappedEvent } from "./monitoring/socket/client.ts";
export { formatStatus } from "./monitoring/status-text.ts";
export { type Agent, type AgentOptions, startAgent } from "./runtime/agent.ts";
export type { TriedEvent, TriedStep } from "./trial/steps.ts";
export { type TryOptions, tryConfig } from "./trial/try-config.ts";

/**
 * Tells a NameNode that has stopped from one that is busy. A call's timeout cannot: it must outlast the longest
 * call, and a lease renewal or an impatient caller gives up long before it, without having moved anything.
 * So a connection that has stalled is given a trivial call. If that goes unanswered too, while some NameNode
 * answers as the active on a new connection, the old connection is ended and its calls fail over.
 */
import { IpcClient } from "../../ipc/client/client.ts";
import { DEFAULT_TIMEOUT_MS, type IpcClientOptions } from "../../ipc/client/options.ts";
import { isAnswer, noRetry } from "../../ipc/client/policies.ts";
import type { Address } from "../../net/address.ts";
import { ClientProtocol } from "../protocols.ts";

const LONGEST_STALL_MS = 5000;
/** A caller can be too impatient to tell a frozen NameNode from a busy machine. */
const SHORTEST_FOR_CALLER_MS = 1000;

/** Only an active NameNode takes a renewal, and one for a name that holds no lease changes nothing. */
export const PROBE = { clientName: "DFSClient_howdah_probe" };

/** How long a connection may be without progress before it is probed, and how long each probe may take. */
export function stallMs(
  { timeoutMs = DEFAULT_TIMEOUT_MS }: IpcClientOptions,
  callerTimeoutMs = Infinity,
): number {
  const forCaller = Math.max(callerTimeoutMs / 4, SHORTEST_FOR_CALLER_MS);
  return Math.ceil(Math.min(timeoutMs / 8, forCaller, LONGEST_STALL_MS));
}

/** Whether `address` answers as the active, on the connection that `ipc` has to it. */
export function isActive(ipc: IpcClient, address: Address, signal: AbortSignal): Promise<boolean> {
  const call = ipc.stub(ClientProtocol, address, { retry: noRetry }).renewLease(PROBE, { signal });
  return call.then(() => true, isAnswer);
}

/** Asks all at once, on new connections. */
export async function isAnyActive(
  namenodes: readonly Address[],
  options: IpcClientOptions,
  signal: AbortSignal,
): Promise<boolean> {
  const ipc = new IpcClient(options);
  const probes = namenodes.map(async (address) => (await isActive(ipc, address, signal)) || Promise.reject());
  return Promise.any(probes)
    .catch(() => false)
    .finally(() => ipc.close());
}

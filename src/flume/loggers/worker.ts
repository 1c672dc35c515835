/** The thread of a `LogThread`. */
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { LogShipper } from "./shipper.ts";
import { DROPPED, IN_TRANSIT, IS_CLOSED, type LogMessage, type LogThreadData } from "./thread.ts";

const { options, shared } = workerData as LogThreadData;
const port = parentPort as MessagePort;

const shipper = new LogShipper(options, (total) => {
  Atomics.store(shared, DROPPED, BigInt(total));
  port.postMessage(total);
});

port.on("message", async ({ lines, times, size, dropped, isLast }: LogMessage) => {
  for (const [index, line] of lines.entries()) shipper.add(line, times[index] as number);
  if (dropped > 0) shipper.drop(dropped);
  Atomics.sub(shared, IN_TRANSIT, BigInt(size));
  if (!isLast) return;
  await shipper.close();
  Atomics.store(shared, IS_CLOSED, 1n);
  Atomics.notify(shared, IS_CLOSED);
  port.close();
});

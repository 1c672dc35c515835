/** The thread of a `LogThread`. */
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { LogShipper } from "./shipper.ts";
import { DRAINS, DROPPED, IN_TRANSIT, type LogMessage, type LogThreadData } from "./thread.ts";

const { options, shared } = workerData as LogThreadData;
const port = parentPort as MessagePort;

const shipper = new LogShipper(options, (total) => {
  Atomics.store(shared, DROPPED, BigInt(total));
  port.postMessage(total);
});

port.on("message", async ({ lines, times, size, dropped, ending }: LogMessage) => {
  for (const [index, line] of lines.entries()) shipper.add(line, times[index] as number);
  if (dropped > 0) shipper.drop(dropped);
  Atomics.sub(shared, IN_TRANSIT, BigInt(size));
  if (!ending) return;
  await shipper[ending]();
  Atomics.add(shared, DRAINS, 1n);
  Atomics.notify(shared, DRAINS);
  if (ending === "close") port.close();
});

import { Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { parentPort } from "node:worker_threads";
import { LogShipper, type LogTransportOptions } from "./shipper.ts";

/** pino writes the level first, and then the time in milliseconds, unless it is told otherwise. */
const TIME = /^\{"level":[^,]{1,20},"time":(\d{13})[,}]/;

/** What `pino.transport({ target: "howdah/flume" })` runs, in a worker thread of pino's. */
export function pinoTransport(options: LogTransportOptions): Writable {
  // pino has its side of the thread emit such a message as an event.
  const announce = (total: number): void =>
    parentPort?.postMessage({ code: "EVENT", name: "dropped", args: [total] });
  const shipper = new LogShipper(options, announce);
  // pino writes text, and an earlier stage of its `pipeline` writes bytes.
  const decoder = new StringDecoder();
  let unfinished = "";
  function add(line: string): void {
    const text = line.endsWith("\r") ? line.slice(0, -1) : line;
    if (text !== "") shipper.add(text, Number(TIME.exec(text)?.[1] ?? Date.now()));
  }
  const stream = new Writable({
    decodeStrings: false,
    write(chunk: string | Buffer, _encoding, done): void {
      const lines = decoder.write(chunk).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      for (const line of lines) add(line);
      done();
    },
    final(done): void {
      add(unfinished + decoder.end());
      void shipper.close().finally(done);
    },
  });
  return Object.assign(stream, { flush: () => shipper.flush() });
}

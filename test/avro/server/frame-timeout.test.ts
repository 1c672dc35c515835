import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { ServerConnection } from "../../../src/avro/server/connection.ts";
import { FrameBudget } from "../../../src/base/frame-budget.ts";

test("a frame may take longer than the timeout while it keeps coming, but not in a trickle", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [socket, report] = [new PassThrough(), vi.fn()];
  const parts = { budget: new FrameBudget(2 ** 27), maxFrameBytes: 2 ** 26, frameTimeoutMs: 60_000, report };
  new ServerConnection(socket, { host: "peer", port: 1 }, parts, () => {});
  const sendSlowly = (size) => {
    for (let seconds = 0; seconds < 200; seconds += 20) {
      socket.emit("data", Buffer.alloc(size));
      vi.advanceTimersByTime(20_000);
    }
  };
  socket.emit("data", Buffer.from("000000000000000101000000", "hex"));
  sendSlowly(300_000);
  expect(report).not.toHaveBeenCalled();
  sendSlowly(1000);
  expect(report.mock.calls.map(([error]) => error.code)).toEqual(["ERR_TIMEOUT"]);
});

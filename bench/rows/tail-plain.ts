import { baseline } from "../agents.ts";
import type { Row } from "../row.ts";
import { plainLines, TAIL_ROW, tailing } from "../tailing.ts";

export default {
  ...TAIL_ROW,
  title: "taildir on plain lines: 200 bytes a line, batches of 1,000",
  targets: baseline ? [{ work: "taildir: plain lines", times: 1 }] : [],
  async start(stage) {
    const ours = { ...(await tailing(plainLines, stage)), name: "howdah" };
    if (!baseline) return [ours];
    return [ours, { ...(await tailing(plainLines, stage, baseline)), name: "the baseline" }];
  },
} satisfies Row;

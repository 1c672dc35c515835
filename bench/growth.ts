/** Rows that do one job at its usual size and at ten times that, on howdah alone. A ratio of 1 means no extra cost. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Contender, Row, Stage } from "./row.ts";

type Job = Omit<Contender, "name">;

export function growthRow(
  row: Omit<Row, "start"> & { sizes: [large: number, usual: number]; of: string },
  start: (scale: number, stage: Stage) => Promise<Job>,
): Row {
  return {
    ...row,
    targets: [{ work: `Growth: ${row.sizes[0].toLocaleString("en-US")} ${row.of}`, times: 0.9 }],
    async start({ dir, use }) {
      const contenders = [];
      for (const scale of row.sizes) {
        const stage = { dir: join(dir, String(scale)), use };
        mkdirSync(stage.dir);
        contenders.push({
          name: `${scale.toLocaleString("en-US")} ${row.of}`,
          ...(await start(scale, stage)),
        });
      }
      return contenders;
    },
  };
}

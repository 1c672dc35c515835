import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Short files that take long. */
const SLOW = [
  "test/chaos/chaos.test.ts",
  "test/agent/sources/tail/model.test.ts",
  "test/cli/agent.test.ts",
  "test/cli/demo.test.ts",
  "test/flume/leaks.test.ts",
];

const isSlow = ({ moduleId }: TestSpecification) => SLOW.some((path) => moduleId.endsWith(path));

/** With no earlier run to go by, Vitest starts the shortest files last, and a slow one then runs on alone. */
export class SlowFilesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    return (await super.sort(files)).sort((a, b) => Number(isSlow(b)) - Number(isSlow(a)));
  }
}

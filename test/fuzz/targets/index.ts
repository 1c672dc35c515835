import type { Targets } from "../target.ts";
import { avro } from "./avro.ts";
import { configs } from "./configs.ts";
import { cursors } from "./cursors.ts";
import { files } from "./files.ts";
import { hadoop } from "./hadoop.ts";
import { kafka } from "./kafka.ts";
import { sources } from "./sources.ts";
import { state } from "./state.ts";
import { thrift } from "./thrift.ts";

export const targets: Targets = {
  ...sources,
  ...avro,
  ...thrift,
  ...hadoop,
  ...files,
  ...configs,
  ...state,
  ...cursors,
  ...kafka,
};

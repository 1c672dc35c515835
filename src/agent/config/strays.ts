import type { Entries } from "./entries.ts";
import { listed, type Problem } from "./problem.ts";

/** Warns once of each name that has components' keys and is no agent, which is how a misspelt name looks. */
export function strayAgents(entries: Entries): Problem[] {
  const seen = new Set(entries.agents);
  const problems: Problem[] = [];
  for (const { key, file, line } of entries.all()) {
    const name = /^([^.]+)\.(sources|channels|sinks|sinkgroups)\./.exec(key)?.[1];
    if (name === undefined || seen.has(name)) continue;
    seen.add(name);
    const message = `${key} is ignored, as there is no agent ${name}. The config has ${listed(entries.agents)}.`;
    problems.push({ severity: "warning", file, line, message });
  }
  return problems;
}

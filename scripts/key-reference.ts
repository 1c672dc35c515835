/** The page of every config key, as the components declare them. `npm test -- key-reference -u` writes it. */

import { asideKeys } from "../src/agent/aside/settings.ts";
import { channelTypes, sinkTypes, sourceTypes } from "../src/agent/config/catalog.ts";
import { filterTypes } from "../src/agent/config/filters/catalog.ts";
import { agentKeys, filterListKeys } from "../src/agent/config/plan.ts";
import { commonSinkKeys, groupKeys } from "../src/agent/config/plan-sinks.ts";
import { commonSourceKeys } from "../src/agent/config/plan-source.ts";
import type { Catalog } from "../src/agent/contracts/catalog.ts";
import { interceptorTypes } from "../src/agent/interceptors/catalog.ts";
import type { Key, Keys } from "../src/agent/keys/keys.ts";
import { selectorTypes } from "../src/agent/selectors/catalog.ts";
import { processorTypes } from "../src/agent/sink-groups/processors.ts";

const INTRODUCTION = `# Config keys

Every key that the agent reads, generated from the components. A \`type\` is an alias in any letter case, or the
Java class name. A key with no default is required, unless it is marked optional.`;

export async function keyReference(): Promise<string> {
  const pages = [
    INTRODUCTION,
    "## The agent\n\nAfter `AGENT.`",
    table({ ...agentKeys, ...filterListKeys, ...asideKeys }),
    await chapter("Sources", "`AGENT.sources.NAME.`", sourceTypes, commonSourceKeys),
    await chapter("Interceptors", "`AGENT.sources.NAME.interceptors.NAME.`", interceptorTypes),
    await chapter("Selectors", "`AGENT.sources.NAME.selector.`", selectorTypes),
    await chapter("Channels", "`AGENT.channels.NAME.`", channelTypes),
    await chapter("Sinks", "`AGENT.sinks.NAME.`", sinkTypes, commonSinkKeys),
    "## Sink groups\n\nAfter `AGENT.sinkgroups.NAME.`",
    table(groupKeys),
    await chapter("Sink processors", "`AGENT.sinkgroups.NAME.processor.`", processorTypes),
    await chapter("Config filters", "`AGENT.configfilters.NAME.`", filterTypes),
  ];
  return `${pages.join("\n\n")}\n`;
}

async function chapter<In, Out>(
  title: string,
  prefix: string,
  catalog: Catalog<In, Out>,
  common: Keys = {},
): Promise<string> {
  const parts = [`## ${title}`, `After ${prefix}`, table(common)];
  for (const { alias, javaClass, load } of catalog.types) {
    const { summary, keys } = (await load()).default;
    const about = javaClass ? `${summary} Class: \`${javaClass}\`.` : summary;
    parts.push(`### The \`${alias}\` ${catalog.kind}`, about, table(keys));
  }
  return parts.filter(Boolean).join("\n\n");
}

function table(keys: Keys): string {
  const rows = Object.entries(keys).map(([name, key]) => [
    `\`${name}\``,
    key.spec.expects,
    defaultOf(name, key),
    key.spec.help,
  ]);
  if (rows.length === 0) return "";
  const all = [["Key", "Value", "Default", "Meaning"], ["---", "---", "---", "---"], ...rows];
  return all.map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`).join("\n");
}

function defaultOf(name: string, { spec }: Key<unknown>): string {
  if (spec.defaultText) return `\`${spec.defaultText}\``;
  return spec.isOptional || spec.defaultText === "" || name.endsWith("*") ? "optional" : "";
}

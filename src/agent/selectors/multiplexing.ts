import { subset } from "../common/subset.ts";
import { defineSelector } from "../contracts/selector.ts";
import { linesToWrite } from "../keys/advice.ts";
import { names, text } from "../keys/keys.ts";

interface MappedChannels {
  readonly required: readonly string[];
  readonly optional: readonly string[];
}

export default defineSelector({
  summary: "Chooses each event's channels by the value of one header.",
  keys: {
    header: text("The header to look at.").default("flume.selector.header"),
    "mapping.*": names("The channels for a value."),
    "optional.*": names("More channels for a value, whose copy is dropped when they are full."),
    default: names(
      "The channels for any other value. With none, such events are dropped and counted.",
    ).optional(),
  },
  check(settings, section): void {
    if (settings.default) return;
    const line = linesToWrite(section, { default: [...settings["mapping.*"].values()][0]?.[0] ?? "CHANNEL" });
    section.warn("default", `is not set, so events that match no mapping are dropped. ${line}`);
  },
  channelsNamed: (settings) => [
    ["default", settings.default ?? []],
    ...Array.from(settings["mapping.*"], ([value, channels]) => [`mapping.${value}`, channels] as const),
    ...Array.from(settings["optional.*"], ([value, channels]) => [`optional.${value}`, channels] as const),
  ],
  explain({ header, "mapping.*": mapping, default: fallback }, { headers }) {
    const value = headers.get(header);
    const found =
      value === undefined ? `it has no header ${header}` : `${header} is ${JSON.stringify(value)}`;
    if (mapping.has(value ?? "")) return { text: found };
    return {
      text: `${found}, which no mapping names, ${fallback ? "so selector.default applies" : "and there is no selector.default"}`,
    };
  },
  open(
    { header, "mapping.*": mapping, "optional.*": optional, default: fallback = [] },
    { channels, report },
  ) {
    const everRequired = new Set([fallback, ...mapping.values()].flat());
    let hasWarned = false;

    function routeOf(value = ""): MappedChannels {
      const required = mapping.get(value) ?? fallback;
      const route = {
        required,
        optional: optional.get(value)?.filter((name) => !required.includes(name)) ?? [],
      };
      if (!hasWarned && isNowhere(route)) {
        hasWarned = true;
        report.warn(
          `No channel is mapped to ${header}=${JSON.stringify(value.slice(0, 80))}, and there is no selector.default. Such events are dropped, and counted in EventDroppedCount.`,
        );
      }
      return route;
    }

    return {
      isRepeatable: true,
      share(batch) {
        const routes: MappedChannels[] = [];
        for (let index = 0; index < batch.length; index++) {
          const isSame = batch.sameHeadersAsPrevious(index);
          routes.push(
            isSame ? (routes[index - 1] as MappedChannels) : routeOf(batch.headers(index).get(header)),
          );
        }
        report.count("EventDroppedCount", routes.filter(isNowhere).length);
        return channels.map((name) => {
          const part = (kind: keyof MappedChannels) =>
            subset(batch, (index) => (routes[index] as MappedChannels)[kind].includes(name));
          return {
            optional: part("optional"),
            ...(everRequired.has(name) && { required: part("required") }),
          };
        });
      },
    };
  },
});

function isNowhere({ required, optional }: MappedChannels): boolean {
  return required.length + optional.length === 0;
}

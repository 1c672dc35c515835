import type { Context } from "../contracts/component.ts";
import type { Interceptor } from "../contracts/interceptor.ts";
import type { Selector, SelectorContext } from "../contracts/selector.ts";
import type { Source, SourceContext } from "../contracts/source.ts";
import { interceptorTypes } from "../interceptors/catalog.ts";
import { names } from "../keys/keys.ts";
import { selectorTypes } from "../selectors/catalog.ts";
import { sourceTypes } from "./catalog.ts";
import type { Planned } from "./configure.ts";
import { type Configured, configure } from "./configure.ts";
import type { Section } from "./section.ts";
import { notAmong, type Wiring } from "./wiring.ts";

export interface PlannedSource extends Planned, Configured<SourceContext, Source> {
  readonly channels: readonly string[];
  readonly interceptors: readonly (Configured<Context, Interceptor> & Planned)[];
  readonly selector: Configured<SelectorContext, Selector>;
}

export const commonSourceKeys = {
  channels: names("The channels that it feeds."),
  interceptors: names("Its interceptors, in order. Their keys follow `interceptors.NAME.`.").optional(),
};

export async function planSource(
  name: string,
  section: Section,
  wiring: Wiring,
): Promise<PlannedSource | undefined> {
  // Read apart, so that the interceptors are checked also when `channels` is wrong.
  const { channels = [] } = section.read({ channels: commonSourceKeys.channels }) ?? {};
  const listed = section.read({ interceptors: commonSourceKeys.interceptors })?.interceptors ?? [];
  const interceptors = [];
  for (const each of listed) {
    const part = section.part("interceptors", each);
    const interceptor = await configure(part, interceptorTypes);
    if (interceptor) interceptors.push({ ...interceptor, name: each, fingerprint: part.fingerprint });
  }
  const selectorSection = section.part("selector");
  const selector = await configure(selectorSection, selectorTypes, { defaultType: "replicating" });
  for (const [key, named] of selector?.component.channelsNamed?.(selector.settings) ?? []) {
    const stranger = named.find((channel) => !channels.includes(channel));
    if (stranger !== undefined) selectorSection.error(key, notAmong(stranger, "source's channels", channels));
  }
  wiring.checkNames(section, "channels", channels);
  const source = await configure(section, sourceTypes, {
    onBatch: (batch) => wiring.checkBatch(section, batch, channels),
  });
  if (source) wiring.checkClaims(section, source);
  return (
    source &&
    selector && { ...source, name, fingerprint: section.fingerprint, channels, interceptors, selector }
  );
}

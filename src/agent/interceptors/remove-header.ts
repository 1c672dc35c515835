import { BatchBuilder, type EventBatch, encodeHeaders } from "../../flume/events/batch.ts";
import { PatternTimeout } from "../../formats/java/regex/pattern.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { pattern, text } from "../keys/keys.ts";

export default defineInterceptor({
  summary: "Removes headers.",
  keys: {
    withName: text("One header to remove.").optional(),
    fromList: text("A list of headers to remove.").optional(),
    fromListSeparator: pattern("What separates the names in `fromList`.").default("\\s*,\\s*"),
    matching: pattern("Removes the headers whose whole name matches.").optional(),
  },
  keysInUse: ({ fromList }) => ({ fromListSeparator: fromList !== undefined }),
  open({ withName, fromList, fromListSeparator, matching }) {
    const listed = new Set([withName, ...(fromList === undefined ? [] : fromListSeparator.split(fromList))]);
    const builder = new BatchBuilder();
    return (batch, remove, changed) => {
      // An event whose headers are those of the one before it has none here.
      const headers = Array.from({ length: batch.length }, (_, index) =>
        batch.sameHeadersAsPrevious(index) ? undefined : batch.headers(index),
      );
      const names = [...new Set(headers.flatMap((each) => [...(each?.keys() ?? [])]))];

      function finish(matches: (boolean | PatternTimeout)[]): EventBatch {
        const verdicts = new Map(names.map((name, at) => [name, listed.has(name) || matches[at]]));
        let edited: Buffer | PatternTimeout | undefined;
        let isChanged = false;
        for (const [index, own] of headers.entries()) {
          if (own) {
            const { size } = own;
            edited = without(own, verdicts);
            isChanged = own.size < size && !(edited instanceof PatternTimeout);
          }
          if (isChanged) changed(1);
          if (edited instanceof PatternTimeout) remove(index, edited);
          else builder.append(edited as Buffer, batch.body(index));
        }
        return builder.build();
      }

      const matches = matching?.each(names, (name) => matching.matches(name)) ?? [];
      return matches instanceof Promise ? matches.then(finish) : finish(matches);
    };
  },
});

function without(
  headers: Map<string, string>,
  verdicts: ReadonlyMap<string, boolean | PatternTimeout | undefined>,
): Buffer | PatternTimeout {
  for (const name of headers.keys()) {
    const verdict = verdicts.get(name);
    if (verdict instanceof PatternTimeout) return verdict;
    if (verdict) headers.delete(name);
  }
  return encodeHeaders(headers);
}

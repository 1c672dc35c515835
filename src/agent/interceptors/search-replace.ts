import { messageOf } from "../../base/errors.ts";
import { BatchBuilder } from "../../flume/events/batch.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { charset } from "../keys/charset.ts";
import { pattern, replacement } from "../keys/keys.ts";
import { searchingBodies } from "./search.ts";

export default defineInterceptor({
  summary: "Replaces every match in the body. A body with no match keeps its bytes, valid or not.",
  keys: {
    searchPattern: pattern("What to replace."),
    replaceString: replacement(
      "What to put in its place: `$1` is a group, and a backslash quotes.",
    ).optional(),
    charset: charset("The body's charset.").default("UTF-8"),
  },
  check({ searchPattern, replaceString = "" }, section): void {
    try {
      searchPattern.replacer(replaceString);
    } catch (error) {
      section.error("replaceString", `is ${JSON.stringify(replaceString)}, ${messageOf(error)}.`);
    }
  },
  explain: ({ searchPattern, charset }, { body }) =>
    searchPattern.test(charset.decodeWhole(body))
      ? undefined
      : { text: `its body does not match ${searchPattern.text}` },
  open({ searchPattern, replaceString = "", charset }) {
    const replace = searchPattern.replacer(replaceString);
    const builder = new BatchBuilder();
    return searchingBodies({
      pattern: searchPattern,
      decode: (body) => charset.decodeWhole(body),
      search(before): string | undefined {
        const after = replace(before);
        return after === before ? undefined : after;
      },
      apply(batch, isKept, replaced, { changed }) {
        for (const [index, after] of replaced.entries()) {
          if (!isKept(index)) continue;
          if (after !== undefined) changed(1);
          const body = after === undefined ? batch.body(index) : charset.encode(after);
          builder.append(batch.encodedHeaders(index), body);
        }
        return builder.build();
      },
    });
  },
});

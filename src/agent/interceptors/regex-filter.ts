import { subset } from "../common/subset.ts";
import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, pattern } from "../keys/keys.ts";
import { searchingBodies } from "./search.ts";

export default defineInterceptor({
  summary: "Keeps or drops the events whose body matches.",
  keys: {
    regex: pattern("What to look for anywhere in the body, which is read as UTF-8.").default(".*"),
    excludeEvents: flag("Whether the events that match are dropped, and not the others.").default(false),
  },
  explain: ({ regex, excludeEvents }, _before, after) =>
    after
      ? undefined
      : {
          text: excludeEvents
            ? `its body matches ${regex.text}, and excludeEvents is true`
            : `its body does not match ${regex.text}`,
        },
  open({ regex, excludeEvents }) {
    const pattern = regex.unpadded();
    return searchingBodies({
      pattern,
      search: (text) => pattern.test(text) !== excludeEvents,
      keeps: (isWanted) => isWanted,
      apply: subset,
    });
  },
});

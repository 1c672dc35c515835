import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, freeText, text } from "../keys/keys.ts";
import { settingHeader } from "./edit.ts";

export default defineInterceptor({
  summary: "Sets a header to a fixed value.",
  keys: {
    key: text("The header.").default("key"),
    value: freeText("Its value.").default("value"),
    preserveExisting: flag("Whether a value that is there stays.").default(true),
  },
  open: ({ key, value, preserveExisting }) => settingHeader(key, preserveExisting, () => value),
});

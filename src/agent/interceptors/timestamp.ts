import { defineInterceptor } from "../contracts/interceptor.ts";
import { flag, text } from "../keys/keys.ts";
import { settingHeader } from "./edit.ts";

export default defineInterceptor({
  summary: "Sets a header to the time, in milliseconds since 1970.",
  keys: {
    headerName: text("The header.").default("timestamp"),
    preserveExisting: flag("Whether a value that is there stays.").default(false),
  },
  open: ({ headerName, preserveExisting }) =>
    settingHeader(headerName, preserveExisting, () => String(Date.now())),
});

import { defineFilter } from "./filter.ts";

export default defineFilter({
  summary: "Gives the environment variable that the key names.",
  keys: {},
  open: (_, { env }) => {
    const variables = new Map(Object.entries(env));
    return async (key) => variables.get(key);
  },
});

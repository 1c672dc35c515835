import { BatchBuilder, encodeHeaders } from "../../flume/events/batch.ts";
import type { Interceptor } from "../contracts/interceptor.ts";

type Headers = Map<string, string>;

/** An interceptor that may change each event's headers. `edit` says whether it did. */
export function editingEach(edit: (headers: Headers, body: Buffer) => boolean): Interceptor {
  const builder = new BatchBuilder();
  return (batch, _, changed) => {
    for (const { headers, body } of batch) {
      if (edit(headers, body)) changed(1);
      builder.append(encodeHeaders(headers), body);
    }
    return builder.build();
  };
}

/** The same for a change that depends on the headers alone, and so is made once for a run of equal ones. */
export function editingHeaders(edit: (headers: Headers) => boolean): Interceptor {
  const builder = new BatchBuilder();
  return (batch, _, changed) => {
    let encoded: Buffer | undefined;
    let isChanged = false;
    for (let index = 0; index < batch.length; index++) {
      if (!encoded || !batch.sameHeadersAsPrevious(index)) {
        const headers = batch.headers(index);
        isChanged = edit(headers);
        encoded = encodeHeaders(headers);
      }
      if (isChanged) changed(1);
      builder.append(encoded, batch.body(index));
    }
    return builder.build();
  };
}

export function settingHeader(name: string, preserveExisting: boolean, nextValue: () => string): Interceptor {
  return editingHeaders((headers) => {
    const before = headers.get(name);
    if (preserveExisting && before !== undefined) return false;
    return headers.set(name, nextValue()).get(name) !== before;
  });
}

import { messageOf } from "../../base/errors.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import type { CallContext } from "../service.ts";
import { CLIENT_ID_BYTES } from "../wire.ts";
import type { QueuedCall } from "./connection.ts";
import type { RetryCache } from "./retry-cache.ts";
import type { Endpoint } from "./router.ts";

/** Decodes a call's parameter, runs its handler, and gives the encoded result. It may also throw at once. */
export function invoke(
  call: QueuedCall,
  { method, handler }: Endpoint,
  cache: RetryCache,
): Promise<Uint8Array> {
  const { identity, connection } = call;
  const retryKey = method.atMostOnce ? retryKeyOf(call) : undefined;
  const { peer, signal } = connection;
  const { user, realUser, authentication } = identity;
  const context: CallContext = { user, realUser, authentication, peer, signal, retryKey };

  let request: unknown;
  try {
    request = method.request.decode(call.parameter.bytes());
  } catch (error) {
    throw new RemoteError(
      JavaClass.invalidProtobuf,
      `Cannot read the parameter of ${method.name}: ${messageOf(error)}`,
    );
  }

  const run = async (): Promise<Uint8Array> => {
    const response = await handler(request, context);
    try {
      return method.response.encode(response);
    } catch (error) {
      const message = `Cannot encode the result of ${method.name}: ${messageOf(error)}`;
      throw new RemoteError(JavaClass.io, message, { detail: "ERROR_SERIALIZING_RESPONSE" });
    }
  };
  return retryKey === undefined ? run() : cache.once(retryKey, run);
}

/**
 * A client with an empty id has asked for no retry cache. An id is no secret, so the key of a caller who has
 * authenticated names the user too. Any other caller could claim the name along with the id.
 */
function retryKeyOf({ header: { clientId, callId }, identity }: QueuedCall): string | undefined {
  if (clientId.length === 0) return undefined;
  if (clientId.length === CLIENT_ID_BYTES) {
    const key = `${clientId.toString("base64url")}:${callId}`;
    return identity.authentication.method === "simple" ? key : `${key}:${identity.user}`;
  }
  const message = `A client id has ${CLIENT_ID_BYTES} bytes, and this one has ${clientId.length}.`;
  throw new RemoteError("java.lang.IllegalArgumentException", message);
}

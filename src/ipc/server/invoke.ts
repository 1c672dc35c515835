import { messageOf } from "../../base/errors.ts";
import { JavaClass, RemoteError } from "../errors.ts";
import type { Awaitable, CallContext, Method } from "../service.ts";
import { CLIENT_ID_BYTES } from "../wire.ts";
import type { QueuedCall } from "./connection.ts";
import type { RetryCache } from "./retry-cache.ts";
import type { Endpoint } from "./router.ts";

/** Decodes a call's parameter, runs its handler, and gives the encoded result: at once, if the handler does. */
export function invoke(
  call: QueuedCall,
  { method, handler }: Endpoint,
  cache: RetryCache,
): Awaitable<Uint8Array> {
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

  if (retryKey !== undefined)
    return cache.once(retryKey, async () => encodeResult(method, await handler(request, context)));
  const response = handler(request, context);
  return isThenable(response)
    ? Promise.resolve(response).then((result) => encodeResult(method, result))
    : encodeResult(method, response);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === "object" && typeof (value as PromiseLike<unknown> | null)?.then === "function";
}

function encodeResult(method: Method, response: unknown): Uint8Array {
  try {
    return method.response.encode(response);
  } catch (error) {
    const message = `Cannot encode the result of ${method.name}: ${messageOf(error)}`;
    throw new RemoteError(JavaClass.io, message, { detail: "ERROR_SERIALIZING_RESPONSE" });
  }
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

export interface StatusRule {
  /** Whether the event is sent again. */
  readonly rollback: boolean;
  /** Whether a pause follows. */
  readonly backoff: boolean;
}

interface StatusSettings {
  readonly defaultRollback: boolean;
  readonly defaultBackoff: boolean;
  readonly "rollback.*": ReadonlyMap<string, boolean>;
  readonly "backoff.*": ReadonlyMap<string, boolean>;
}

const CONTENT_TOO_LARGE = 413;

export const isStatusName = (name: string): boolean => /^[1-9](\d\d|XX)$/i.test(name);

export const isSuccess = (status: number): boolean => status >= 200 && status < 300;

/**
 * A status's own key wins over its group's, and that over the default. Flume applies its defaults to every status,
 * and so posts one event for ever if the answer is 200, or that it is too large.
 */
export function statusRules(settings: StatusSettings): (status: number) => StatusRule {
  const [rollback, backoff] = [lookUpIn(settings["rollback.*"]), lookUpIn(settings["backoff.*"])];
  return (status) => ({
    rollback:
      rollback(status) ?? (settings.defaultRollback && !isSuccess(status) && status !== CONTENT_TOO_LARGE),
    backoff: backoff(status) ?? (settings.defaultBackoff && !isSuccess(status)),
  });
}

function lookUpIn(keys: ReadonlyMap<string, boolean>): (status: number) => boolean | undefined {
  const byName = new Map(Array.from(keys, ([name, value]) => [name.toUpperCase(), value]));
  return (status) => byName.get(String(status)) ?? byName.get(`${Math.floor(status / 100)}XX`);
}

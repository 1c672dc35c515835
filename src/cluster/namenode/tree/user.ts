import { refusal } from "../../refusals.ts";
import { type NameNodeSettings, SUPERGROUP } from "../settings.ts";

/** Who a caller is. In a cluster without security, the name is taken on trust. */
export class User {
  readonly user: string;
  readonly isSuperuser: boolean;
  readonly #groups: readonly string[];

  constructor(
    user: string,
    { owner, permissions = true, groups = {} }: Omit<NameNodeSettings, "replication">,
  ) {
    this.user = user;
    this.#groups = (Object.hasOwn(groups, user) && groups[user]) || [];
    this.isSuperuser = !permissions || user === owner || this.isIn(SUPERGROUP);
  }

  isIn(group: string): boolean {
    return this.#groups.includes(group);
  }

  requireSuperuser(): void {
    if (!this.isSuperuser)
      throw refusal("denied", `Access denied for user ${this.user}. Superuser privilege is required`);
  }
}

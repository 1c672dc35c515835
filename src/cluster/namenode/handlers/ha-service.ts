import type { HAServiceProtocol } from "../../../hdfs/ha/protocols.ts";
import type { CallContext, Handlers } from "../../../ipc/service.ts";
import { refusal } from "../../refusals.ts";
import type { Role } from "../role.ts";
import { User } from "../tree/user.ts";

/** The calls of `haadmin`. */
export function haService(role: Role, isPaired: boolean): Handlers<typeof HAServiceProtocol> {
  function admit({ user }: CallContext): void {
    new User(user, role.settings).requireSuperuser();
    if (!isPaired)
      throw refusal("serviceFailed", "HA for namenode is not enabled. Start the cluster with --ha.");
  }

  return {
    getServiceStatus(_request, context) {
      admit(context);
      return { state: role.isActive ? "ACTIVE" : "STANDBY", readyToBecomeActive: true };
    },

    monitorHealth(_request, context) {
      admit(context);
      const failure = role.state?.log.failure;
      if (failure) throw refusal("unhealthy", failure.message);
      return {};
    },

    async transitionToActive(_request, context) {
      admit(context);
      await role.becomeActive();
      return {};
    },

    async transitionToStandby(_request, context) {
      admit(context);
      await role.becomeStandby();
      return {};
    },

    transitionToObserver() {
      throw refusal("serviceFailed", "This NameNode can be active or standby, but not an observer.");
    },
  };
}

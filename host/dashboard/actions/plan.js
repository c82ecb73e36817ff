// What a plan comes to, in words.

import { counted, money, sentence, some } from "../format.js";

/** @import { Plan } from "../types.js" */

/** @param {Plan} plan */
export function inWords(plan) {
  const price =
    plan.price_per_hour === null
      ? ", at a price that Berth does not know"
      : `, for ${money(plan.price_per_hour)} an hour`;
  const victims = plan.victims.map(
    ({ cluster, containers }) => `${counted(containers, "container")} of ${cluster ?? "other tenants"}`,
  );
  const parts = [
    plan.reused_containers && `${counted(plan.reused_containers, "container")} would use capacity that the fleet has`,
    plan.new_instances
      ? `Berth would launch ${counted(plan.new_instances, "instance")}${price}`
      : "nothing would be launched now",
    victims.length > 0 && `it would preempt ${some(victims)}`,
    plan.waiting_containers && `${counted(plan.waiting_containers, "container")} would wait: ${plan.reason}`,
  ];
  return parts.flatMap((part) => (part ? sentence(part) : [])).join(" ");
}

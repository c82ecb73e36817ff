// What would let waiting work start, by the code of its reason. The reason itself says what it waits for.

const SOON = "It needs nothing from you.";

/** @type {Record<string, string>} */
const REMEDIES = {
  "max-instances": "It starts when other work ends, or when an operator raises `max_instances`.",
  "job-max-instances": "They start as the job's other tasks end.",
  backlog: "They start as the job's other tasks end.",
  quota: "It starts when the tenant's other work ends, or when an operator raises its `quota`.",
  held: "It starts after that cluster has, or with a higher priority.",
  "no-room": "It starts when other work ends, or if it may span zones.",
  "no-spare-room": "It starts when other containers use less, or if it reserves capacity of its own.",
  "no-machines": "It starts when other work ends, or when an operator adds a machine.",
  "no-match": "It starts when an instance type suits it, or with a looser placement.",
  "too-large": "It starts with a smaller size, or when an operator adds a larger instance type.",
  unavailable: "Berth keeps trying. A further instance type, zone, market or pool would get round it.",
  "back-off": "Berth tries again by itself. The last output says why it failed.",
  halted: "An operator must mend the cause, and then choose Resume launches on the page Instances.",
  restored: "An operator must check it against the fleet, and then run `berth resume`.",
  ports: "It starts when other containers there end, or when an operator widens `ports`.",
  "component-memory": "It starts when other work ends, or when an operator raises `component.memory`.",
  "no-executor": "It gets one when another application ends, or when the cluster has more Workers.",
  after: "It starts once that group runs. Scale the group up if it has no containers.",
  planning: SOON,
  placing: SOON,
  consolidating: SOON,
  "not-ready": "It counts as running once its probe passes. Its output may say what keeps it.",
  booting: SOON,
  launching: SOON,
  "launch-unknown": SOON,
  "room-being-freed": SOON,
};

/** @param {string | null} code */
export const remedyFor = (code) => (code && Object.hasOwn(REMEDIES, code) ? REMEDIES[code] : undefined);

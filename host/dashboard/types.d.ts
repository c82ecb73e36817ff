// The parts of the HTTP API's answers that the page reads.

import type { Api } from "./api.js";
import type { Child } from "./dom.js";

/** What a page and its actions are given. */
export interface Context {
  api: Api;
  status: Status;
  params: URLSearchParams;
  /** Fires when the page is left, or is read afresh. */
  stopped: AbortSignal;
  get: (route: string) => ReturnType<Api["get"]>;
  refresh: () => void;
  /** Shows a log below the page, with something to choose another by. */
  output: (log: Log | null, chooser?: Child) => void;
}

export interface Log {
  container: string;
  file?: string;
}

/** Sizes are text, such as "30GiB". */
export type Resources = Record<string, string | number>;

export interface Status {
  version: string;
  provider: string;
  runtime: string;
  actor: string;
  role: "admin" | "tenant" | "read-only";
  tenant: string | null;
  instances: number;
  ready_instances: number;
  max_instances: number | null;
  containers: number;
  price_per_hour: number;
  orphans: string[];
  warnings: string[];
  pools: Pool[];
  servers: { url: string; leads: boolean; lag_s: number }[];
}

export interface Pool {
  name: string;
  priority: number;
  provider: string;
  instances: number;
  max_instances: number | null;
  price_per_hour: number;
  error: string | null;
}

export interface Reasoned {
  state?: string;
  reason: string | null;
  reason_code: string | null;
  cause?: string | null;
}

/** What clusters, jobs and runs have in common. */
export interface Work extends Reasoned {
  name: string;
  tenant: string;
  priority?: number;
  state: string;
  created_at: string;
}

export interface Waiting extends Omit<Work, "state"> {
  kind: "cluster" | "run" | "job";
  containers: number;
}

export interface Run extends Work {
  cluster: string;
  ephemeral: boolean;
  application: string;
  spark: boolean;
  workload: string | null;
  sizing: string | null;
  container: string | null;
  earlier_containers: string[];
  exit_code: number | null;
  started_at: string | null;
  ended_at: string | null;
  queued_s: number | null;
  booting_s: number | null;
  running_s: number | null;
  cost: number | null;
  logs?: { container: string; file: string | null }[];
}

export interface Task extends Reasoned {
  index: number;
  state: string;
  attempts: number;
  container: string | null;
  log_tail: string | null;
  started_at: string | null;
  ended_at: string | null;
}

export interface Schedule {
  name: string;
  tenant: string;
  cron: string;
  time_zone: string;
  kind: "run" | "job";
  application: string;
  paused: boolean;
  next_at: string | null;
  last: string | null;
  last_state: string | null;
  error: string | null;
}

export interface Token {
  name: string;
  role: string;
  tenant: string | null;
  created_at: string;
  created_by: string;
}

export interface Series {
  spent: number;
  by_period: number[];
}

export interface CostHistory {
  periods: string[];
  items: (Series & { name: string; tenant: string | null })[];
  others: Series;
  idle: Series | null;
  total: Series;
  saved: Series | null;
}

export interface Cluster extends Work {
  groups: Group[];
  scalable: string[];
  pool: string | null;
  zone: string | null;
  price_per_hour: number;
  last_death: { container: string; cause: string; log_tail: string } | null;
  spark: { master_url: string; ui_url: string | null; connect_url: string | null } | null;
}

export interface Group {
  name: string;
  count: number;
  placed: number;
  running: number;
  autoscale: { min: number; max: number } | null;
  oversized: string | null;
  resources: Resources;
}

export interface Job extends Work {
  application: string;
  workload: string | null;
  resources: Resources;
  started_at: string | null;
  ended_at: string | null;
  tasks: number;
  running: number;
  succeeded: number;
  failed: number;
}

export interface Spend {
  spent: number;
  price_per_hour: number;
}

export interface Bill {
  clusters: (Spend & { name: string; tenant: string })[];
  lower_bound_per_hour: number | null;
  saved: Spend | null;
  idle: Spend;
  total: Spend;
  unpriced_instances: number;
}

export interface Tenant extends Spend {
  name: string;
  weight: number;
  quota: Resources;
  guarantee: Resources;
  used: Resources;
  share: number;
  dominant_resource: string | null;
  queued_clusters: number;
  waiting_containers: number;
}

export interface Instance extends Reasoned {
  id: string;
  pool: string;
  type: string;
  zone: string | null;
  market: string | null;
  price_per_hour: number | null;
  state: string;
  containers: number;
  provider_id: string | null;
  address: string | null;
  capacity: Resources;
  used: Resources;
}

export interface Container {
  id: string;
  tenant: string;
  cluster: string;
  group: string;
  state: string;
  instance: string;
  resources: Resources;
  limits: Resources;
  class: string;
}

export interface BerthEvent {
  number: number;
  at: string;
  code: string;
  message: string;
}

export interface Plan {
  reused_containers: number;
  new_instances: number;
  victims: { cluster: string | null; containers: number }[];
  price_per_hour: number | null;
  waiting_containers: number;
  reason: string | null;
}

/** Everything but the fleet, which is read less often. */
export interface Summary {
  status: Status;
  clusters: Cluster[];
  jobs: Job[];
  queue: { items: Waiting[]; next: string | null; total: number };
  bill: Bill;
}

export interface Fleet {
  /** Null for a token that may not list them. */
  instances: Instance[] | null;
  containers: Container[];
}

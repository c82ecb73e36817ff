//! Every route, with the rule for who may call it. The router and the OpenAPI document are built from this table alone.

use std::sync::{Arc, LazyLock};

use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{MethodFilter, on, post};
use axum::{Extension, Json, Router};
use serde_json::Value;

use super::document::document;
use super::guard::Rule::{Admin, Anyone, Read, ReadFleet, Use};
use super::guard::{Gate, guard};
use super::openapi::DescribeHandler;
use super::problem::Problem;
use super::route::Route;
use super::runs::{self, again, jobs, logs, uploads};
use super::spark::{connect, pages};
use super::state::Api;
use super::{
    clusters, dashboard, discovery, events, exec, extract, fleet, forward, lists, livy, metrics, planning, schedulers,
    schedules, sizing, system, tickets, tokens,
};
use crate::manager::runs::Runs;

macro_rules! routes {
    ($($topic:ident {$(
        $(#[doc = $about:literal])+
        $method:ident $path:literal $rule:ident $handler:path as $id:ident $(, $refusal:literal)*;
    )*})*) => {
        vec![$($(Route {
            topic: stringify!($topic),
            about: concat!($($about),+),
            method: stringify!($method),
            path: $path,
            rule: $rule,
            id: stringify!($id),
            refusals: &[$($refusal),*],
            describe: $handler.describer(),
            reads_query: $handler.reads_query(),
            handler: on(MethodFilter::$method, $handler),
        },)*)*]
    };
}

pub fn table() -> Vec<Route> {
    routes! {
        clusters {
            /// List clusters. They come by name, and without jobs.
            GET "/v1/clusters" Read lists::clusters as list_clusters;
            /// Read a cluster, or wait for a state. It stays readable for an hour after its end.
            GET "/v1/clusters/{name}" Read clusters::get as get_cluster;
            /// Create or change a cluster. Repeating it changes nothing.
            PUT "/v1/clusters/{name}" Use clusters::put as apply_cluster, 409;
            /// Stop a cluster. Its instances are kept.
            DELETE "/v1/clusters/{name}" Use clusters::delete as stop_cluster;
            /// Resize one group. A higher `min_count` is lowered to the count.
            PATCH "/v1/clusters/{name}/groups/{group}" Use clusters::resize as resize_group, 409;
            /// Show what resizing one group would do. It changes nothing.
            POST "/v1/clusters/{name}/groups/{group}/plan" Use planning::plan_resize as plan_resize, 409;
            /// Report a metric to the groups that autoscale by it. 404 if none does.
            PUT "/v1/clusters/{name}/metrics/{metric}" Use clusters::report as report_metric, 409;
            /// Read the secret of Spark's authentication. 404 if the cluster has none.
            GET "/v1/clusters/{name}/secret" Use forward::secret as get_secret;
            /// Read all the settings that a Spark cluster gives to applications, credentials included.
            GET "/v1/clusters/{name}/settings" Use forward::settings as get_settings;
            /// Get a link to the Spark UI of a cluster's Master.
            POST "/v1/clusters/{name}/ui" Use pages::link_to_cluster as open_cluster_ui, 422;
            /// Get the URL of a cluster's Spark Connect server. It leads through this server, and holds a credential.
            GET "/v1/clusters/{name}/connect" Use connect::link as get_connect_url;
            /// Show what a PUT of this cluster would do. With a `name` in the body, to that cluster. It changes nothing.
            POST "/v1/plan" Use planning::plan as plan_cluster, 404, 409;
            /// Explain the placement of a container, or of each of a cluster's groups.
            GET "/v1/explain/{name}" Read planning::explain as explain;
        }
        containers {
            /// List containers. The oldest come first.
            GET "/v1/containers" Read lists::containers as list_containers, 404;
            /// Read a container.
            GET "/v1/containers/{id}" Read lists::container as get_container;
            /// Read a container's output. It is saved when the container goes.
            GET "/v1/containers/{id}/logs" Read logs::of_container as get_container_logs, 501, 502, 504;
            /// Open a TCP stream to a named port.
            GET "/v1/containers/{id}/ports/{port}" Use forward::tunnel as open_tunnel, 502;
            /// Run a further command in a container. Its input and output then travel in frames.
            POST "/v1/containers/{id}/exec" Use exec::exec as exec_in_container, 501, 502;
            /// List saved logs. The oldest come first.
            GET "/v1/logs" Read logs::saved as list_saved_logs;
        }
        runs {
            /// List runs. They come by name.
            GET "/v1/runs" Read runs::list as list_runs;
            /// Queue a run. The same request under the same `name` answers with that run.
            POST "/v1/runs" Use runs::submit as submit_run, 404, 409;
            /// Read a run, or wait for a state. `wait=ended` waits for any end.
            GET "/v1/runs/{name}" Read runs::show as get_run;
            /// Cancel a run, unless its outcome is known.
            DELETE "/v1/runs/{name}" Use runs::cancel as cancel_run;
            /// Show what running a run again would do. 404 if its request is not kept.
            GET "/v1/runs/{name}/again" Use again::plan_run as plan_run_again, 409, 422;
            /// Queue a new run with a run's request.
            POST "/v1/runs/{name}/again" Use again::run as run_again, 409;
            /// Read a run's output.
            GET "/v1/runs/{name}/logs" Read logs::of_run as get_run_logs, 501, 502, 504;
            /// Get a link to a run's Spark UI. For one that has ended, this starts a history server.
            POST "/v1/runs/{name}/ui" Use pages::link_to_run as open_run_ui, 409, 422;
            /// Find an upload. That counts as a use of it.
            GET "/v1/uploads/{sha256}" Use uploads::find as get_upload;
            /// Store a file for runs.
            PUT "/v1/uploads/{sha256}" Use uploads::store as put_upload, 507;
        }
        jobs {
            /// List jobs. They come by name.
            GET "/v1/jobs" Read jobs::list as list_jobs;
            /// Queue a job. The same request under the same `name` answers with that job.
            POST "/v1/jobs" Use jobs::submit as submit_job, 409;
            /// Read a job, or wait for a state. `wait=ended` waits for any end.
            GET "/v1/jobs/{name}" Read jobs::show as get_job;
            /// Cancel a job, unless its outcome is known.
            DELETE "/v1/jobs/{name}" Use jobs::cancel as cancel_job;
            /// Show what running a job again would do. 404 if its request is not kept.
            GET "/v1/jobs/{name}/again" Use again::plan_job as plan_job_again, 409, 422;
            /// Queue a new job with a job's request.
            POST "/v1/jobs/{name}/again" Use again::job as run_job_again, 409;
            /// List a job's tasks.
            GET "/v1/jobs/{name}/tasks" Read jobs::tasks as list_tasks;
            /// Read the output of a task's latest attempt.
            GET "/v1/jobs/{name}/tasks/{index}/logs" Read logs::of_task as get_task_logs, 501, 502, 504;
        }
        schedules {
            /// List schedules. They come by name.
            GET "/v1/schedules" Read schedules::list as list_schedules;
            /// Read a schedule.
            GET "/v1/schedules/{name}" Read schedules::show as get_schedule;
            /// Create or replace a schedule. Its uploads are kept for as long as it is.
            PUT "/v1/schedules/{name}" Use schedules::put as put_schedule, 409;
            /// Remove a schedule. What it has submitted goes on.
            DELETE "/v1/schedules/{name}" Use schedules::remove as remove_schedule;
            /// Pause a schedule. The slots that pass meanwhile never run.
            PUT "/v1/schedules/{name}/pause" Use schedules::pause as pause_schedule;
            /// Resume a schedule.
            DELETE "/v1/schedules/{name}/pause" Use schedules::resume as resume_schedule;
            /// Show what submitting a schedule's work now would do.
            GET "/v1/schedules/{name}/trigger" Use schedules::plan as plan_trigger, 409, 422;
            /// Submit a schedule's work now. The answer's `last` names it, unless there is an `error`.
            POST "/v1/schedules/{name}/trigger" Use schedules::trigger as trigger_schedule, 409;
        }
        livy {
            /// List a cluster's batches, as Livy does. The oldest come first.
            GET "/livy/{name}/batches" Read livy::list as list_batches;
            /// Queue a batch. It is the run `livy-ID`. On these routes, the token can be basic authentication's password.
            POST "/livy/{name}/batches" Use livy::submit as submit_batch, 409;
            /// Read a batch.
            GET "/livy/{name}/batches/{batch}" Read livy::show as get_batch;
            /// Cancel a batch. It stays readable.
            DELETE "/livy/{name}/batches/{batch}" Use livy::cancel as cancel_batch;
            /// Read a batch's state.
            GET "/livy/{name}/batches/{batch}/state" Read livy::state as get_batch_state;
            /// Read the last lines of a batch's output.
            GET "/livy/{name}/batches/{batch}/log" Read livy::log as get_batch_log;
        }
        schedulers {
            /// Read the fleet's capacity, or what has changed of it.
            GET "/v1/snapshot" Read schedulers::snapshot as get_snapshot;
            /// Place containers on the instances that they name. If an atomic transaction falls, the 409 has the
            /// members of a `Receipt` too.
            POST "/v1/transactions" Use schedulers::commit as commit_transaction, 404, 409;
            /// List the schedulers that take offers. They come by name.
            GET "/v1/frameworks" Read schedulers::frameworks as list_frameworks;
            /// Read a framework.
            GET "/v1/frameworks/{name}" Read schedulers::framework as get_framework;
            /// Register or change a framework.
            PUT "/v1/frameworks/{name}" Use schedulers::register as register_framework, 409;
            /// Remove a framework and its offers. Its containers go on.
            DELETE "/v1/frameworks/{name}" Use schedulers::unregister as remove_framework;
            /// List a framework's offers, or wait for one. That makes it active.
            GET "/v1/frameworks/{name}/offers" Use schedulers::offers as list_offers;
            /// Hand offers back.
            POST "/v1/frameworks/{name}/decline" Use schedulers::decline as decline_offers;
        }
        sizing {
            /// List the history of workloads. The oldest runs come first.
            GET "/v1/history" Read sizing::list as list_history;
            /// Add past runs to the history.
            POST "/v1/history" Use sizing::import as import_history, 409;
            /// Forget a workload's history.
            DELETE "/v1/history/{workload}" Use sizing::forget as forget_workload;
            /// Recommend an instance type and a count for a workload.
            GET "/v1/recommend/{workload}" Read sizing::recommend as recommend;
        }
        fleet {
            /// List instances. The oldest come first.
            GET "/v1/instances" ReadFleet lists::instances as list_instances;
            /// Read an instance, with its containers.
            GET "/v1/instances/{id}" ReadFleet lists::instance as get_instance;
            /// Release an instance or an orphan.
            DELETE "/v1/instances/{id}" Admin fleet::release as release_instance, 409;
            /// Drain an instance. It is kept.
            PUT "/v1/instances/{id}/drain" Admin fleet::drain as drain_instance, 409;
            /// Let a drained instance take containers again.
            DELETE "/v1/instances/{id}/drain" Admin fleet::undrain as undrain_instance, 409;
            /// Report that the cloud will take an instance back.
            POST "/v1/instances/{id}/interrupt" Admin fleet::interrupt as interrupt_instance;
            /// List the moves that would let instances be given up, and the groups that are in the way.
            GET "/v1/consolidation" ReadFleet fleet::consolidation as get_consolidation;
            /// Make those moves now. It answers with the same list.
            POST "/v1/consolidation" Admin fleet::consolidate as consolidate;
            /// End the halts that boot failures have caused. It also forgets the smaller sizes that instances have reported.
            POST "/v1/launches/resume" Admin fleet::resume_launches as resume_launches;
            /// List the `static` provider's machines. They come by name.
            GET "/v1/machines" ReadFleet fleet::machines as list_machines;
            /// Add or change a machine.
            PUT "/v1/machines/{name}" Admin fleet::add_machine as put_machine, 409;
            /// Remove a machine.
            DELETE "/v1/machines/{name}" Admin fleet::remove_machine as remove_machine, 409;
        }
        monitoring {
            /// Check that state is restored and changes are taken.
            GET "/healthz" Anyone system::health as check_health;
            /// Read the server's version, the fleet's size and price, and any warnings.
            GET "/v1/status" Read system::status as get_status;
            /// Read the metrics for Prometheus.
            GET "/metrics" ReadFleet metrics::scrape as get_metrics;
            /// List events. The oldest come first, and the latest 100,000 are kept.
            GET "/v1/events" Read events::list as list_events;
            /// Follow the events as they become durable. The stream ends with the token or the server.
            GET "/v1/events/stream" Read events::follow as follow_events;
            /// Read what the instances have cost.
            GET "/v1/cost" Read planning::cost as get_cost;
            /// Read what was spent over a stretch of time, and on what.
            GET "/v1/cost/history" Read planning::cost_history as get_cost_history;
            /// List the clusters, runs and jobs that wait for capacity. They come by priority, and then by age.
            GET "/v1/queue" Read lists::queue as list_queue;
            /// List tenants, with their settings and shares. They come by name.
            GET "/v1/tenants" Read lists::tenants as list_tenants;
        }
        discovery {
            /// List a group's ready endpoints. The oldest come first.
            GET "/v1/clusters/{name}/groups/{group}/endpoints" Read discovery::of_group as list_endpoints;
            /// Read the ready endpoints as Prometheus' `http_sd_configs` takes them.
            GET "/v1/discovery/prometheus" Read discovery::prometheus as discover_for_prometheus, 409;
            /// Read the ready endpoints as Traefik's HTTP provider takes them.
            GET "/v1/discovery/traefik" Read discovery::traefik as discover_for_traefik, 409;
        }
        server {
            /// List tokens. They come by name.
            GET "/v1/tokens" Admin tokens::list as list_tokens;
            /// Create a token. Only this answer holds it, so if that is lost, revoke the name and repeat.
            POST "/v1/tokens" Admin tokens::create as create_token, 409;
            /// Revoke a token.
            DELETE "/v1/tokens/{name}" Admin tokens::revoke as revoke_token;
            /// Get a ticket for this token. It is for a link that signs a browser in.
            POST "/v1/tickets" Read tickets::issue as create_ticket;
            /// Exchange a ticket for its token. 404 if it has been used, or is too old.
            POST "/v1/tickets/redeem" Anyone tickets::redeem as redeem_ticket, 400, 404;
            /// Resume clusters and jobs that a restore has paused.
            POST "/v1/resume" Admin fleet::resume_paused as resume_paused, 404;
            /// Stop the server. Instances and containers go on.
            POST "/v1/stop" Admin system::stop as stop_server;
            /// Read this document.
            GET "/v1/openapi.json" Read openapi as get_openapi;
        }
    }
}

/// The method and the path of every route of the HTTP API.
pub fn list_routes() -> Vec<(&'static str, &'static str)> {
    table().into_iter().map(|route| (route.method, route.path)).collect()
}

pub fn router(api: Arc<Api>, runs: Runs) -> Router {
    let gate = Arc::new(Gate { tokens: api.tokens.clone(), runs });
    let guarded = |rule| from_fn_with_state((gate.clone(), rule), guard);
    // The page's files and Spark's gRPC are no part of the API.
    let for_connect = gate.clone();
    let mut router =
        dashboard::router().route(connect::PATH, post(move |request| connect::relay(for_connect, request)));
    for Route { path, rule, id, mut handler, reads_query, .. } in table() {
        // Health checkers add parameters of their own.
        if !reads_query && rule != Anyone {
            handler = handler.route_layer(from_fn(extract::refuse_query));
        }
        if rule == Anyone {
            let limit = DefaultBodyLimit::max(extract::LARGEST_OPEN_BODY);
            handler = handler.route_layer(limit).route_layer(Extension(extract::OpenRoute));
        }
        let handler = handler.route_layer(guarded(rule)).route_layer(from_fn_with_state(id, metrics::observe));
        router = router.route(path, if rule == Anyone { handler.fallback(wrong_method) } else { handler });
    }
    router
        .fallback(no_route.layer(guarded(Read)))
        .method_not_allowed_fallback(wrong_method.layer(guarded(Read)))
        .layer(DefaultBodyLimit::max(extract::LARGEST_BODY))
        .with_state(api)
}

async fn no_route(uri: Uri) -> Problem {
    let hint =
        if uri.path().starts_with("/v1/clusters/") { "; a cluster's name cannot be empty or contain '/'" } else { "" };
    Problem::not_found(format!("there is no route {}{hint}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong-method", format!("{} does not take {method}", uri.path()))
}

async fn openapi() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| document(table()));
    Json(&DOCUMENT)
}

//! Stops a plugin that oversteps, and says which setting it ran into.
//!
//! Access is decided elsewhere, by WASI and by [`Gate`](super::http::Gate). But they refuse with a bare error code,
//! which a plugin would garble or swallow, so the functions here wrap theirs and turn a refusal into a stop.

use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler::Host as _;

use super::grants::Grants;
use super::state::State;
use super::violation::stop;

/// The one that `wasmtime-wasi` defines. It also serves plugins that were built for another 0.2.
const WASI_VERSION: &str = "0.2.12";

/// Replaces functions that WASI has already put in the linker.
pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    linker.allow_shadowing(true);
    guard_http(linker)?;
    guard_sockets(linker)?;
    guard_folders(linker)
}

fn guard_http(linker: &mut Linker<State>) -> Result<()> {
    let mut handler = linker.instance(&format!("wasi:http/outgoing-handler@{WASI_VERSION}"))?;
    handler.func_wrap("handle", |mut store: StoreContextMut<State>, (request, options)| {
        let state = store.data_mut();
        let outcome = state.http().handle(request, options);
        if let Some(origin) = state.gate.refused.take() {
            return stop(format!("it reached for {origin}, which {}.http_hosts does not grant", state.grants.section));
        }
        Ok((match outcome {
            Ok(response) => Ok(response),
            Err(error) => Err(error.downcast()?),
        },))
    })
}

fn guard_sockets(linker: &mut Linker<State>) -> Result<()> {
    for (interface, function) in [
        ("tcp-create-socket", "create-tcp-socket"),
        ("udp-create-socket", "create-udp-socket"),
        ("ip-name-lookup", "resolve-addresses"),
    ] {
        linker.instance(&format!("wasi:sockets/{interface}@{WASI_VERSION}"))?.func_new(
            function,
            |store, _, _, _| {
                let section = store.data().grants.section;
                stop(format!("it reached for a socket, but has only wasi:http, to the hosts in {section}.http_hosts"))
            },
        )?;
    }
    Ok(())
}

fn guard_folders(linker: &mut Linker<State>) -> Result<()> {
    let mut preopens = linker.instance(&format!("wasi:filesystem/preopens@{WASI_VERSION}"))?;
    preopens.func_wrap("get-directories", |mut store: StoreContextMut<State>, ()| {
        store.data_mut().looked_for_folders = true;
        Ok((store.data_mut().filesystem().get_directories()?,))
    })?;

    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    macro_rules! guard {
        ($method:ident($($name:ident: $type:ty),*), $paths:expr) => {
            types.func_wrap_async(
                &format!("[method]descriptor.{}", stringify!($method).replace('_', "-")),
                |mut store: StoreContextMut<State>, (folder, $($name),*): (Resource<Descriptor>, $($type),*)| {
                    Box::new(async move {
                        let paths = $paths;
                        let outcome = store.data_mut().filesystem().$method(folder, $($name),*).await;
                        Ok((unless_refused(outcome, &paths, &store.data().grants)?,))
                    })
                },
            )?
        };
    }
    guard!(open_at(follow: PathFlags, path: String, open: OpenFlags, mode: DescriptorFlags), quote(&path));
    guard!(create_directory_at(path: String), quote(&path));
    guard!(remove_directory_at(path: String), quote(&path));
    guard!(unlink_file_at(path: String), quote(&path));
    guard!(rename_at(from: String, into: Resource<Descriptor>, to: String), quote(&from) + " and " + &quote(&to));
    Ok(())
}

fn quote(path: &str) -> String {
    format!("\"{path}\"")
}

fn unless_refused<T>(outcome: FsResult<T>, paths: &str, grants: &Grants) -> Result<Result<T, ErrorCode>> {
    match outcome.map_err(|error| error.downcast()) {
        Ok(value) => Ok(Ok(value)),
        Err(Ok(ErrorCode::NotPermitted)) => {
            stop(format!("it left its folders, or wrote to a read-only one, at {paths}; {}", grants.describe_folders()))
        }
        Err(code) => Ok(Err(code?)),
    }
}

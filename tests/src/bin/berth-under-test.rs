//! The `berth` program again, because Cargo gives a package's tests only that package's binaries.

fn main() -> std::process::ExitCode {
    berth_host::cli::main()
}

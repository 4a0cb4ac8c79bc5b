//! The `rolltop` binary. All of its code is in the library.

/// Polling a large fleet makes many short-lived allocations, and the system's allocator takes a third of its CPU time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rolltop::main()
}

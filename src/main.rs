//! The `rolltop` binary. All of its code is in the library.

fn main() -> std::process::ExitCode {
    rolltop::main()
}

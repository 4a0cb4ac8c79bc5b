fn main() -> std::process::ExitCode {
    rolltop::main()
}

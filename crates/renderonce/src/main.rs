//! The `renderonce` command.

fn main() -> std::process::ExitCode {
    renderonce::main(&Vec::from_iter(std::env::args_os())).into()
}

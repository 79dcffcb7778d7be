//! The `sad-pt` program: a managed transport when tor starts it, a set of commands otherwise.

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(feature = "bridge")]
    sad_infer::switch_off_telemetry();
    sad_pt::cli::main()
}

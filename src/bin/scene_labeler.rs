mod process;

use clap::Parser;
use scene_labeler::cli::CliCommand;

fn main() -> std::process::ExitCode {
    process::keep_freed_memory();
    let command = CliCommand::parse();
    #[cfg(feature = "ros")]
    if matches!(command, CliCommand::Replay(_) | CliCommand::Demo(_)) {
        // SAFETY: the program has not started a thread yet.
        if let Err(error) = unsafe { scene_labeler::ros::isolate_dds() } {
            scene_labeler::ros::exit_process(Err(error));
        }
    }
    command.run()
}

//! The command line: one file a command.

mod log;
mod process;
mod settings;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::settings::Settings;

/// A polite homepage crawler that signs every request with Web Bot Auth
#[derive(Parser)]
#[command(name = "lycos", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Settings file [default: lycos.toml in the working folder]
    #[arg(long, global = true, env = "LYCOS_CONFIG", value_name = "FILE", help_heading = "General")]
    config: Option<PathBuf>,
    /// Show each request on stderr
    #[arg(short, long, global = true, help_heading = "General")]
    verbose: bool,
    /// Form of the messages on stderr [default: text]
    #[arg(long, global = true, env = "LYCOS_LOG_FORMAT", value_name = "FORMAT", help_heading = "General")]
    log_format: Option<log::Format>,
}

#[derive(Subcommand)]
enum Command {}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let settings = Settings::load(cli.config.as_deref());
    let format = cli.log_format.or_else(|| settings.as_ref().ok()?.log_format);
    log::start(format.unwrap_or_default(), cli.verbose);
    settings.and_then(|settings| run(cli.command, &settings)).unwrap_or_else(|error| process::report(&error))
}

fn run(command: Command, settings: &Settings) -> anyhow::Result<ExitCode> {
    match command {}
}

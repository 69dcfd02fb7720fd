//! The `ovation` binary: command line, configuration and wiring.

mod cli;
mod data_dir;
mod demo;
mod pages;
mod process;
mod roles;
mod settings;
mod token;

use std::process::ExitCode;

use cli::Cli;

fn main() -> ExitCode {
    match settings::parse().and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    match cli {
        Cli::Serve(settings) => process::run(roles::serve(settings)),
        Cli::Demo(settings) => process::run(demo::run(settings)),
        Cli::Gateway(settings) => process::run(roles::gateway(settings)),
        Cli::Aggregator(settings) => process::run(roles::aggregator(settings)),
        Cli::Reconcile(settings) => process::run(roles::reconcile(settings)),
        Cli::Token(request) => token::print(request),
    }
}
